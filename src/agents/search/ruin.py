"""The ways to take a part of the plan apart. Strings follow Christiaens and Vanden Berghe."""

from agents.search.legs import leg, neighbour
from agents.search.rng import below, uniform
from agents.search.routes import add_to_pool, first_route, head_of, join, remove, reschedule
from agents.search.state import (
    CROSSED_STRINGS,
    CURRENT,
    NONE,
    RANDOM,
    RELATED,
    TURNED_STRINGS,
    State,
)
from tcvrp_env.jit import formula, routine
from tcvrp_env.step.formulas import fits

_MEAN_REMOVED = 10.0
_MEAN_REMOVED_IF_OPTIONAL = 7.0  # the unserved who are offered make up the rest
_LONGEST_STRING = 10.0
_SPLIT_CHANCE = 0.5  # that a string keeps some customers in its middle
_OFFERS = 16  # looks for an unserved customer beside those removed


@routine
def ruin(state: State, kind: int) -> None:
    """Fill the pool with customers from around a random one, and with some who are unserved."""
    run, nodes = state.run, state.nodes
    seed = 1 + below(run, run.customers)
    if run.serving_first and uniform(run) < 0.5:
        seed = _next_unserved(state, seed)
    if nodes[seed].route == NONE:
        add_to_pool(state, seed)
    elif kind == TURNED_STRINGS:
        _turn(state, nodes[seed].route)

    cut = other_cut = NONE
    if kind in (RELATED, RANDOM):
        _remove_scattered(state, seed, kind == RELATED)
    else:
        cut, other_cut = _remove_strings(state, seed, kind == CROSSED_STRINGS)
    if state.terms.fleet_clock:
        reschedule(state, head_of(first_route(run)))
    else:
        for index in range(run.changed_size):
            reschedule(state, head_of(state.changed[index]))
    crosses = kind == CROSSED_STRINGS and _may_follow(state, cut, other_cut)
    if crosses and _may_follow(state, other_cut, cut):
        _swap_ends(state, cut, other_cut)
    if state.totals[CURRENT].served + run.pool_size < run.customers:
        _offer_unserved(state)


@formula
def _mean_removed(state: State) -> float:
    return _MEAN_REMOVED if state.terms.serve_all else _MEAN_REMOVED_IF_OPTIONAL


@formula
def _remove_scattered(state: State, seed: int, related: bool) -> None:
    run, rank = state.run, 0
    for _ in range(2 + below(run, _mean_removed(state))):
        if rank >= state.neighbours.shape[1]:
            return
        customer = neighbour(state, seed, rank) if related else 1 + below(run, run.customers)
        rank += 1 + below(run, 2) if related else 0
        if state.nodes[customer].route != NONE:
            remove(state, customer)


@formula
def _remove_strings(state: State, seed: int, several: bool) -> tuple[int, int]:
    """Cut a string from each of some routes near `seed`. Returns the nodes before the first two."""
    run, nodes, totals = state.run, state.nodes, state.totals[CURRENT]
    longest = min(_LONGEST_STRING, totals.served / max(totals.routes, 1.0) + 1)
    strings = max(1 + below(run, 4 * _mean_removed(state) / (1 + longest) - 1), 2 if several else 1)
    cut = other_cut = NONE
    for rank in range(state.neighbours.shape[1]):
        customer = neighbour(state, seed, rank)
        tail = nodes[nodes[customer].route]
        if nodes[customer].route == NONE or tail.ruined_in == run.iteration:
            continue
        tail.ruined_in = run.iteration
        length = 1 + below(run, min(longest, tail.stops))
        splits = not several and 1 < length < tail.stops and uniform(run) < _SPLIT_CHANCE
        kept = 1 + below(run, tail.stops - length) if splits else 0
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
    run, nodes = state.run, state.nodes
    position, span = nodes[customer].stops, length + kept
    fewest_before = max(span - 1 - (nodes[nodes[customer].route].stops - position), 0)
    most_before = min(span, position) - 1
    before = nodes[customer].previous
    for _ in range(fewest_before + below(run, most_before - fewest_before + 1)):
        before = nodes[before].previous
    first_kept, row = 1 + below(run, length - 1), nodes[before].next
    for index in range(span):
        if not first_kept <= index < first_kept + kept:
            remove(state, row)
        row = nodes[row].next
    return before  # type: ignore[no-any-return]


@routine
def _may_follow(state: State, cut: int, other_cut: int) -> bool:
    """Whether the rest of the route behind `other_cut` could be driven after `cut`."""
    terms, nodes = state.terms, state.nodes
    one, other = nodes[cut], nodes[other_cut]
    if one.route == NONE or other.route == NONE:
        return False
    arrival = one.departure + leg(terms, nodes, state.legs_from, one.place, other.next_place)[1]
    has_room = fits(terms, one.load + nodes[other.route].load - other.load)
    return bool(has_room and (terms.fleet_clock or arrival <= other.deadline))


@routine
def _swap_ends(state: State, cut: int, other_cut: int) -> None:
    """Exchange all that follows two nodes of different routes."""
    nodes = state.nodes
    route, other_route = nodes[cut].route, nodes[other_cut].route
    ends = (
        (nodes[cut].next, nodes[route].previous, route, other_cut),
        (nodes[other_cut].next, nodes[other_route].previous, other_route, cut),
    )
    for first, last, old_route, new_cut in ends:
        if first != old_route:
            join(state, new_cut, first)
        join(state, new_cut if first == old_route else last, nodes[new_cut].route)
    # The earlier route first: under the fleet clock it carries on into the other.
    reschedule(state, head_of(min(route, other_route)))
    reschedule(state, head_of(max(route, other_route)))


@formula
def _turn(state: State, route: int) -> None:
    """Drive a route the other way round or, on the fleet's clock, in another vehicle's turn."""
    run, nodes = state.run, state.nodes
    if state.terms.fleet_clock and uniform(run) < 0.5:
        other = first_route(run) + 2 * below(run, (run.last_route - run.customers) // 2)
        if other != route:
            _swap_ends(state, head_of(route), head_of(other))
            return
    last, row = head_of(route), nodes[route].previous
    while row != head_of(route):
        following = nodes[row].previous
        join(state, last, row)
        last, row = row, following
    join(state, last, route)
    reschedule(state, head_of(route))


@formula
def _offer_unserved(state: State) -> None:
    run, nodes, removed = state.run, state.nodes, state.run.pool_size
    for _ in range(_OFFERS if removed else 0):
        rank = int(uniform(run) ** 3 * state.neighbours.shape[1])
        customer = neighbour(state, state.pool[below(run, removed)], rank)
        if nodes[customer].route == NONE:
            add_to_pool(state, customer)
    customer = _next_unserved(state, 1 + below(run, run.customers))
    if nodes[customer].route == NONE:
        add_to_pool(state, customer)


@formula
def _next_unserved(state: State, customer: int) -> int:
    """The first from `customer` on, in a circle, who is neither served nor in the pool, if any."""
    for _ in range(state.run.customers):
        node = state.nodes[customer]
        if node.route == NONE and node.listed_in != state.run.iteration:
            break
        customer = customer + 1 if customer < state.run.customers else 1
    return customer
