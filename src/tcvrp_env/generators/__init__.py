"""Random instances. A generator's fields are keywords of `gym.make`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_CUSTOMERS, MAX_VEHICLES


@dataclass(frozen=True, kw_only=True)
class Generator(ABC):
    """Instances in the unit square. A field left as None follows from the number of customers."""

    num_customers: int = 50
    num_vehicles: int | None = None
    capacity: float | None = None
    speed: float = 1.0
    max_demand: int = 9

    def __post_init__(self) -> None:
        limits = {"num_customers": MAX_CUSTOMERS, "num_vehicles": MAX_VEHICLES, "max_demand": 10**9}
        for name, value in vars(self).items():
            if value is None and self.__dataclass_fields__[name].default is None:
                continue
            if name in limits:
                value = check_count(name, value, most=limits[name])
            elif name.endswith("_range"):
                value = _check_range(name, value)
            else:
                value = check_number(name, value, positive=True)
            object.__setattr__(self, name, value)

    @property
    def sizes(self) -> list[int]:
        return [self.num_customers]

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Batch: ...

    def _places_and_demands(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        coords = rng.random((count, self.num_customers + 1, 2))
        demand = rng.integers(1, self.max_demand + 1, coords.shape[:2]).astype(np.float64)
        demand[:, DEPOT] = 0
        return coords, demand

    def _batch(
        self, *columns: Array, closing: Any, capacity: Any = None, vehicles: Any = None
    ) -> Batch:
        """Set the depot's row of coords, demand, early, late and service, and add the fleet."""
        coords, demand, early, late, service = columns
        early[:, DEPOT], late[:, DEPOT], service[:, DEPOT] = 0, closing, 0
        return Batch.in_unit_square(
            coords, demand, early, late, service,
            capacity=self.capacity or capacity,
            vehicles=self.num_vehicles or (self.num_customers if vehicles is None else vehicles),
            speed=self.speed,
        )  # fmt: skip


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
        columns = (coords, demand, np.zeros(demand.shape), late, np.zeros(demand.shape))
        closing = self.horizon or self.deadline_range[1]
        return self._batch(*columns, closing=closing, capacity=40, vehicles=5)


@dataclass(frozen=True, kw_only=True)
class HardWindows(Generator):
    """RouteFinder's instances (Berto et al.): narrow windows that can each be met."""

    horizon: float = 4.6
    service_range: tuple[float, float] = (0.15, 0.18)
    width_range: tuple[float, float] = (0.18, 0.20)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        coords, demand = self._places_and_demands(rng, count)
        service = rng.uniform(*self.service_range, demand.shape)
        width = rng.uniform(*self.width_range, demand.shape)
        reach = _depot_distance(coords) / self.speed
        leeway = np.maximum(self.horizon - service - width - 2 * reach, 0)
        early = reach + rng.random(demand.shape) * leeway
        capacity = 30 + (self.num_customers // 5 if self.num_customers > 20 else 0)
        columns = (coords, demand, early, early + width, service)
        return self._batch(*columns, closing=self.horizon, capacity=capacity)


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
        columns = (coords, demand, early, early + length, np.zeros(demand.shape))
        return self._batch(*columns, closing=np.inf, capacity=self._by_size(30, 40, 50))

    def _by_size(self, *at_20_50_100: int) -> int:
        return round(float(np.interp(self.num_customers, (20, 50, 100), at_20_50_100)))


@dataclass(frozen=True, kw_only=True)
class Broad(Generator):
    """Instances that differ in kind: clusters, route lengths, windows and fleets."""

    max_demand: int = 40

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        def each(low: float, high: float) -> Array:
            """One log-uniform number for each instance, (count, 1)."""
            return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))

        def sometimes(share: float) -> Array:
            return rng.random((count, 1)) < share

        coords, demand = self._places_and_demands(rng, count)
        coords, shape = _clustered(rng, coords), demand.shape
        demand = np.ceil(demand * np.where(sometimes(0.5), 1, rng.uniform(0.2, 1, shape)))
        reach = _depot_distance(coords) / self.speed
        service = each(0.01, 1.2) / self.speed
        service = service * np.where(sometimes(0.5), 1, rng.uniform(0.4, 1.6, shape))
        per_stop = service.mean(axis=1, keepdims=True) + 0.15 / self.speed
        shortest_day = 1.1 * (2 * reach + service).max(axis=1, keepdims=True)
        horizon = np.maximum(each(5, 60) * per_stop, shortest_day)

        width = each(0.025, 0.6) * horizon
        width = width * np.where(sometimes(0.5), 1, rng.uniform(0.3, 1.7, shape))
        centre = reach + rng.random(shape) * (horizon - service - 2 * reach)
        share = np.where(sometimes(0.4), 1, rng.uniform(0.2, 1, (count, 1))) * sometimes(0.95)
        has_window = rng.random(shape) < share
        early = np.where(has_window, np.maximum(centre - width / 2, 0), 0)
        late = np.where(has_window, np.minimum(centre + width / 2, horizon), horizon)

        mean_demand = demand[:, 1:].mean(axis=1, keepdims=True)
        capacity = np.maximum(np.ceil(each(5, 70) * mean_demand), demand.max(axis=1, keepdims=True))
        loads = self.num_customers * mean_demand / (self.capacity or capacity)
        days = self.num_customers * per_stop / horizon
        tight_fleet = np.ceil(np.maximum(loads, days) * each(1.5, 3) + 2)
        vehicles = np.minimum(np.where(sometimes(0.3), tight_fleet, np.inf), self.num_customers)
        return self._batch(
            coords, demand, early, late, service,
            closing=horizon[:, 0],
            capacity=capacity[:, 0],
            vehicles=vehicles[:, 0],
        )  # fmt: skip


GENERATORS: dict[str, type[Generator]] = {
    "deadlines": Deadlines,
    "hard-windows": HardWindows,
    "soft-windows": SoftWindows,
    "broad": Broad,
}


def _depot_distance(coords: Array) -> Array:
    distance: Array = np.linalg.norm(coords - coords[:, :1], axis=-1)
    return distance


def _clustered(rng: np.random.Generator, uniform: Array) -> Array:
    """Move none, half or all of each instance's customers into clusters, and some depots inward."""
    count, nodes, _ = uniform.shape
    clusters = rng.integers(2, max(nodes // 6, 3) + 1, (count, 1))
    centres = rng.uniform(0.08, 0.92, (count, int(clusters.max()), 2))
    centre = centres[np.arange(count)[:, None], rng.integers(0, clusters, (count, nodes))]
    radius = rng.uniform(0.015, 0.08, (count, 1, 1))
    gathered = np.clip(centre + radius * rng.standard_normal(uniform.shape), 0, 1)
    in_cluster = rng.random((count, nodes, 1)) < rng.choice([0, 0.5, 1], (count, 1, 1))
    coords = np.where(in_cluster, gathered, uniform)
    coords[:, DEPOT] = 0.5 + (uniform[:, DEPOT] - 0.5) * rng.choice([0.2, 1], (count, 1))
    return coords


def _check_range(name: str, value: Any) -> tuple[float, float]:
    if np.shape(value) != (2,):
        raise InputError(f"{name} must be a pair (low, high), not {value!r}")
    low, high = (check_number(name, bound) for bound in value)
    if high < low:
        raise InputError(f"{name} must be a pair (low, high), not {value!r}")
    return low, high
