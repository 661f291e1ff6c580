"""How lengths, times, loads and costs become the whole numbers that solvers need."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env import Instance, Rules
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.tolerances import load_limit

_STEPS = 1e6  # at least so many to a vehicle's capacity, and to a long leg's length and time
_MOST_TIME_STEPS = 1e10  # to the day, give or take a power of ten: solvers multiply them in int64
_GUARD = 1e-6  # of a step: 0.07 * 100 is 7.000000000000001, and must not be rounded up to 8


@dataclass(frozen=True)
class Units:
    """Steps to one unit of each. They are powers of ten, which keep decimal data exact."""

    length: float
    time: float
    load: float
    cost: float
    load_tolerance: float  # relative: what a demand may shrink by, and a capacity grow by

    @staticmethod
    def of(instance: Instance, rules: Rules, rate_steps: float) -> "Units":
        """Solvers take whole numbers as the cost of a step, so cost is counted as much finer than
        length as those rates need, until the largest is `rate_steps`."""
        long_way, long_time = long_leg(instance)
        starts = [*instance.early, *instance.release, *(kind.early for kind in instance.fleet)]
        day = max(starts) - instance.opening + instance.service.sum() + long_time
        length = _power_of_ten(_STEPS / long_way)
        time = _power_of_ten(min(_STEPS / long_time, _MOST_TIME_STEPS / day))

        windows = [instance.speed * rules.early_penalty, instance.speed * rules.late_penalty]
        per_time = np.array([*windows, *(kind.duration_cost for kind in instance.fleet)])
        rates = np.append([kind.distance_cost for kind in instance.fleet], per_time * length / time)
        finer = _power_of_ten(0.1001 / (rates.max() or 1))
        while rates.max() * finer < rate_steps and not _are_whole(rates * finer):
            finer *= 10

        load = _power_of_ten(_STEPS / min(kind.capacity for kind in instance.fleet))
        tolerance = 0.45 * (load_limit(instance.capacity) / instance.capacity - 1)
        return Units(length, time, load, length * finer, tolerance)

    def amounts(self, loads: ArrayLike) -> Array:
        return up(np.multiply(loads, self.load * (1 - self.load_tolerance)))

    def capacity(self, capacity: float) -> int:
        return int(down(capacity * self.load * (1 + self.load_tolerance)))


def long_leg(instance: Instance) -> tuple[float, float]:
    """`Instance.extent`, but never zero."""
    length, time = instance.extent
    return length or instance.scale, time or instance.scale / instance.speed


def up(values: ArrayLike) -> Array:
    return np.asarray(np.ceil(np.subtract(values, _GUARD)), np.int64)


def down(values: ArrayLike) -> Array:
    return np.asarray(np.floor(np.add(values, _GUARD)), np.int64)


def _power_of_ten(least: float) -> float:
    return float(10.0 ** math.ceil(math.log10(least)))


def _are_whole(values: Array) -> bool:
    return np.allclose(values, np.rint(values), rtol=1e-9, atol=0)
