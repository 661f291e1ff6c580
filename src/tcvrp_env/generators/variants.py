"""RouteFinder's 16 variants (Berto et al.): the subsets of four features on its CVRP."""

import itertools
from dataclasses import dataclass

import numpy as np

from tcvrp_env.errors import check_choice
from tcvrp_env.generators.base import depot_distance
from tcvrp_env.generators.windows import HardWindows
from tcvrp_env.problem.batch import OPEN, Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

_FEATURES = {"o": {"open_routes"}, "b": {"pickups"}, "l": {"max_distance"}, "tw": set()}
BACKHAUL_SHARE, LONGEST_ROUTE = 0.2, 2.8


def _name(letters: tuple[str, ...]) -> str:
    return f"{'o' * ('o' in letters)}vrp{''.join(letters).lstrip('o')}" if letters else "cvrp"


VARIANTS = {
    _name(letters): letters
    for size in range(len(_FEATURES) + 1)
    for letters in itertools.combinations(_FEATURES, size)
}


@dataclass(frozen=True, kw_only=True)
class Variants(HardWindows):
    """O: open routes. B: backhauls. L: a limit on a route's length. TW: `HardWindows`' windows."""

    variant: str | None = None  # by default each instance draws its own

    def __post_init__(self) -> None:
        if self.variant is not None:
            check_choice("variant", self.variant, VARIANTS)
        super().__post_init__()

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        has = {letter: rng.random((count, 1)) < 0.5 for letter in _FEATURES}
        if self.variant is not None:
            has = {letter: np.full((count, 1), letter in VARIANTS[self.variant]) for letter in has}
        coords, amount = self._places_and_demands(rng, count)
        is_pickup = has["b"] & (rng.random(amount.shape) < BACKHAUL_SHARE)
        columns = {"demand": amount * ~is_pickup, "pickup": amount * is_pickup}
        for name, values in self._windows(rng, coords).items():
            columns[name] = np.where(has["tw"], values, np.inf if name == "late" else 0)
        shortest = shortest_limit(coords)
        limit = rng.uniform(shortest, np.maximum(shortest, LONGEST_ROUTE))
        return self._batch(
            coords,
            columns,
            capacity=self._usual_capacity(),
            end=np.where(has["o"][:, 0], OPEN, DEPOT),
            max_distance=np.where(has["l"][:, 0], limit, np.inf),
        )

    def _own_features(self) -> set[str]:
        letters = _FEATURES if self.variant is None else VARIANTS[self.variant]
        return set[str]().union(*(_FEATURES[letter] for letter in letters))


def shortest_limit(coords: Array) -> Array:
    """(instances,) the least limit on a route's length with which everyone can be reached."""
    limit: Array = 2 * depot_distance(coords).max(1) + 1e-6
    return limit
