"""The cheapest place under soft windows, where a customer changes what all later stops cost.

Each place gets a bound in constant time. Only the most promising are then driven to the end.
"""

import numpy as np

from agents.search import pricing
from agents.search.legs import leg
from agents.search.rng import uniform
from agents.search.state import NONE, TRIED_ROUTES, TRIED_STOPS, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.batch import Node
from tcvrp_env.records import Record, fetch
from tcvrp_env.step import durations, routes
from tcvrp_env.step.routes import Segment

_MOST_DRIVEN = 12  # places for each customer, which keeps an insertion linear in the stops


@routine
def cheapest_under_soft_windows(
    state: State, customer: int, count: int, limit: float, blink: float
) -> int:
    """The stop to put it after, or NONE, among the first `count` TRIED_ROUTES."""
    stops, rows, bounds = state.stops, state.lists[TRIED_STOPS], state.bounds
    node, size = fetch(state.places[customer].node), 0
    for index in range(count):
        route = state.routes[state.lists[TRIED_ROUTES, index]]
        base, row = pricing.least_added(state, route, customer, 1.0), route.head
        while row != route.head + 1 and base < limit:
            rows[size], bounds[size] = row, _bound(state, route, stops[row], customer, node, base)
            row, size = stops[row].next, size + (bounds[size] < limit)

    least, choice = limit, unsigned(NONE)
    for _ in range(min(_MOST_DRIVEN, size)):
        best, bound = 0, bounds[0]
        for index in range(1, size):
            if bounds[index] < bound:
                best, bound = index, bounds[index]
        if bound >= least and not state.params.fleet_clock:  # the bounds leave out later routes
            break
        bounds[best] = np.inf
        added = _driven(state, stops[rows[best]], customer, node)
        if added < least and uniform(state.run) >= blink:
            least, choice = added, rows[best]
    return choice


@formula
def _bound(
    state: State, route: Record, stop: Record, customer: int, node: Node, base: float
) -> float:
    params, vehicle = state.params, state.fleet[route.kind]
    way_in = leg(params, state.places, state.legs_to, customer, stop.place)
    way_out = leg(params, state.places, state.legs_from, customer, stop.next_place)
    if not params.is_plain or route.stops == 0:
        own, run = state.places[customer].node, state.run
        added = pricing.added_by_customer(params, run, vehicle, route, stop, way_in, own, way_out)
        return added + pricing.added_by_choice(state, route, customer, 1.0)
    before = fetch(stop.before.time)
    arrival = before.finish + way_in.time
    visit = routes.soft_visit(params, node, arrival)
    added = base + way_in.distance + way_out.distance - stop.leg.distance
    added += params.late_rate * visit.lateness
    if not params.wait:  # the later stops' cost is convex in their delay, so above its tangent
        delay = way_in.time + node.service + way_out.time - stop.leg.time
        return float(added + params.early_rate * visit.earliness + stop.delay_rate * delay)
    time = durations.merge_durations(before, way_in.time, visit.time)
    time = durations.merge_durations(time, way_out.time, fetch(stop.after.time))
    waiting = durations.waiting(params, vehicle, time) - route.waiting
    return float(added + params.late_rate * time.warp + params.early_rate * waiting)


@formula
def _driven(state: State, stop: Record, customer: int, node: Node) -> float:
    """What a customer adds after `stop`."""
    params, places, route = state.params, state.places, state.routes[stop.route]
    vehicle = state.fleet[route.kind]
    way = leg(params, places, state.legs_to, customer, stop.place)
    whole = routes.append(params, fetch(stop.before), way, node)
    way = leg(params, places, state.legs_from, customer, stop.next_place)
    time, earliness, lateness = whole.time, whole.earliness, whole.lateness
    whole = routes.merge(whole, way, fetch(stop.after))  # right in all but its times
    while stop.next != NONE:
        stop = state.stops[stop.next]
        there = routes.end_node(vehicle) if stop.next == NONE else fetch(places[stop.place].node)
        visit = routes.soft_visit(params, there, time.finish + way.time)
        time = durations.merge_durations(time, way.time, visit.time)
        earliness, lateness = earliness + visit.earliness, lateness + visit.lateness
        way = fetch(stop.leg)
    whole = Segment(time, whole.load, whole.distance, earliness, lateness)
    added = pricing.added_cost(params, state.run, vehicle, route, whole)
    if params.fleet_clock:
        added += _added_to_later_routes(state, stop.route, time.finish)
    return added + pricing.added_by_choice(state, route, customer, 1.0)


@routine
def _added_to_later_routes(state: State, route: int, ready: float) -> float:
    """On the fleet clock, if this one ends when the next is `ready`."""
    params, vehicle, added = state.params, state.fleet[0], 0.0
    for later in state.routes[route + 1 : state.run.last_route + 1]:
        if later.stops > 0:
            whole, stop = routes.start(vehicle, ready), state.stops[later.head]
            while stop.next != NONE:
                is_last = stop.next == later.head + 1
                node = routes.end_node(vehicle) if is_last else fetch(state.places[stop.next].node)
                whole = routes.append(params, whole, fetch(stop.leg), node)
                stop = state.stops[stop.next]
            added = added + routes.cost(params, vehicle, whole) - later.cost
            ready = whole.time.finish
    return added
