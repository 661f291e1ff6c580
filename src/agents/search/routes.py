"""Changing routes, and keeping their segments and the totals up to date."""

import numpy as np

from agents.search import pricing
from agents.search.legs import leg
from agents.search.state import CHANGED, CURRENT, LIMITS, NONE, POOL, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.geometry import Array
from tcvrp_env.records import Record, fetch, store
from tcvrp_env.step import durations
from tcvrp_env.step import routes as segments
from tcvrp_env.step.routes import Excess


@formula
def begin_change(run: Record) -> None:
    run.iteration += 1
    run.pool_size = run.changed_size = 0


@formula
def add_to_pool(state: State, customer: int) -> None:
    run, place = state.run, state.places[customer]
    first = place.origin if place.origin != NONE else unsigned(customer)
    if state.places[first].listed_in != run.iteration:
        state.places[first].listed_in = run.iteration
        state.lists[POOL, run.pool_size] = first
        run.pool_size += 1


@formula
def _mark_changed(state: State, route: int) -> None:
    run = state.run
    if state.routes[route].changed_in != run.iteration:
        state.routes[route].changed_in = run.iteration
        state.lists[CHANGED, run.changed_size] = route
        run.changed_size += 1


@formula
def join(state: State, first: int, second: int) -> None:
    """Make `second` follow `first`. Like all changes of links, it calls for `refresh`."""
    one, other = state.stops[first], state.stops[second]
    one.next, one.next_place, other.previous = second, other.place, first
    store(one.leg, leg(state.params, state.places, state.legs_from, one.place, other.place))


@formula
def _count_unserved(totals: Record, place: Record, sign: float) -> None:
    totals.loss += sign * place.loss
    totals.missing += sign * place.is_required


@formula
def place_after(state: State, customer: int, after: int) -> None:
    join(state, customer, state.stops[after].next)
    join(state, after, customer)
    state.stops[customer].route = state.stops[after].route
    _count_unserved(state.totals[CURRENT], state.places[customer], -1.0)


@routine
def remove(state: State, customer: int) -> None:
    """Move a customer from its route to the pool, with the other end of its shipment."""
    _mark_changed(state, state.stops[customer].route)
    add_to_pool(state, customer)
    place = state.places[customer]
    for row in (unsigned(customer), unsigned(place.origin + place.target)):
        if row != NONE:
            stop = state.stops[row]
            join(state, stop.previous, stop.next)
            stop.route = NONE
            _count_unserved(state.totals[CURRENT], state.places[row], 1.0)


@routine
def assign(state: State, route: int, kind: int) -> None:
    """Give a route a kind of vehicle. It calls for `refresh`."""
    own, vehicle, stops = state.routes[route], state.fleet[kind], state.stops
    _mark_changed(state, route)
    if own.stops > 0:
        state.fleet[own.kind].count += 1
        vehicle.count -= 1
    head, tail = own.head, unsigned(own.head + 1)
    own.kind, stops[head].place, stops[tail].place = kind, vehicle.start, vehicle.end
    is_new = stops[head].next == NONE
    for first in (head, head if is_new else stops[tail].previous):
        join(state, first, tail if is_new else stops[first].next)


@formula
def free_route(state: State, kind: int) -> int:
    """An empty route, made ready for a vehicle of this kind. One must be left."""
    for route in range(state.run.first_route, len(state.routes)):
        if state.routes[route].stops == 0:
            break
    route = unsigned(route)
    assign(state, route, kind)
    refresh_all(state, route)
    return route


@formula
def refresh_all(state: State, route: int) -> None:
    head = state.routes[route].head
    refresh(state, head, unsigned(head + 1))


@routine
def refresh(state: State, first: int, last: int) -> None:
    """Bring everything up to date after changes between two stops of a route."""
    params, route = state.params, state.stops[first].route
    own = state.routes[route]
    if params.soft_windows:  # any change moves all later arrivals, and a release the earlier too
        first, last = first if params.is_plain else own.head, unsigned(own.head + 1)
    while True:
        _update_prefixes(state, own, first)
        _update_suffixes(state, own, last)
        _summarise(state, route)
        if not params.fleet_clock or route < state.run.first_route:
            return
        route = _pass_the_clock_on(state)
        if route == NONE:
            return
        own = state.routes[route]
        first, last = own.head, unsigned(own.head + 1)


@formula
def _update_prefixes(state: State, route: Record, first: int) -> None:
    """Recompute the segments `before` each stop, from `first` on."""
    params, stops, places = state.params, state.stops, state.places
    vehicle, here, tail = state.fleet[route.kind], stops[first], route.head + 1
    if first == route.head:
        store(here.before, segments.start(vehicle, _begins(state, route)))
    before, number, position = fetch(here.before), here.route, here.position
    while here.next != tail:
        before = segments.append(params, before, fetch(here.leg), fetch(places[here.next].node))
        here, position = stops[here.next], unsigned(position + 1)
        here.route, here.position = number, position
        store(here.before, before)
    whole = segments.append(params, before, fetch(here.leg), segments.end_node(vehicle))
    store(stops[tail].before, whole)
    stops[tail].position = position


@formula
def _begins(state: State, route: Record) -> float:
    """Segments of hard windows hold for any beginning. Those of soft ones need the true one."""
    if not state.params.soft_windows:
        return -np.inf
    begins, row = route.ready, state.stops[route.head].next
    while not state.params.is_plain and row != route.head + 1:
        begins, row = max(begins, state.places[row].node.release), state.stops[row].next
    return float(begins)


@formula
def _update_suffixes(state: State, route: Record, last: int) -> None:
    """Recompute the segments `after` each stop, from `last` back."""
    params, stops, places = state.params, state.stops, state.places
    there, delay_rate = stops[last], 0.0
    is_tail = last == route.head + 1
    after = fetch(there.after)
    node = (
        segments.end_node(state.fleet[route.kind]) if is_tail else fetch(places[there.place].node)
    )
    while there.previous != NONE:
        here = stops[there.previous]
        arrival = here.before.time.finish + here.leg.time
        visit = segments.visit(params, node, arrival)
        after = visit if is_tail else segments.merge(visit, fetch(there.leg), after)
        store(here.after, after)
        if params.soft_windows:
            is_late, is_early = visit.lateness > 0, visit.earliness > 0
            delay_rate += params.late_rate * is_late - params.early_rate * is_early
            here.delay_rate = delay_rate
        there, node, is_tail = here, fetch(places[here.place].node), False


@formula
def _summarise(state: State, route: int) -> None:
    params, own, totals = state.params, state.routes[route], state.totals[CURRENT]
    vehicle, tail = state.fleet[own.kind], state.stops[own.head + 1]
    _mark_changed(state, route)
    _count_route(totals, own, -1.0)
    vehicle.count += int(own.stops > 0) - int(tail.position > 0)
    whole = segments.released(vehicle, fetch(tail.before), own.ready)
    own.stops, own.delivery = tail.position, whole.load.delivery
    if own.stops > 0:
        state.run.last_route = max(state.run.last_route, route)
        own.cost, own.finish = segments.cost(params, vehicle, whole), whole.time.finish
        own.waiting = durations.waiting(params, vehicle, whole.time)
        store(own.excess, segments.excess(params, vehicle, whole))
    else:
        own.cost, own.finish, own.waiting = 0.0, own.ready, 0.0
        store(own.excess, Excess(0.0, 0.0, 0.0))
    if state.run.has_owners:
        own.move_costs, row = 0.0, state.stops[own.head].next
        while row != own.head + 1:
            own.move_costs += pricing.move_cost(state, row, own.kind)
            row = state.stops[row].next
    _count_route(totals, own, 1.0)


@formula
def _count_route(totals: Record, route: Record, sign: float) -> None:
    totals.cost += sign * (route.cost + route.move_costs)
    totals.delivered += sign * route.delivery
    totals.served += sign * route.stops
    totals.routes += sign * (route.stops > 0)
    totals.squared_stops += sign * route.stops * route.stops
    over = fetch(route.excess)
    for limit in range(LIMITS if over.load + over.time + over.distance > 0 else 0):
        totals.broken[limit] += sign * (over[limit] > 0)
        # Without a broken route the sum is exactly 0, whatever rounding has left of it.
        is_broken = totals.broken[limit] > 0
        totals.excess[limit] = (totals.excess[limit] + sign * over[limit]) * is_broken


@routine
def _pass_the_clock_on(state: State) -> int:
    """Tell each route when it begins, and when it must end for the sake of the later ones.

    Returns the next route if it must be refreshed first, as under soft windows, and else NONE.
    """
    params, run, routes, vehicle = state.params, state.run, state.routes, state.fleet[0]
    last = min(run.last_route + 1, len(routes) - 1)
    for later in range(run.first_route + 1, last + 1):
        if routes[later].ready == routes[later - 1].finish:
            continue
        routes[later].ready = routes[later - 1].finish
        if params.soft_windows:
            return unsigned(later)
        _summarise(state, unsigned(later))
    due = np.inf
    for earlier in range(last, run.first_route - 1, -1):
        own = routes[earlier]
        own.due = due
        if own.stops > 0:
            time = state.stops[own.head + 1].before.time
            due = min(time.latest, due - time.span) - vehicle.loading
    return unsigned(NONE)


@formula
def copy_changes(
    state: State, stops: Array, routes: Array, to_stops: Array, to_routes: Array
) -> None:
    """Copy the stops and routes that this iteration has changed."""
    for index in range(state.run.pool_size):
        customer = state.lists[POOL, index]
        target = state.places[customer].target
        to_stops[customer], to_stops[target] = stops[customer], stops[target]
    for index in range(state.run.changed_size):
        route = state.lists[CHANGED, index]
        row, to_routes[route] = routes[route].head, routes[route]
        while row != NONE:
            to_stops[row] = stops[row]
            row = stops[row].next
    for route in range(len(routes) if state.params.fleet_clock else 0):
        if route > state.run.last_route + 1:
            break
        to_routes[route].due = routes[route].due
