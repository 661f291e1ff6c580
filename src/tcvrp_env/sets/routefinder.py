"""RouteFinder's 32 test sets (Berto et al., AI4CO), drawn again from their seed.

The costs are those that its authors published for PyVRP: see data/README.md.
"""

import numpy as np

from tcvrp_env.generators.variants import (
    BACKHAUL_SHARE,
    LONGEST_ROUTE,
    VARIANTS,
    Variants,
    shortest_limit,
)
from tcvrp_env.problem.batch import OPEN, Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets.known import DATA, KnownSet

SETS = {f"{variant}{size}": (variant, size) for variant in VARIANTS for size in (50, 100)}
RULES = {variant: Rules(pickups_last="b" in letters) for variant, letters in VARIANTS.items()}
_SEED, _INSTANCES = 1234, 1000


def load(name: str, count: int | None) -> KnownSet:
    variant, size = SETS[name]
    with np.load(DATA / "routefinder.npz") as thousandths:
        costs = thousandths[name][:count] / 1000
    batch = _Published(variant=variant, num_customers=size).redraw()
    return KnownSet(name, [batch.instance(row) for row in range(len(costs))], costs, RULES[variant])


class _Published(Variants):
    def redraw(self) -> Batch:
        """The same distribution as `draw`, but with random numbers in the published order."""
        letters, rng = VARIANTS[str(self.variant)], np.random.RandomState(_SEED)
        customers = (_INSTANCES, self.num_customers)
        coords = rng.random((_INSTANCES, self.num_customers + 1, 2))
        demand, pickup = rng.randint(1, self.max_demand + 1, customers), np.zeros(customers)
        if "b" in letters:
            is_pickup = rng.random(customers) < BACKHAUL_SHARE
            pickup[is_pickup] = rng.randint(1, self.max_demand + 1, is_pickup.sum())
            demand[is_pickup] = 0
        columns = {"demand": _with_depot(demand), "pickup": _with_depot(pickup)}
        if "tw" in letters:
            ranges = (self.service_range, self.width_range, (0.0, 1.0))
            draws = [_with_depot(rng.uniform(*bounds, customers)) for bounds in ranges]
            columns |= self._placed_windows(coords, *draws)
        limit = np.full(_INSTANCES, np.inf)
        if "l" in letters:
            shortest = shortest_limit(coords)
            limit = rng.uniform(shortest, np.maximum(shortest + 1e-6, LONGEST_ROUTE))
        return self._batch(
            _single_precision(coords),
            {name: _single_precision(values) for name, values in columns.items()},
            capacity=self._usual_capacity(),
            end=OPEN if "o" in letters else DEPOT,
            max_distance=_single_precision(limit),
        )


def _with_depot(values: Array) -> Array:
    return np.pad(values, ((0, 0), (1, 0)))


def _single_precision(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)
