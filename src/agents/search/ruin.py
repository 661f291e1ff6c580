"""The ways to take a part of the plan apart. Strings follow Christiaens and Vanden Berghe."""

import numpy as np

from agents.search import pricing
from agents.search.legs import leg, neighbour
from agents.search.rng import below, uniform
from agents.search.routes import add_to_pool, join, refresh_all, remove
from agents.search.state import ACCEPTED, CHANGED, CURRENT, NONE, POOL, State, unsigned
from agents.search.vehicles import may_change_vehicles, try_another_vehicle
from tcvrp_env.jit import formula, routine
from tcvrp_env.records import fetch
from tcvrp_env.step import routes

STRINGS, CROSSED_STRINGS, TURNED_STRINGS, RELATED, RANDOM, WHOLE_ROUTE, OTHER_VEHICLE = range(7)
_WEIGHTS = {
    STRINGS: 1.0, CROSSED_STRINGS: 1.2, TURNED_STRINGS: 0.1, RELATED: 0.8, RANDOM: 0.1,
    WHOLE_ROUTE: 0.05, OTHER_VEHICLE: 0.3,
}  # fmt: skip
_THRESHOLDS = np.cumsum([_WEIGHTS[kind] for kind in sorted(_WEIGHTS)])
_MEAN_REMOVED, _LONGEST_STRING = 8.0, 10.0
_LONGEST_EMPTIED = 30  # stops of a route that is removed whole
_FOCUS_CHANCE = 0.4  # of beginning at what is wrong with the plan, if anything is
_OPENING_CHANCE = 0.05  # that the repair begins with a new route
_GROUP_CHANCE, _LARGEST_GROUP = 0.8, 40  # around an optional seed who is unserved
_SPLIT_CHANCE = 0.5  # that a string keeps some customers in its middle
_OFFERS = 10  # looks for an unserved customer beside those removed


@routine
def ruin(state: State) -> None:
    """Fill the pool with customers from around a random one, and with some who are unserved."""
    run, stops, kind = state.run, state.stops, _choose_kind(state)
    seed = _choose_seed(state, kind)
    route = stops[seed].route
    run.opens_route = uniform(run) < _OPENING_CHANCE
    if route == NONE:
        add_to_pool(state, seed)
        # Under a capacity penalty the whole fleet is out anyway.
        group_chance = _GROUP_CHANCE * (0.05 if state.params.unused_rate else 1.0)
        if not state.places[seed].is_required and uniform(run) < group_chance:
            run.opens_route = True
            _offer_group(state, seed)
    elif kind == TURNED_STRINGS:
        _turn(state, route)
    elif kind == OTHER_VEHICLE:
        try_another_vehicle(state, route)
    elif kind == WHOLE_ROUTE and state.routes[route].stops <= _LONGEST_EMPTIED:
        head = stops[state.routes[route].head]
        state.routes[route].ruined_in = run.iteration
        while head.next < run.nodes:
            remove(state, head.next)

    cut = other_cut = unsigned(NONE)
    if kind in (RELATED, RANDOM):
        _remove_scattered(state, seed, kind == RELATED)
    else:
        cut, other_cut = _remove_strings(state, seed, kind == CROSSED_STRINGS)
    for index in range(run.changed_size):
        refresh_all(state, state.lists[CHANGED, index])
    if kind == CROSSED_STRINGS and _may_cross(state, cut, other_cut):
        _swap_ends(state, cut, other_cut)
    if state.totals[CURRENT].served + run.pool_size < state.params.customers:
        _offer_unserved(state)


@formula
def _choose_kind(state: State) -> int:
    draw = uniform(state.run) * _THRESHOLDS[-1 if may_change_vehicles(state) else -2]
    kind = 0
    while draw >= _THRESHOLDS[kind]:
        kind += 1
    # Crossing would part the ends of a shipment, or a customer from its vehicle.
    may_cross = not (state.params.has_shipments or state.run.has_owners)
    return STRINGS if kind == CROSSED_STRINGS and not may_cross else kind


@formula
def _random_customer(state: State) -> int:
    return unsigned(state.params.depots + below(state.run, state.params.customers))


@formula
def _choose_seed(state: State, kind: int) -> int:
    """Anyone; but often someone who is missing, or on a route that breaks a limit."""
    run, seed, totals = state.run, _random_customer(state), state.totals[CURRENT]
    if totals.missing > run.unreachable and uniform(run) < _FOCUS_CHANCE:
        return _next_unserved(state, seed)
    if not pricing.is_legal(totals) and uniform(run) < _FOCUS_CHANCE:
        for _ in range(int(state.params.customers)):
            over = state.routes[state.stops[seed].route].excess
            if over.load + over.time + over.distance > 0:
                break
            seed = _random_customer(state)
    elif kind == WHOLE_ROUTE:  # a short route is the likeliest to be spared
        for _ in range(3):
            other = _random_customer(state)
            if 0 < _route_size(state, other) < _route_size(state, seed):
                seed = other
    return seed


@formula
def _route_size(state: State, customer: int) -> int:
    return int(state.routes[state.stops[customer].route].stops)


@formula
def _remove_scattered(state: State, seed: int, related: bool) -> None:
    run, rank = state.run, 0
    for _ in range(2 + below(run, _MEAN_REMOVED)):
        if rank >= state.neighbours.shape[1]:
            return
        customer = neighbour(state, seed, rank) if related else _random_customer(state)
        rank += 1 + below(run, 2) if related else 0
        if state.stops[customer].route != NONE:
            remove(state, customer)


@formula
def _remove_strings(state: State, seed: int, several: bool) -> tuple[int, int]:
    """Cut a string from each of some routes near `seed`. Returns the stops before the first two."""
    run, totals = state.run, state.totals[CURRENT]
    longest = min(_LONGEST_STRING, totals.served / max(totals.routes, 1.0) + 1)
    strings = max(1 + below(run, 4 * _MEAN_REMOVED / (1 + longest) - 1), 2 if several else 1)
    cut = other_cut = unsigned(NONE)
    for rank in range(state.neighbours.shape[1]):
        customer = neighbour(state, seed, rank)
        route = state.routes[state.stops[customer].route]
        if state.stops[customer].route == NONE or route.ruined_in == run.iteration:
            continue
        route.ruined_in = run.iteration
        length = 1 + below(run, min(longest, route.stops))
        splits = not several and 1 < length < route.stops and uniform(run) < _SPLIT_CHANCE
        kept = 1 + below(run, route.stops - length) if splits else 0
        before = _remove_string(state, customer, length, kept)
        if cut == NONE:
            cut = before
        elif other_cut == NONE:
            other_cut = before
        strings -= 1
        if strings == 0:
            break
    return cut, other_cut


@formula
def _remove_string(state: State, customer: int, length: int, kept: int) -> int:
    """Remove `length` customers of a stretch through `customer`, sparing `kept` in its middle."""
    run, stops = state.run, state.stops
    position, span = int(stops[customer].position), length + kept
    fewest_before = max(span - 1 - (_route_size(state, customer) - position), 0)
    most_before = min(span, position) - 1
    before = stops[customer].previous
    for _ in range(fewest_before + below(run, most_before - fewest_before + 1)):
        before = stops[before].previous
    first_kept, row = 1 + below(run, length - 1), stops[before].next
    for index in range(span):
        if row >= run.nodes:  # the rest left with their shipments
            break
        if stops[row].route != NONE and not first_kept <= index < first_kept + kept:
            remove(state, row)
        row = stops[row].next
    return before  # type: ignore[no-any-return]


@formula
def _may_cross(state: State, cut: int, other_cut: int) -> bool:
    """Whether two routes could exchange all that follows these stops, with no more excess."""
    params, run, stops = state.params, state.run, state.stops
    if stops[cut].route == NONE or stops[other_cut].route == NONE:
        return False
    penalty = 0.0
    for row, other_row in ((cut, other_cut), (other_cut, cut)):
        one, other = stops[row], stops[other_row]
        route = state.routes[one.route]
        way = leg(params, state.places, state.legs_from, one.place, other.next_place)
        whole = routes.merge(fetch(one.before), way, fetch(other.after))
        over = routes.excess(params, state.fleet[route.kind], whole)
        if params.soft_windows:
            over = routes.Excess(over.load, 0.0, over.distance)
        penalty += pricing.penalty(run, over) - pricing.penalty(run, fetch(route.excess))
    return bool(penalty <= 0)


@routine
def _swap_ends(state: State, cut: int, other_cut: int) -> None:
    """Exchange all that follows two stops of different routes."""
    stops = state.stops
    route, other_route = stops[cut].route, stops[other_cut].route
    tail = unsigned(state.routes[route].head + 1)
    other_tail = unsigned(state.routes[other_route].head + 1)
    ends = (
        (stops[cut].next, stops[tail].previous, other_cut, other_tail),
        (stops[other_cut].next, stops[other_tail].previous, cut, tail),
    )
    for first, last, new_cut, new_tail in ends:
        has_customers = first < state.run.nodes
        if has_customers:
            join(state, new_cut, first)
        join(state, last if has_customers else new_cut, new_tail)
    for each in (route, other_route):
        refresh_all(state, each)


@formula
def _turn(state: State, route: int) -> None:
    """Drive a route the other way round or, on the fleet's clock, in another vehicle's turn."""
    run, stops, head = state.run, state.stops, state.routes[route].head
    if state.params.fleet_clock and uniform(run) < 0.5:
        other = run.first_route + below(run, run.last_route + 1 - run.first_route)
        if other != route:
            _swap_ends(state, head, state.routes[other].head)
            return
    if state.params.has_shipments:
        return
    last, row = head, stops[head + 1].previous
    while row != head:
        following = stops[row].previous
        join(state, last, row)
        last, row = row, following
    join(state, last, unsigned(head + 1))
    refresh_all(state, route)


@formula
def _offer_group(state: State, seed: int) -> None:
    """Enough of the unserved around `seed` to fill a route, which none would pay for alone."""
    run, offers = state.run, 5 + below(state.run, _LARGEST_GROUP - 5)
    for rank in range(state.neighbours.shape[1]):
        customer = neighbour(state, seed, rank)
        if state.stops[customer].route == NONE and run.pool_size < offers:
            add_to_pool(state, customer)


@formula
def _offer_unserved(state: State) -> None:
    run, stops, removed = state.run, state.stops, state.run.pool_size
    if not run.has_optional and state.totals[ACCEPTED].missing == 0:
        return  # all who seem unserved are the targets of shipments in the pool
    for _ in range(_OFFERS if removed else 0):
        rank = int(uniform(run) ** 3 * state.neighbours.shape[1])
        customer = neighbour(state, state.lists[POOL, below(run, removed)], rank)
        if stops[customer].route == NONE:
            add_to_pool(state, customer)
    customer = _next_unserved(state, _random_customer(state))
    if stops[customer].route == NONE:
        add_to_pool(state, customer)


@formula
def _next_unserved(state: State, customer: int) -> int:
    """The first from `customer` on, in a circle, who is neither served nor in the pool, if any."""
    run = state.run
    for _ in range(int(state.params.customers)):
        if (
            state.stops[customer].route == NONE
            and state.places[customer].listed_in != run.iteration
        ):
            break
        customer = unsigned(customer + 1 if customer + 1 < run.nodes else state.params.depots)
    return customer
