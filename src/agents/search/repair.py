"""Putting the pool's customers back, greedily, in an order chosen by chance."""

import numpy as np

from agents.search.insertion import insert_customer
from agents.search.legs import leg
from agents.search.rng import below, uniform
from agents.search.routes import add_to_pool, first_route, head_of, place_after, reschedule
from agents.search.state import CURRENT, NONE, State
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.instance import DEPOT

_BLINK = 0.02  # the chance of overlooking a place
_MOST_SCANNED = 150  # customers served; beyond, only nearby places are tried
_EAGER_CHANCE = 0.05
_OPENING_CHANCE = 0.1
# An optional customer may cost a share of its prize: this much at first, to leave room for better
# ones, and all of it at the end of the pool.
_CHOOSIEST = 0.3


@routine
def repair(state: State, ceiling: float) -> None:
    """Insert the pool. It may give up once the distance is sure to exceed `ceiling`."""
    terms, run, totals = state.terms, state.run, state.totals[CURRENT]
    _sort_pool(state)
    # Without waiting, a long detour can be what saves a vehicle from being early.
    nearby = totals.served > _MOST_SCANNED and terms.wait and not run.serving_first
    # Some customers pay only together, so now and then the first few are taken at any cost.
    eager = below(run, run.pool_size + 1) if uniform(run) < _EAGER_CHANCE else 0
    opens = run.pool_size > 0 and uniform(run) < _OPENING_CHANCE and _open_route(state)
    for index in range(int(opens), run.pool_size):
        customer, limit = state.pool[index], ceiling - totals.distance
        if not terms.serve_all and index >= eager:
            prize = run.prize_share * terms.unused_rate * state.nodes[customer].demand
            limit = prize * (_CHOOSIEST + (1 - _CHOOSIEST) * (index + 1) / run.pool_size)
        if not insert_customer(state, customer, limit, _BLINK, nearby) and ceiling < np.inf:
            return
    if not terms.serve_all:
        _top_up(state)


@formula
def _top_up(state: State) -> None:
    """Offer each changed route the unserved customers who would fill it exactly."""
    terms, run, nodes = state.terms, state.run, state.nodes
    for index in range(run.changed_size):
        room = terms.capacity - nodes[state.changed[index]].load
        prize, customer = run.prize_share * terms.unused_rate * room, below(run, run.customers)
        for _ in range(min(run.customers, _MOST_SCANNED) if room > 0 else 0):
            customer = customer + 1 if customer < run.customers else 1
            node = nodes[customer]
            if node.demand == room and node.route == NONE and node.listed_in != run.iteration:
                add_to_pool(state, customer)
                if insert_customer(state, customer, prize, 0.0, False):
                    break


@formula
def _open_route(state: State) -> bool:
    """Send out another vehicle for the pool's first customer, if one is left.

    That is seldom the cheapest place for one customer, even where several would gain by it.
    """
    for route in range(first_route(state.run), len(state.nodes), 2):
        if state.nodes[route].stops == 0:
            place_after(state, state.pool[0], head_of(route))
            reschedule(state, head_of(route))
            return True
    return False


@formula
def _sort_pool(state: State) -> None:
    run, nodes, pool = state.run, state.nodes, state.pool
    order = uniform(run)
    for index in range(run.pool_size):
        customer = pool[index]
        key = nodes[customer].sort_key = _sort_key(state, customer, order)
        while index > 0 and nodes[pool[index - 1]].sort_key > key:
            pool[index] = pool[index - 1]
            index -= 1
        pool[index] = customer


@formula
def _sort_key(state: State, customer: int, order: float) -> float:
    """`order`, in [0, 1), picks who goes first."""
    node, noise = state.nodes[customer], uniform(state.run)
    if order < 0.4:  # anyone
        return noise
    if order < 0.65:  # large demands
        return float(-node.demand * (1 + noise))
    if order < 0.75:  # narrow windows
        return float((node.late - node.early) * (1 + noise))
    if order < 0.8:  # early deadlines
        return float(node.late)
    way_home = leg(state.terms, state.nodes, state.legs_from, customer, DEPOT)[0]
    return -way_home if order < 0.94 else way_home  # the far, or the near
