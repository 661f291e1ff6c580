"""How close an order is to others that could share its route. It is what makes waiting pay."""

import numpy as np

from tcvrp_env.jit import formula, kernel
from tcvrp_env.problem.geometry import Array
from tcvrp_env.records import Record

RANKS = (1, 2, 4, 8, 16, 32)
_WAIT_WEIGHT = 0.1


def proximities(orders: Array, others: Array, there: Array, back: Array, departure: float) -> Array:
    """(orders, others) travel time plus some of the wait, in the better direction.

    It is infinite for two that cannot share a route that leaves at `departure` or later. `there`
    and `back` are (orders, others) travel times.
    """
    found = np.empty(there.shape)
    there, back = np.ascontiguousarray(there), np.ascontiguousarray(back)
    _fill_proximities(orders, others, there, back, departure, found)
    return found


def closeness(pairs: Array, farthest: Array, samples: int = 1) -> Array:
    """(orders, RANKS) the mean of each order's k least `pairs`, none counting above `farthest`.

    Where the others are several `samples` of a future, k counts for each.
    """
    ranks = samples * np.array(RANKS)
    nearest = np.full((len(pairs), ranks[-1]), np.inf)
    nearest[:, : pairs.shape[1]] = np.sort(pairs, axis=1)[:, : ranks[-1]]
    means: Array = np.minimum(nearest, farthest[:, None]).cumsum(axis=1)[:, ranks - 1] / ranks
    return means


@kernel
def _fill_proximities(
    orders: Array, others: Array, there: Array, back: Array, departure: float, found: Array
) -> None:
    for row, one in enumerate(orders):
        for column, other in enumerate(others):
            leaves = max(departure, other.release)
            found[row, column] = np.inf
            if one.number != other.number and leaves <= min(one.latest, other.latest):
                found[row, column] = min(
                    _proximity(one, other, there[row, column], leaves),
                    _proximity(other, one, back[row, column], leaves),
                )


@formula
def _proximity(first: Record, second: Record, leg: float, departure: float) -> float:
    between = first.service + leg
    if max(first.early, departure + first.out) + between > second.latest + second.out:
        return np.inf
    return float(leg + _WAIT_WEIGHT * max(second.early - first.late - between, 0.0))
