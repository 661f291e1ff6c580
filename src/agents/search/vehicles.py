"""Giving routes other kinds of vehicle."""

import numpy as np

from agents.search import pricing
from agents.search.legs import leg
from agents.search.rng import below
from agents.search.routes import assign, refresh_all
from agents.search.state import CHANGED, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.records import fetch
from tcvrp_env.step import routes


@formula
def may_change_vehicles(state: State) -> bool:
    return len(state.fleet) > 1 and not state.run.has_owners


@routine
def try_another_vehicle(state: State, route: int) -> None:
    """A random other kind: one from home or, failing that, in exchange for the route's own."""
    run, kinds, own = state.run, len(state.fleet), state.routes[route].kind
    kind = unsigned((own + 1 + below(run, kinds - 1)) % kinds)
    used = run.last_route + 1 - run.first_route
    offset = below(run, used)
    for index in range(used if state.fleet[kind].count < 1 or below(run, 2) else 0):
        other = unsigned(run.first_route + (offset + index) % used)
        if state.routes[other].kind == kind and state.routes[other].stops > 0:
            _change(state, other, own)
            break
    _change(state, route, kind)


@routine
def choose_vehicles(state: State) -> None:
    """Give each changed route the cheapest kind that is still at home."""
    params, places, stops = state.params, state.places, state.stops
    for index in range(state.run.changed_size):
        number = state.lists[CHANGED, index]
        route = state.routes[number]
        if route.stops == 0:
            continue
        first = last = stops[route.head].next
        inner = routes.visit(
            params,
            fetch(places[first].node),
            stops[route.head].before.time.finish + stops[route.head].leg.time,
        )
        while stops[last].next != route.head + 1:
            stop, last = stops[last], stops[last].next
            visit = routes.visit(
                params, fetch(places[last].node), stop.before.time.finish + stop.leg.time
            )
            inner = routes.merge(inner, fetch(stop.leg), visit)
        least, choice = -state.run.negligible, route.kind
        for kind in range(len(state.fleet)):
            vehicle = state.fleet[kind]
            if vehicle.count < 1 or kind == route.kind:
                continue
            out = leg(params, places, state.legs_from, unsigned(vehicle.start), first)
            home = leg(params, places, state.legs_from, last, unsigned(vehicle.end))
            whole = routes.merge(routes.start(vehicle, -np.inf), out, inner)
            whole = routes.append(params, whole, home, routes.end_node(vehicle))
            added = pricing.added_cost(params, state.run, vehicle, route, whole)
            if added < least:
                least, choice = added, unsigned(kind)
        if choice != route.kind:
            _change(state, number, choice)


@formula
def _change(state: State, route: int, kind: int) -> None:
    assign(state, route, kind)
    refresh_all(state, route)
