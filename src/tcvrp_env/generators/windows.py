"""The instances of the three classic ids: deadlines, hard windows and soft ones."""

from dataclasses import dataclass

import numpy as np

from tcvrp_env.generators.base import Generator, depot_distance
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT


@dataclass(frozen=True, kw_only=True)
class Deadlines(Generator):
    """Deineko and Kehrt's instances: a small fleet, and a deadline for each customer."""

    speed: float = 0.014
    max_demand: int = 10
    deadline_range: tuple[float, float] = (50.0, 10_000.0)
    horizon: float | None = None  # the depot's closing; by default the range's end

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        coords, demand = self._places_and_demands(rng, count)
        late = rng.uniform(*self.deadline_range, demand.shape)
        late[:, DEPOT] = self.horizon or self.deadline_range[1]
        return self._batch(coords, {"demand": demand, "late": late}, capacity=40, count=5)


@dataclass(frozen=True, kw_only=True)
class HardWindows(Generator):
    """RouteFinder's instances (Berto et al.): narrow windows that can each be met."""

    horizon: float = 4.6
    service_range: tuple[float, float] = (0.15, 0.18)
    width_range: tuple[float, float] = (0.18, 0.20)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        coords, demand = self._places_and_demands(rng, count)
        columns = {"demand": demand, **self._windows(rng, coords)}
        return self._batch(coords, columns, capacity=self._usual_capacity())

    def _windows(self, rng: np.random.Generator, coords: Array) -> dict[str, Array]:
        service = rng.uniform(*self.service_range, coords.shape[:2])
        width = rng.uniform(*self.width_range, service.shape)
        return self._placed_windows(coords, service, width, rng.random(service.shape))

    def _placed_windows(
        self, coords: Array, service: Array, width: Array, place: Array
    ) -> dict[str, Array]:
        """`place` is 0 for the earliest window that can be met, and 1 for the latest."""
        reach = depot_distance(coords) / self.speed
        leeway = np.maximum(self.horizon - service - width - 2 * reach, 0)
        early = reach + place * leeway
        late = early + width
        late[:, DEPOT] = self.horizon
        return {"early": early, "late": late, "service": service}

    def _usual_capacity(self) -> int:
        return 30 + (self.num_customers // 5 if self.num_customers > 20 else 0)


@dataclass(frozen=True, kw_only=True)
class SoftWindows(Generator):
    """Zvada's instances: whole-numbered windows, and a depot that never closes."""

    horizon: float | None = None
    longest_window: float | None = None

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        coords, demand = self._places_and_demands(rng, count)
        horizon = max(int(self.horizon or self._by_size(10, 20, 40)), 1)
        longest = int(np.clip(self.longest_window or self._by_size(3, 6, 9), 1, horizon))
        length = rng.integers(1, longest + 1, demand.shape)
        early = rng.integers(0, horizon - length + 1).astype(np.float64)
        columns = {"demand": demand, "early": early, "late": early + length}
        columns["late"][:, DEPOT] = np.inf
        return self._batch(coords, columns, capacity=self._by_size(30, 40, 50))

    def _by_size(self, *at_20_50_100: int) -> int:
        return round(float(np.interp(self.num_customers, (20, 50, 100), at_20_50_100)))
