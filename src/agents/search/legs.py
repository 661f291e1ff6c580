"""The ways between places, and each customer's neighbours."""

import numpy as np

from agents.search.state import NONE, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.geometry import Array, leg_length, rounded, straight_line
from tcvrp_env.records import Record, fetch
from tcvrp_env.step.routes import Leg

_KM_PER_DEGREE = 111.19  # rounded down
_WAIT_WEIGHT = 0.2  # against 1 for lateness, as in Vidal et al.'s measure of proximity
_UNLIKE_WEIGHT = 2.5  # where pickups come last, one follows a delivery only once on a route


@formula
def leg(params: Record, places: Array, table: Array, place: int, other: int) -> Leg:
    """From `place` in the table `legs_from`, to it in `legs_to`."""
    if table.shape[1]:
        return fetch(table[place, other])  # type: ignore[no-any-return]
    one, another = places[place], places[other]
    if params.geographic:
        distance = _on_the_globe(params, one, another)
    else:
        distance = rounded(straight_line(one.x, one.y, another.x, another.y), params.rounding)
    distance = 0.0 if other == len(places) - 1 else distance
    return Leg(distance, distance * (1.0 / params.speed))


@routine
def _on_the_globe(params: Record, one: Record, other: Record) -> float:
    return float(leg_length(one.x, one.y, other.x, other.y, params.geographic, params.rounding))


@formula
def neighbour(state: State, customer: int, rank: int) -> int:
    """The customer itself at rank 0, then the others from the closest on."""
    if state.neighbours[customer, 0] == NONE:
        _find_neighbours(state, customer)
    return state.neighbours[customer, rank]  # type: ignore[no-any-return]


@routine
def _find_neighbours(state: State, customer: int) -> None:
    """Finding them on demand keeps a short run on a large instance within its time."""
    params, places = state.params, state.places
    closest, proximities = state.neighbours, state.bounds
    last, node = closest.shape[1] - 1, places[customer].node
    found, worst = 0, np.inf
    out = leg(params, places, state.legs_from, unsigned(0), customer).time
    closest[customer, 0] = customer
    here, has_no_table = places[customer], state.legs_from.shape[1] == 0
    east_scale = np.cos(np.radians(here.x))
    for other in range(params.depots, state.run.nodes):
        if params.geographic and has_no_table:
            north, east = places[other].x - here.x, places[other].y - here.y
            if rounded(least_kilometres(north, east, east_scale), params.rounding) >= worst:
                continue
        there = leg(params, places, state.legs_from, customer, other)
        if other == customer or (there.distance >= worst and not params.has_matrix):
            continue
        back = leg(params, places, state.legs_to, customer, other)
        release = max(node.release, places[other].node.release)
        other_out = leg(params, places, state.legs_from, unsigned(0), unsigned(other)).time
        proximity = min(
            _proximity(params, node, places[other].node, there, release + out),
            _proximity(params, places[other].node, node, back, release + other_out),
        )
        if params.pickups_last and (node.pickup > 0) != (places[other].node.pickup > 0):
            proximity *= _UNLIKE_WEIGHT
        if proximity >= worst:
            continue
        rank = found = min(found + 1, last)
        while rank > 1 and proximities[rank - 1] > proximity:
            closest[customer, rank] = closest[customer, rank - 1]
            proximities[rank] = proximities[rank - 1]
            rank -= 1
        closest[customer, rank], proximities[rank] = other, proximity
        if found == last:
            worst = proximities[last]


@formula
def least_kilometres(north: float, east: float, east_scale: float) -> float:
    """A bound on a great circle that spares its sines: the way to the other parallel or meridian.

    `north` and `east` are degrees, and `east_scale` the cosine of the first place's latitude.
    """
    across = 0.84 * east_scale * abs(east) if abs(east) < 57 else 0.0  # sin x > 0.84 x, up to x = 1
    return _KM_PER_DEGREE * max(abs(north), across)


@formula
def _proximity(params: Record, first: Record, second: Record, way: Leg, reached: float) -> float:
    """The distance, plus the least wait or lateness, of serving `second` straight after `first`.

    With the goods of both, `first` cannot be `reached` sooner.
    """
    between = first.service + way.time
    wait = max(second.early - first.late - between, 0.0)
    lateness = max(max(first.early, reached) + between - second.late, reached - first.late, 0.0)
    return float(way.distance + params.speed * (_WAIT_WEIGHT * wait + lateness))
