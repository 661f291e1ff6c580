"""The ways between places, and each customer's neighbours."""

import numpy as np

from agents.search.state import NONE, State
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.geometry import Array, leg_length
from tcvrp_env.step.formulas import Record
from tcvrp_env.step.tables import DISTANCE, TRAVEL_TIME

_WAIT_WEIGHT = 0.2  # against 1 for lateness, as in Vidal et al.'s measure of proximity


@formula
def leg(terms: Record, nodes: Array, table: Array, place: int, other: int) -> tuple[float, float]:
    """Distance and travel time: from `place` in the table `legs_from`, to it in `legs_to`."""
    if table.shape[1]:
        return table[DISTANCE, place, other], table[TRAVEL_TIME, place, other]
    distance = _computed_length(terms, nodes[place], nodes[other])
    return distance, distance / terms.speed


@routine
def _computed_length(terms: Record, one: Record, other: Record) -> float:
    return float(leg_length(one.x, one.y, other.x, other.y, terms.geographic, terms.rounding))


@formula
def neighbour(state: State, customer: int, rank: int) -> int:
    """The customer itself at rank 0, then the others from the closest on."""
    if state.neighbours[customer, 0] == NONE:
        _find_neighbours(state, customer)
    return state.neighbours[customer, rank]  # type: ignore[no-any-return]


@routine
def _find_neighbours(state: State, customer: int) -> None:
    """Finding them on demand keeps a short run on a large instance within its time."""
    terms, nodes, closest = state.terms, state.nodes, state.neighbours
    last = closest.shape[1] - 1
    found, worst = 0, np.inf
    closest[customer, 0] = customer
    for other in range(1, state.run.customers + 1):
        there = leg(terms, nodes, state.legs_from, customer, other)
        if other == customer or (there[0] >= worst and not terms.has_matrix):
            continue
        back = leg(terms, nodes, state.legs_to, customer, other)
        proximity = min(
            _proximity(terms, nodes[customer], nodes[other], there),
            _proximity(terms, nodes[other], nodes[customer], back),
        )
        if proximity >= worst:
            continue
        nodes[other].proximity = proximity
        rank = found = min(found + 1, last)
        while rank > 1 and nodes[closest[customer, rank - 1]].proximity > proximity:
            closest[customer, rank] = closest[customer, rank - 1]
            rank -= 1
        closest[customer, rank] = other
        if found == last:
            worst = nodes[closest[customer, last]].proximity


@formula
def _proximity(terms: Record, first: Record, second: Record, way: tuple[float, float]) -> float:
    """The distance, plus the least wait or lateness, of serving `second` straight after `first`."""
    between = first.service + way[1]
    wait = max(second.early - first.late - between, 0.0)
    lateness = max(first.early + between - second.late, 0.0)
    return float(way[0] + terms.speed * (_WAIT_WEIGHT * wait + lateness))
