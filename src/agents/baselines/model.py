"""An instance in the whole numbers that solvers need."""

import math
from dataclasses import dataclass

import numpy as np

from tcvrp_env import Instance, Rules
from tcvrp_env.errors import check_count
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_MATRIX_CUSTOMERS
from tcvrp_env.step.formulas import fits
from tcvrp_env.step.tables import DEMAND, EARLY, LATE, LATEST, PRICE, SERVICE, Tables

_STEPS = 1e6  # at least so many to a vehicle's capacity, and to the time it takes to cross the map
_GUARD = 1e-6  # of a step: 0.07 * 100 is 7.000000000000001, and must not be rounded up to 8
_COUNT_FIRST = 10  # times the dearest unserved price, so that serving one more beats any saving


@dataclass(frozen=True)
class Model:
    """Times and loads are rounded to the safe side, so its plans are legal for the instance.

    Arrays are int64 by node, the depot first. Times count from the depot's opening.
    """

    rules: Rules
    vehicles: int
    capacity: int
    distances: Array  # (nodes, nodes)
    durations: Array  # (nodes, nodes)
    demand: Array
    early: Array
    late: Array
    service: Array
    prize: Array  # what leaving a customer out costs
    possible: Array  # bool: false for the depot, and for whom no route can serve
    direct: Array  # bool: a trip for this customer alone is legal
    horizon: int  # no plan lasts longer
    speed: float  # steps of cost for the distance driven in one step of time

    @staticmethod
    def of(instance: Instance, rules: Rules, cost_steps: float) -> "Model":
        """`cost_steps` is the least number of steps of cost to the instance's scale."""
        size = instance.num_customers
        check_count("the number of customers for a solver", size, most=MAX_MATRIX_CUSTOMERS)
        tables = Tables.of([instance], rules)
        terms, nodes = tables.terms.view(np.recarray)[0], tables.nodes[0]
        distances, durations = instance.matrices()
        per_cost = _power_of_ten(cost_steps / instance.scale)
        per_time = _power_of_ten(_STEPS * instance.speed / instance.scale)
        per_load = _power_of_ten(_STEPS / instance.capacity)

        travel, service = _up(durations * per_time), _up(nodes[SERVICE] * per_time)
        early = _up(np.maximum(nodes[EARLY], 0) * per_time)
        horizon = int(early.max() + (travel.max(axis=1) + travel[DEPOT] + service).sum())
        late = _down(np.minimum(nodes[LATE] * per_time, horizon))

        fitting = fits(terms, nodes[DEMAND]) & (np.arange(size + 1) != DEPOT)
        direct = fitting & (durations[DEPOT] <= nodes[LATEST])
        # Under a matrix or a rounding, the way through another customer may be the quicker one.
        has_shortcuts = instance.has_matrix or instance.rounding != "exact"
        possible = direct | (fitting & has_shortcuts & (late >= 0))
        prize = terms.unused_rate * nodes[DEMAND]
        if rules.serve_all:
            prize = prize + nodes[PRICE] + _COUNT_FIRST * nodes[PRICE].max()
        return Model(
            rules=rules,
            vehicles=min(instance.vehicles, size),
            capacity=int(_down(np.array(instance.capacity * per_load))),
            distances=np.rint(distances * per_cost).astype(np.int64),
            durations=travel,
            demand=_up(np.where(fitting, nodes[DEMAND], 0) * per_load),
            early=np.minimum(early, np.maximum(late, 0)),  # a window may lie between two steps
            late=late,
            service=service,
            prize=np.rint(np.where(possible, prize, 0) * per_cost).astype(np.int64),
            possible=possible,
            direct=direct,
            horizon=horizon,
            speed=instance.speed * per_cost / per_time,
        )


def _power_of_ten(least: float) -> float:
    """Scaling by one keeps decimal data exact."""
    return float(10.0 ** math.ceil(math.log10(least)))


def _up(values: Array) -> Array:
    return np.asarray(np.ceil(values - _GUARD), np.int64)


def _down(values: Array) -> Array:
    return np.asarray(np.floor(values + _GUARD), np.int64)
