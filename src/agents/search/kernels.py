"""The search's loop: ruin, repair, and keep or undo."""

import math

import numpy as np

from agents.search.insertion import insert_customer
from agents.search.repair import repair
from agents.search.rng import uniform
from agents.search.routes import (
    begin_change,
    copy_changes,
    cost,
    first_route,
    head_of,
    place_after,
    reschedule,
    write_best_tour,
)
from agents.search.ruin import ruin
from agents.search.state import ACCEPTED, BEST, CURRENT, NONE, RUINS, State
from tcvrp_env.jit import formula, lean_kernel, routine
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.formulas import Record

_NEGLIGIBLE = 1e-9  # times the scale: smaller changes of cost are rounding
_MEMORY = 500  # uses of a ruin that its success is averaged over
_LEAST_WEIGHT = 0.005  # of a ruin, against all others together
_FULL_SHARE = 0.3  # of iterations in which the fleet should be as full as it can be
_PRIZE_STEP = 0.002  # relative change of the felt capacity penalty in one iteration


@lean_kernel
def load(state: State, tour: Array) -> None:
    """Give a new state its routes: `tour` holds their customers, with the depot after each."""
    begin_change(state.run)
    route = first_route(state.run)
    for index in range(len(tour)):
        if tour[index] != DEPOT:
            place_after(state, tour[index], state.nodes[route].previous)
        else:
            reschedule(state, head_of(route))
            route += 2
    state.totals[BEST], state.run.best_is_accepted = state.totals[CURRENT], True
    copy_changes(state, state.nodes, state.accepted)
    state.totals[ACCEPTED] = state.totals[CURRENT]
    write_best_tour(state)


@lean_kernel
def extend(state: State) -> None:
    """Insert whoever is unserved, in order, each at its cheapest place."""
    begin_change(state.run)
    for customer in range(1, state.run.customers + 1):
        if state.nodes[customer].route == NONE:
            insert_customer(state, customer, np.inf, 0.0, False)
    _accept(state)
    write_best_tour(state)


@lean_kernel
def improve(state: State, iterations: int) -> None:
    """Ruin and repair so many times, at the state's temperature."""
    terms, run, totals = state.terms, state.run, state.totals
    current, accepted = totals[CURRENT], totals[ACCEPTED]
    # Where cost is distance alone and detours never shorten a route, a repair can give up early.
    only_grows = terms.serve_all and not (terms.soft_windows or terms.balance_rate)
    only_grows = only_grows and not terms.has_matrix
    for _ in range(iterations):
        begin_change(run)
        kind = _choose_ruin(run)
        allowance = -run.temperature * math.log(1.0 - uniform(run))
        ruin(state, kind)
        is_complete = accepted.served == run.customers
        repair(state, accepted.distance + allowance if only_grows and is_complete else np.inf)

        change = cost(terms, current, run.prize_share) - cost(terms, accepted, run.prize_share)
        lost = accepted.served - current.served if terms.serve_all else 0.0
        if run.serving_first and lost >= 0:
            lost = _weigh_absences(state)
        improves = lost < 0 or (lost == 0 and change < -_NEGLIGIBLE * terms.scale)
        run.success[kind] += (improves - run.success[kind]) / _MEMORY
        if improves or (lost == 0 and change < allowance) or _is_best(state):
            _accept(state)
        else:
            copy_changes(state, state.accepted, state.nodes)
            totals[CURRENT] = totals[ACCEPTED]

        if run.serving_first and accepted.served >= run.reachable:
            break
        if not terms.serve_all:
            _adapt_prize(state)
    write_best_tour(state)


@formula
def _choose_ruin(run: Record) -> int:
    """By the square of their recent success, but none is ever given up."""
    total = 0.0
    for kind in range(RUINS):
        total += run.success[kind] ** 2
    draw = uniform(run) * total * (1 + RUINS * _LEAST_WEIGHT)
    for kind in range(1, RUINS):
        draw -= run.success[kind] ** 2 + _LEAST_WEIGHT * total
        if draw < 0:
            return kind
    return 0


@formula
def _weigh_absences(state: State) -> float:
    """The change in who is unserved, each weighted by how long they have been so far.

    This trades customers who are hard to place for easier ones, until all have a place.
    """
    change = 0.0
    for customer in range(1, state.run.customers + 1):
        is_absent = state.nodes[customer].route == NONE
        was_absent = state.accepted[customer].route == NONE
        change += (1 + state.absences[customer]) * (int(is_absent) - int(was_absent))
        state.absences[customer] += was_absent
    return change


@formula
def _adapt_prize(state: State) -> None:
    """Feel just enough of the capacity penalty to keep the vehicles full part of the time.

    At its true height, every step between two exactly filled plans would be too dear to take.
    """
    terms, run, accepted = state.terms, state.run, state.totals[ACCEPTED]
    shortfall = state.totals[BEST].delivered - accepted.delivered
    has_room = cost(terms, accepted, 1.0) > cost(terms, accepted, 0.0) + _NEGLIGIBLE * terms.scale
    is_short = shortfall > 0 or has_room
    step = _PRIZE_STEP * (_FULL_SHARE if is_short else _FULL_SHARE - 1)
    run.prize_share = min(max(run.prize_share * (1 + step), 1e-6), 1.0)


@formula
def _is_best(state: State) -> bool:
    terms, current, best = state.terms, state.totals[CURRENT], state.totals[BEST]
    if terms.serve_all and current.served != best.served:
        return bool(current.served > best.served)
    return bool(cost(terms, current, 1.0) < cost(terms, best, 1.0) - _NEGLIGIBLE * terms.scale)


@routine
def _accept(state: State) -> None:
    """The best plan is written down only when it is left, as that takes a pass over all of it."""
    if _is_best(state):
        state.totals[BEST], state.run.best_is_accepted = state.totals[CURRENT], True
    else:
        write_best_tour(state)
    copy_changes(state, state.nodes, state.accepted)
    state.totals[ACCEPTED] = state.totals[CURRENT]
