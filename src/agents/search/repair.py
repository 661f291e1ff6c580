"""Putting the pool's customers back, greedily, in an order chosen by chance."""

import numpy as np

from agents.search import pricing
from agents.search.insertion import insert_customer
from agents.search.legs import leg, neighbour
from agents.search.rng import below, uniform
from agents.search.routes import add_to_pool, free_route, place_after, refresh_all
from agents.search.state import ACCEPTED, CHANGED, CURRENT, NONE, POOL, State, unsigned
from agents.search.vehicles import choose_vehicles, may_change_vehicles
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.tolerances import load_limit

_BLINK = 0.01  # the chance of overlooking a place
_CARELESS_CHANCE = 0.02  # of overlooking half of the places, to escape a greedy optimum
_MOST_SCANNED = 60  # customers served; beyond, only nearby places are tried
_VEHICLE_CHANCE = 0.7  # of choosing the changed routes' vehicles afresh
_EXACT_FILLS = 3  # customers offered to each changed route
_EAGER_CHANCE = 0.05  # of taking the pool's first few at any cost
# Under a capacity penalty a customer may cost a share of its worth: this much at first, to leave
# room for better ones, and all of it at the end of the pool.
_CHOOSIEST = 0.3


@routine
def repair(state: State, allowance: float) -> None:
    """Insert the pool. It gives up once the plan is sure to cost `allowance` more than before."""
    params, run, totals = state.params, state.run, state.totals[CURRENT]
    _sort_pool(state)
    changes_vehicles = may_change_vehicles(state) and uniform(run) < _VEHICLE_CHANCE
    if changes_vehicles:  # a cheaper vehicle may still outweigh the insertions
        allowance = np.inf
    # Without waiting, a long detour can be what saves a vehicle from being early.
    nearby = totals.served > _MOST_SCANNED and params.wait
    # Some customers pay only together.
    eager = below(run, run.pool_size + 1) if uniform(run) < _EAGER_CHANCE else 0
    opens = run.pool_size > 0 and run.opens_route and _open_route(state)
    blink = 0.5 if uniform(run) < _CARELESS_CHANCE else _BLINK
    index, size = int(opens), run.pool_size
    while True:
        if index == size and params.unused_rate:
            _offer_exact_fills(state)
        if index == run.pool_size:
            break
        customer = state.lists[POOL, index]
        index += 1
        if not (run.is_strict or state.places[customer].is_reachable):
            continue  # it may be worth any penalty, and so keep the plan illegal
        limit = pricing.worth(state, customer)
        if allowance < np.inf:
            limit = allowance - pricing.driving_change(run, totals, state.totals[ACCEPTED])
        elif index <= eager:
            limit = max(limit, run.missing_cost / 2)
        elif index <= size and params.unused_rate and limit < run.missing_cost:
            limit *= _CHOOSIEST + (1 - _CHOOSIEST) * index / size
        if not insert_customer(state, customer, limit, blink, nearby) and allowance < np.inf:
            return
    if changes_vehicles:
        choose_vehicles(state)


@formula
def _offer_exact_fills(state: State) -> None:
    """For each changed route, add to the pool some unserved near it who would just fill it."""
    run, places = state.run, state.places
    for index in range(run.changed_size):
        route = state.routes[state.lists[CHANGED, index]]
        capacity = state.fleet[route.kind].capacity
        room, slack = capacity - route.delivery, load_limit(capacity) - capacity
        if room <= slack or route.stops == 0:
            continue
        centre, offers = route.head, _EXACT_FILLS
        for _ in range(1 + below(run, route.stops)):
            centre = state.stops[centre].next
        for rank in range(state.neighbours.shape[1]):
            customer = neighbour(state, centre, rank)
            fills = abs(places[customer].node.demand - room) <= slack
            if fills and state.stops[customer].route == NONE and places[customer].origin == NONE:
                offers -= places[customer].listed_in != run.iteration
                add_to_pool(state, customer)
                if offers == 0:
                    break


@formula
def _open_route(state: State) -> bool:
    """Send out another vehicle for the pool's first customer, if one of a random kind is left.

    That is seldom the cheapest place for one customer, even where several would gain by it.
    """
    kind, customer = below(state.run, len(state.fleet)), state.lists[POOL, 0]
    if state.fleet[kind].count < 1 or not state.places[customer].is_reachable:
        return False
    if pricing.move_cost(state, customer, unsigned(kind)) == np.inf:
        return False
    route, target = free_route(state, unsigned(kind)), state.places[customer].target
    place_after(state, customer, state.routes[route].head)
    if target != NONE:
        place_after(state, target, customer)
    refresh_all(state, route)
    return True


@formula
def _sort_pool(state: State) -> None:
    run, places, pool = state.run, state.places, state.lists[POOL]
    order = uniform(run)
    for index in range(run.pool_size):
        customer = pool[index]
        key = places[customer].sort_key = _sort_key(state, customer, order)
        while index > 0 and places[pool[index - 1]].sort_key > key:
            pool[index] = pool[index - 1]
            index -= 1
        pool[index] = customer


@formula
def _sort_key(state: State, customer: int, order: float) -> float:
    """`order`, in [0, 1), picks who goes first."""
    node, noise = state.places[customer].node, uniform(state.run)
    if order < 0.4:  # anyone
        return noise
    if order < 0.65:  # large amounts
        return float(-(node.demand + node.pickup + node.shipped + 1e-9) * (1 + noise))
    if order < 0.75:  # narrow windows
        return float(min(node.late - node.early, 1e30) * (1 + noise))
    if order < 0.8:  # early deadlines
        return float(min(node.late, 1e30) * (1 + 1e-6 * noise))
    way_home = leg(state.params, state.places, state.legs_from, customer, unsigned(0)).distance
    return float(-way_home if order < 0.94 else way_home)  # the far, or the near
