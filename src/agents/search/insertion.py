"""Putting a customer at its cheapest place."""

import numpy as np

from agents.search.legs import leg, neighbour
from agents.search.rng import uniform
from agents.search.routes import (
    departure,
    first_route,
    head_of,
    place_after,
    reschedule,
    window_cost,
)
from agents.search.state import CURRENT, NONE, State
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step import formulas
from tcvrp_env.step.formulas import Record

_NEARBY = 15  # neighbours beside whom a customer is tried


@routine
def insert_customer(state: State, customer: int, limit: float, blink: float, nearby: bool) -> bool:
    """Insert a customer where it adds the least cost, if that is below `limit`.

    Args:
        blink: the chance of overlooking a place.
        nearby: try only the places beside its neighbours, the routes that this iteration has
            changed and an empty one; and if no neighbour has room, the ends of all routes.
    """
    terms, run, nodes = state.terms, state.run, state.nodes
    demand = nodes[customer].demand
    least, choice = limit, NONE

    for rank in range(1, min(_NEARBY + 1, state.neighbours.shape[1]) if nearby else 0):
        beside = neighbour(state, customer, rank)
        tail = nodes[nodes[beside].route]
        if nodes[beside].route == NONE or not formulas.fits(terms, tail.load + demand):
            continue
        balance = _added_balance(terms, state.totals[CURRENT], tail.stops)
        for side in range(2):
            after = beside if side else nodes[beside].previous
            added = balance + _added_cost(state, customer, after, least - balance)
            if added < least and uniform(run) >= blink:
                least, choice = added, after

    tries_every_route = choice == NONE
    # Empty vehicles are all alike, except for their turn on the fleet's clock.
    tries_empty = True
    last_tried = min(max(run.last_route + 2, first_route(run)), len(nodes) - 1)
    for route in range(first_route(run), last_tried + 1, 2):
        tail = nodes[route]
        is_changed = tail.listed_in == run.iteration
        if tail.stops > 0:
            tries_empty |= terms.fleet_clock
            if not (is_changed or tries_every_route):
                continue
        elif tries_empty:
            tries_empty = False
        else:
            continue
        if not formulas.fits(terms, tail.load + demand):
            continue
        balance = _added_balance(terms, state.totals[CURRENT], tail.stops)
        after = head_of(route)
        while after != route and nodes[after].departure <= nodes[customer].due:
            added = balance + _added_cost(state, customer, after, least - balance)
            if added < least and uniform(run) >= blink:
                least, choice = added, after
            skips_ahead = nearby and not is_changed and after != tail.previous
            after = tail.previous if skips_ahead else nodes[after].next

    if choice == NONE:
        return False
    place_after(state, customer, choice)
    reschedule(state, choice)
    return True


@formula
def _added_cost(state: State, customer: int, after: int, limit: float) -> float:
    """Of distance and windows; infinite if it is illegal, and maybe if it exceeds `limit`."""
    terms, nodes = state.terms, state.nodes
    node, before = nodes[customer], nodes[after]
    way_in, time_in = leg(terms, nodes, state.legs_to, customer, before.place)
    way_out, time_out = leg(terms, nodes, state.legs_from, customer, before.next_place)
    detour, arrival = way_in + way_out - before.length, before.departure + time_in
    next_arrival = departure(terms, node, arrival) + time_out
    if not terms.soft_windows:
        in_time = (arrival <= node.due) & (next_arrival <= before.deadline)
        return detour if in_time else np.inf

    # The later stops' cost is convex in their delay, so its tangent rules out most places at once.
    added = detour + window_cost(terms, node, arrival)
    delay = next_arrival - (before.departure + before.duration)
    if added + before.delay_rate * delay >= limit:
        return np.inf
    return float(added + _cost_of_delay(terms, nodes, after, next_arrival))


@formula
def _cost_of_delay(terms: Record, nodes: Array, after: int, arrival: float) -> float:
    """The change in the window costs behind `after`, if its next node is reached at `arrival`."""
    here, change, is_trip = nodes[after], 0.0, True
    while True:
        there = nodes[here.next]
        if is_trip:
            change += window_cost(terms, there, arrival) - (there.window_cost - here.window_cost)
        leaves = departure(terms, there, arrival)
        if leaves == there.departure or there.next == NONE:
            return change
        here, arrival, is_trip = there, leaves + there.duration, there.next_place != there.place


@formula
def _added_balance(terms: Record, totals: Record, stops: int) -> float:
    """Of one more customer on a route with so many `stops`."""
    if not terms.balance_rate:
        return 0.0
    routes, squared_stops = totals.routes + (stops == 0), totals.squared_stops + 2 * stops + 1
    before = formulas.spread(totals.routes, totals.served, totals.squared_stops)
    after = formulas.spread(routes, totals.served + 1, squared_stops)
    return float(terms.balance_rate * (after - before))
