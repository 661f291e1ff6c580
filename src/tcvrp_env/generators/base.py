"""What the built-in generators share. A generator's fields are keywords of `gym.make`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_count, check_flag, check_number
from tcvrp_env.problem.batch import OPEN, Batch
from tcvrp_env.problem.fleet import MAX_VEHICLES, Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_CUSTOMERS, VEHICLE_FIELDS
from tcvrp_env.step.observation import Layout

_COUNTS = {"num_customers": MAX_CUSTOMERS, "num_vehicles": MAX_VEHICLES, "max_demand": 10**9}


@dataclass(frozen=True, kw_only=True)
class Generator(ABC):
    """Instances in the unit square. A field left as None is the generator's to choose."""

    num_customers: int = 50
    num_vehicles: int | None = None
    capacity: float | None = None
    speed: float = 1.0
    max_demand: int = 9
    open_routes: bool | None = None
    max_distance: float | None = None
    max_duration: float | None = None
    fixed_cost: float | None = None
    distance_cost: float | None = None
    duration_cost: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            field = self.__dataclass_fields__[name]
            is_checked_elsewhere = name in VEHICLE_FIELDS or field.type == str | None
            if is_checked_elsewhere or (value is None and field.default is None):
                continue
            if name in _COUNTS:
                value = check_count(name, value, most=_COUNTS[name])
            elif name.endswith("_range"):
                value = _check_range(name, value)
            elif name == "open_routes":
                value = check_flag(name, value)
            else:
                value = check_number(name, value, positive=True)
            object.__setattr__(self, name, value)
        Vehicle(1.0, **self._given_vehicle_fields())  # checks them

    @property
    def sizes(self) -> list[int]:
        return [self.num_customers]

    @cached_property
    def features(self) -> frozenset[str]:
        """All that its instances may use."""
        given = self._given_vehicle_fields()
        vehicle = Vehicle(1.0, end=None if self.open_routes else DEPOT, **given)
        return frozenset(vehicle.features | self._own_features())

    @property
    def layout(self) -> Layout:
        return Layout.of(self.features)

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Batch: ...

    def _own_features(self) -> set[str]:
        return set()

    def _places_and_demands(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        coords = rng.random((count, self.num_customers + 1, 2))
        demand = rng.integers(1, self.max_demand + 1, coords.shape[:2]).astype(np.float64)
        demand[:, DEPOT] = 0
        return coords, demand

    def _batch(self, coords: Array, columns: dict[str, Array], **chosen: Any) -> Batch:
        """`chosen` are the vehicle's fields as the generator would have them. The user's win."""
        for name in columns.keys() & {"early", "service"}:
            columns[name][:, DEPOT] = 0
        defaults = {name: getattr(Vehicle, name) for name in VEHICLE_FIELDS}
        vehicle = defaults | {"count": self.num_customers} | chosen | self._given_vehicle_fields()
        vehicle["capacity"] = self.capacity or vehicle["capacity"]
        vehicle["count"] = self.num_vehicles or vehicle["count"]
        if self.open_routes is not None:
            vehicle["end"] = OPEN if self.open_routes else DEPOT
        return Batch.in_square(coords, columns, vehicle, self.speed, self.features)

    def _given_vehicle_fields(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in VEHICLE_FIELDS}
        return {name: value for name, value in fields.items() if value is not None}


def depot_distance(coords: Array) -> Array:
    distance: Array = np.linalg.norm(coords - coords[:, :1], axis=-1)
    return distance


def clustered(
    rng: np.random.Generator, uniform: Array, shares: Sequence[float] = (0, 0.5, 1)
) -> Array:
    """Move one of these shares of each instance's customers into clusters, and some depots in."""
    count, nodes, _ = uniform.shape
    clusters = rng.integers(2, max(nodes // 6, 3) + 1, (count, 1))
    centres = rng.uniform(0.08, 0.92, (count, int(clusters.max()), 2))
    centre = centres[np.arange(count)[:, None], rng.integers(0, clusters, (count, nodes))]
    radius = rng.uniform(0.015, 0.08, (count, 1, 1))
    gathered = np.clip(centre + radius * rng.standard_normal(uniform.shape), 0, 1)
    in_cluster = rng.random((count, nodes, 1)) < rng.choice(shares, (count, 1, 1))
    coords = np.where(in_cluster, gathered, uniform)
    coords[:, DEPOT] = 0.5 + (uniform[:, DEPOT] - 0.5) * rng.choice([0.2, 1], (count, 1))
    return coords


def _check_range(name: str, value: Any) -> tuple[float, float]:
    if np.shape(value) == (2,):
        low, high = (check_number(name, bound) for bound in value)
        if low <= high:
            return low, high
    raise InputError(f"{name} must be a pair (low, high), not {value!r}")
