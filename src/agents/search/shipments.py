"""The cheapest two places for a shipment."""

import numpy as np

from agents.search import pricing
from agents.search.legs import leg
from agents.search.rng import uniform
from agents.search.state import LOAD, NONE, TIME, TRIED_ROUTES, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.records import Record, fetch
from tcvrp_env.step import durations, loads, routes
from tcvrp_env.step.routes import Segment


@routine
def cheapest_pair(
    state: State, origin: int, count: int, limit: float, blink: float
) -> tuple[int, int]:
    """The stops to put its origin and its target after, among the first `count` TRIED_ROUTES.

    They are the same stop if the target is to follow the origin at once.
    """
    params, run, stops, places = state.params, state.run, state.stops, state.places
    target = places[origin].target
    pickup, delivery = fetch(places[origin].node), fetch(places[target].node)
    least, choice = limit, (unsigned(NONE), unsigned(NONE))
    for index in range(count):
        route = state.routes[state.lists[TRIED_ROUTES, index]]
        vehicle, tail = state.fleet[route.kind], route.head + 1
        base, first = pricing.least_added(state, route, origin, 2.0), route.head
        # A detour that spares waiting can pay under soft windows, so there it bounds nothing.
        rate = 0.0 if params.early_rate else vehicle.distance_cost
        while first != tail and base < least:
            stop, second = stops[first], first
            way = leg(params, places, state.legs_to, origin, stop.place)
            so_far = routes.append(params, fetch(stop.before), way, pickup)
            onward = leg(params, places, state.legs_from, origin, stop.next_place)
            to_target = leg(params, places, state.legs_from, origin, target)
            detour = way.distance - (stop.leg.distance if route.stops > 0 else 0.0)
            bound = base + rate * (detour + onward.distance)
            if bound + _more_warp(state, route, so_far, onward.time, stop) >= least:
                first = stop.next
                continue
            while bound + _more_excess(state, route, so_far) < least:
                stop = stops[second]
                from_target = leg(params, places, state.legs_from, target, stop.next_place)
                added = base + rate * (detour + to_target.distance + from_target.distance)
                if added < least:
                    with_both = routes.append(params, so_far, to_target, delivery)
                    if added + _more_warp(state, route, with_both, from_target.time, stop) < least:
                        whole, shift = pricing.with_rest(params, with_both, from_target, stop)
                        added = pricing.added_cost(params, run, vehicle, route, whole) + shift
                        added += pricing.added_by_choice(state, route, origin, 2.0)
                        if added < least and uniform(run) >= blink:
                            least, choice = added, (first, second)
                if stop.next == tail:
                    break
                if so_far.time.finish > _last_chance(state, route, delivery.late, least - bound):
                    break
                second = stop.next
                so_far = routes.append(params, so_far, onward, fetch(places[second].node))
                detour += onward.distance - stops[second].leg.distance
                onward = fetch(stops[second].leg)
                to_target = leg(params, places, state.legs_to, target, second)
            first = stops[first].next
    return choice


@formula
def _last_chance(state: State, route: Record, late: float, spare: float) -> float:
    """From this time on, reaching a deadline costs more than there is to `spare`."""
    if state.params.soft_windows:
        return np.inf
    return float(
        late + route.excess.time + spare / state.run.penalty[TIME] + state.params.long_leg * 1e-6
    )


@formula
def _more_warp(state: State, route: Record, first: Segment, travel: float, stop: Record) -> float:
    """The penalty for added time warp, if `first` goes on with all that follows `stop`."""
    if state.params.soft_windows:
        return 0.0
    time = durations.merge_durations(first.time, travel, fetch(stop.after.time))
    warp = durations.beyond_rounding(state.params, time, time.warp)
    return float(state.run.penalty[TIME] * max(warp - route.excess.time, 0.0))


@formula
def _more_excess(state: State, route: Record, first: Segment) -> float:
    """The penalty for the overload that a route's first part already has."""
    overload = -loads.room(state.fleet[route.kind], first.load)
    return float(state.run.penalty[LOAD] * max(overload - route.excess.load, 0.0))
