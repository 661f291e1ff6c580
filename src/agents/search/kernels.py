"""The search's loop: ruin, repair, and keep or undo."""

import math

import numpy as np

from agents.search import pricing
from agents.search.insertion import insert_customer
from agents.search.reference import by_reference
from agents.search.repair import repair
from agents.search.rng import uniform
from agents.search.routes import (
    add_to_pool,
    assign,
    begin_change,
    copy_changes,
    place_after,
    refresh_all,
)
from agents.search.ruin import ruin
from agents.search.state import (
    ACCEPTED,
    BEST,
    BEST_TOUR,
    CHANGED,
    CURRENT,
    LIMITS,
    NONE,
    State,
    unsigned,
)
from tcvrp_env.jit import formula, kernel, routine
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step import episodes

_LEGAL_SHARE = 0.45  # of iterations in which the accepted plan should keep each limit
_LEAST_PENALTY, _MOST_PENALTY = 0.1, 1e12  # times the usual
_FULL_SHARE = 0.3  # of iterations in which the fleet should be as full as it can be
_PRIZE_STEP = 0.002  # relative change of the felt capacity penalty in one iteration


@kernel
def load(given: State, tour: Array, kinds: Array) -> None:
    """Give a new state its routes: `tour` holds their customers, with a 0 after each."""
    state = by_reference(given)
    run, routes = state.run, state.routes
    begin_change(run)
    for route in range(1, len(routes)):
        used = route - run.first_route
        assign(
            state, unsigned(route), kinds[used] if 0 <= used < len(kinds) else routes[route].kind
        )
    route = run.first_route
    for customer in tour:
        if customer == NONE:
            route += 1
        else:
            place_after(state, customer, state.stops[routes[route].head + 1].previous)
    for route in range(1, len(routes)):
        refresh_all(state, unsigned(route))
    _settle(state, True)
    state.totals[BEST], run.best_is_accepted = state.totals[CURRENT], True
    _write_best_tour(state)


@kernel
def extend(given: State, customers: Array, nearby: bool) -> None:
    """Insert the unserved among these customers, in order, each at its cheapest legal place."""
    state = by_reference(given)
    run = state.run
    for customer in customers:
        place = state.places[customer]
        if state.stops[customer].route == NONE and place.origin == NONE:
            begin_change(run)
            add_to_pool(state, customer)
            takes_anyone = place.loss == 0 and not state.params.serve_all
            limit = run.missing_cost if takes_anyone else pricing.worth(state, unsigned(customer))
            insert_customer(state, unsigned(customer), limit, 0.0, nearby)
            _settle(state, pricing.is_legal(state.totals[CURRENT]))
    _write_best_tour(state)


@kernel
def improve(given: State, iterations: int) -> None:
    """Ruin and repair so many times, at the state's temperature."""
    state = by_reference(given)
    params, run, totals = state.params, state.run, state.totals
    current, accepted = totals[CURRENT], totals[ACCEPTED]
    _recount(state)
    # Where each insertion adds to the cost, a repair can give up early.
    only_grows = not (run.has_optional or params.soft_windows or params.balance_rate)
    only_grows = only_grows and not params.unused_rate
    for _ in range(iterations):
        begin_change(run)
        allowance = -run.temperature * math.log(1.0 - uniform(run))
        ruin(state)
        may_give_up = only_grows and accepted.missing == (0 if run.is_strict else run.unreachable)
        if params.has_matrix and uniform(run) < 0.05:  # there a stop can be a short cut
            may_give_up = False
        repair(state, allowance if may_give_up else np.inf)

        change = pricing.felt_change(params, run, current, accepted)
        _settle(state, change < allowance or _is_best(state))
        if not run.is_strict:
            _adapt_penalties(state)
        if params.unused_rate:
            _adapt_prize(state)
    _write_best_tour(state)


@formula
def _adapt_penalties(state: State) -> None:
    """Raise each while its limit is broken, and lower it while it is kept."""
    run, accepted = state.run, state.totals[ACCEPTED]
    for limit in range(LIMITS):
        step = run.penalty_step[limit] * (
            _LEGAL_SHARE if accepted.broken[limit] > 0 else _LEGAL_SHARE - 1
        )
        usual = run.usual_penalty[limit]
        run.penalty[limit] = min(
            max(run.penalty[limit] * (1 + step), usual * _LEAST_PENALTY), usual * _MOST_PENALTY
        )


@formula
def _adapt_prize(state: State) -> None:
    """Scale the capacity penalty so that the vehicles are full part of the time.

    At its true value, every step between two exactly filled plans would be too dear to take.
    """
    params, run, accepted = state.params, state.run, state.totals[ACCEPTED]
    shortfall = state.totals[BEST].delivered - accepted.delivered
    unused = episodes.unused_capacity_cost(params, 0.0, accepted.delivered)
    is_short = (
        max(params.unused_rate * shortfall, unused) > 1e-6 * params.unused_rate * params.capacity
    )
    step = _PRIZE_STEP * (_FULL_SHARE if is_short else _FULL_SHARE - 1)
    run.prize_share = min(max(run.prize_share * (1 + step), 1e-6), 1.0)


@formula
def _is_best(state: State) -> bool:
    params, current, best = state.params, state.totals[CURRENT], state.totals[BEST]
    if not pricing.is_legal(current) or current.missing != best.missing:
        return bool(pricing.is_legal(current) and current.missing < best.missing)
    saving = pricing.plan_cost(params, best, 1.0) - pricing.plan_cost(params, current, 1.0)
    return bool(saving > state.run.negligible)


@routine
def _settle(state: State, keeps: bool) -> None:
    """Keep or undo this iteration's changes."""
    run, totals = state.run, state.totals
    current, accepted = (state.stops, state.routes), (state.accepted_stops, state.accepted_routes)
    if not keeps:
        for index in range(run.changed_size):
            route = state.lists[CHANGED, index]
            now, before = state.routes[route], state.accepted_routes[route]
            state.fleet[now.kind].count += now.stops > 0
            state.fleet[before.kind].count -= before.stops > 0
    elif _is_best(state):
        totals[BEST], run.best_is_accepted = totals[CURRENT], True
    else:  # the best plan is written down only when it is left, as that takes a pass over it
        _write_best_tour(state)
    source, target = (current, accepted) if keeps else (accepted, current)
    copy_changes(state, source[0], source[1], target[0], target[1])
    totals[ACCEPTED if keeps else CURRENT] = totals[CURRENT if keeps else ACCEPTED]


@formula
def _recount(state: State) -> None:
    """Sums that are kept up by differences gather rounding errors."""
    totals = state.totals[CURRENT]
    totals.cost = totals.delivered = 0.0
    for route in range(state.run.first_route, state.run.last_route + 1):
        totals.cost += state.routes[route].cost + state.routes[route].move_costs
        totals.delivered += state.routes[route].delivery
    state.totals[ACCEPTED] = state.totals[CURRENT]


@routine
def _write_best_tour(state: State) -> None:
    """Write down the accepted plan, if it is the best one."""
    run, stops, tour = state.run, state.accepted_stops, state.lists[BEST_TOUR]
    if not run.best_is_accepted:
        return
    run.best_is_accepted, size = False, 0
    for number in range(run.first_route, run.last_route + 1):
        route = state.accepted_routes[number]
        if route.stops > 0:
            tour[size], size, row = 1 + route.kind, size + 1, stops[route.head].next
            while row < run.nodes:
                tour[size], size, row = row, size + 1, stops[row].next
            tour[size], size = NONE, size + 1
    run.best_size = size
