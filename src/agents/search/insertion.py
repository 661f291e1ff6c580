"""Putting a customer, or both ends of a shipment, at the cheapest place."""

from agents.search import pricing
from agents.search.legs import leg, neighbour
from agents.search.rng import uniform
from agents.search.routes import free_route, place_after, refresh
from agents.search.shipments import cheapest_pair
from agents.search.soft_windows import cheapest_under_soft_windows
from agents.search.state import CHANGED, NONE, TIME, TRIED_ROUTES, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.batch import Node
from tcvrp_env.records import Record, fetch
from tcvrp_env.step import durations
from tcvrp_env.step.durations import duration_at, merge_durations

_NEARBY = 12  # neighbours beside whom a customer is tried


@routine
def insert_customer(state: State, customer: int, limit: float, blink: float, nearby: bool) -> bool:
    """Insert a customer where it adds the least, penalties included, if that is below `limit`.

    Args:
        blink: the chance of overlooking a place.
        nearby: try only the places beside its neighbours, the routes that this iteration has
            changed, and empty ones. All routes are tried if none of those will do.
    """
    target, choice, second = state.places[customer].target, unsigned(NONE), unsigned(NONE)
    while True:
        by_route = target != NONE or state.params.soft_windows
        count = _list_routes(state, customer, nearby, by_route)
        if target != NONE:
            choice, second = cheapest_pair(state, customer, count, limit, blink)
        elif state.params.soft_windows:
            choice = cheapest_under_soft_windows(state, customer, count, limit, blink)
        else:
            choice = _cheapest(state, customer, count, limit, blink, nearby)
        if choice != NONE or not nearby or limit < state.run.missing_cost:
            break
        nearby = False
    if choice == NONE:
        return False

    if state.stops[choice].route < state.run.first_route:
        route = free_route(state, state.routes[state.stops[choice].route].kind)
        choice = second = state.routes[route].head
    place_after(state, customer, choice)
    last = unsigned(customer)
    if target != NONE:
        place_after(state, target, last if second == choice else second)
        last = target
    refresh(state, choice, state.stops[last].next)
    return True


@formula
def _list_routes(state: State, customer: int, nearby: bool, of_neighbours: bool) -> int:
    """Fill TRIED_ROUTES with those to try in full, and return how many they are."""
    run, routes, listed, count = state.run, state.routes, state.lists[TRIED_ROUTES], 0
    if state.params.fleet_clock:  # an empty vehicle in each turn, since their times differ
        for route in range(run.first_route, min(run.last_route + 2, len(routes))):
            if routes[route].stops > 0 or route == run.first_route or routes[route - 1].stops > 0:
                listed[count], count = route, count + 1
        return count
    if nearby:
        run.insertion += 1
        ranks = min(_NEARBY + 1, state.neighbours.shape[1]) if of_neighbours else 0
        for index in range(-ranks, run.changed_size):
            route = state.lists[CHANGED, max(index, 0)]
            if index < 0:
                route = state.stops[neighbour(state, customer, ranks + index)].route
            if routes[route].stops > 0 and routes[route].listed_in != run.insertion:
                routes[route].listed_in, listed[count], count = run.insertion, route, count + 1
    else:
        for route in range(run.first_route, run.last_route + 1):
            listed[count] = route
            count += routes[route].stops > 0
    for kind in range(len(state.fleet)):
        listed[count] = 1 + kind
        count += state.fleet[kind].count > 0
    return count


@formula
def _cheapest(
    state: State, customer: int, count: int, limit: float, blink: float, nearby: bool
) -> int:
    """Under hard windows: the stop to put it after, or NONE."""
    params, run, stops, routes = state.params, state.run, state.stops, state.routes
    node, least, choice = fetch(state.places[customer].node), limit, unsigned(NONE)
    ranks = min(_NEARBY + 1, state.neighbours.shape[1]) if nearby and not params.fleet_clock else 1
    for index in range(1 - ranks, count):
        if index < 0:  # the two places beside a neighbour
            beside = stops[neighbour(state, customer, ranks + index)]
            route, row, end = routes[beside.route], beside.previous, beside.next
            if beside.route == NONE or route.changed_in == run.iteration:
                continue
        else:
            route = routes[state.lists[TRIED_ROUTES, index]]
            row, end = route.head, unsigned(route.head + 1)
        base = pricing.least_added(state, route, customer, 1.0)
        while row != end and base < least:
            added, is_hopeless = _added(state, route, stops[row], customer, node, base, least)
            if added < least and uniform(run) >= blink:
                least, choice = added, row
            row = end if is_hopeless else stops[row].next
    return choice


@formula
def _added(
    state: State, route: Record, stop: Record, customer: int, node: Node, base: float, limit: float
) -> tuple[float, bool]:
    """The cost of a customer after `stop`, and whether all later places cost `limit` or more.

    A cost of `limit` or more is not exact.
    """
    params, run, vehicle = state.params, state.run, state.fleet[route.kind]
    before = fetch(stop.before.time)
    too_late = durations.beyond_rounding(params, before, before.finish - node.late)
    if base + run.penalty[TIME] * (too_late - route.excess.time) >= limit:
        return limit, True
    way_in = leg(params, state.places, state.legs_to, customer, stop.place)
    way_out = leg(params, state.places, state.legs_from, customer, stop.next_place)
    skipped = stop.leg.distance if route.stops > 0 else 0.0
    added = base + vehicle.distance_cost * (way_in.distance + way_out.distance - skipped)
    if added >= limit:
        return limit, False
    time = merge_durations(before, way_in.time, duration_at(node))
    time = merge_durations(time, way_out.time, fetch(stop.after.time))
    warp = durations.beyond_rounding(params, time, time.warp)
    if params.is_plain and not params.fleet_clock:
        return added + run.penalty[TIME] * (warp - route.excess.time), False
    if added + run.penalty[TIME] * max(warp - route.excess.time, 0.0) >= limit:
        return limit, False
    own = state.places[customer].node
    exact = pricing.added_by_customer(params, run, vehicle, route, stop, way_in, own, way_out)
    return exact + pricing.added_by_choice(state, route, customer, 1.0), False
