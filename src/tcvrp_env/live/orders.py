"""The days of `LiveVRPTW-v0`, after Bono's dynamic and stochastic CVRPTW."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.generators.base import depot_distance
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_CUSTOMERS, VEHICLE_FIELDS
from tcvrp_env.step.observation import Layout

SIDE, DAY = 100.0, 480.0
_AMOUNTS, _SERVICE, _WIDTH = (5, 40), (10.0, 30.0), (30.0, 90.0)

type Span = float | tuple[float, float]  # a value, or the range that each day draws one from


def check_span(name: str, value: Any, most: float) -> tuple[float, float]:
    ends = value if np.shape(value) == (2,) else (value, value)
    low, high = (check_number(name, end) for end in ends)
    if not low <= high <= most:
        raise InputError(f"{name} must be from 0 to {most:g}, or a pair (low, high), not {value!r}")
    return low, high


@dataclass(frozen=True, kw_only=True)
class LiveOrders:
    """A `Source`. An order's `release` is when it appears."""

    num_customers: int = 50
    num_vehicles: int | None = None  # by default one for every four customers
    capacity: float = 200.0
    dynamism: Span = 0.5  # the share of the orders that appear during the day
    shipments: float = False  # true, false, or the share of the days that have them

    def __post_init__(self) -> None:
        check_count("num_customers", self.num_customers, most=MAX_CUSTOMERS)
        check_number("capacity", self.capacity, positive=True)
        check_span("dynamism", self.dynamism, 1)
        if self.num_vehicles is not None:
            check_count("num_vehicles", self.num_vehicles)
        if not isinstance(self.shipments, bool) and check_number("shipments", self.shipments) > 1:
            raise InputError(f"shipments must be true, false or a share, not {self.shipments!r}")
        if self.shipments and self.num_customers % 2:
            raise InputError(f"a shipment has two customers, so {self.num_customers} will not do")

    @property
    def sizes(self) -> list[int]:
        return [int(self.num_customers)]

    @property
    def features(self) -> frozenset[str]:
        return frozenset(["pickups", "release", *["shipments"] * bool(self.shipments)])

    @property
    def layout(self) -> Layout:
        return Layout.of(self.features)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        [customers] = self.sizes
        coords = SIDE * rng.random((count, customers + 1, 2))
        columns = self._orders(rng, coords, 1)
        if self.shipments:
            is_shipped = rng.random((count, 1)) < self.shipments
            for name, values in self._orders(rng, coords, 2).items():
                columns[name] = np.where(is_shipped, values, columns[name])
        vehicle = {name: getattr(Vehicle, name) for name in VEHICLE_FIELDS}
        vehicle |= {"capacity": self.capacity, "count": self.num_vehicles or -(-customers // 4)}
        return Batch.in_square(coords, columns, vehicle, 1.0, self.features, SIDE)

    def _orders(self, rng: np.random.Generator, coords: Array, stops: int) -> dict[str, Array]:
        """Orders of one stop, or of two: customers 1 and 2 are a shipment, then 3 and 4."""
        shape = (len(coords), (coords.shape[1] - 1) // stops, stops)  # days, orders, stops
        service = rng.uniform(*_SERVICE, shape)
        onward = depot_distance(coords)[:, 1:].reshape(shape)  # from each stop to the next, or home
        if stops == 2:
            onward[..., 0] = np.linalg.norm(coords[:, 1::2] - coords[:, 2::2], axis=-1)
        last_opening = DAY - (service + onward)[..., ::-1].cumsum(-1)[..., ::-1]

        has_window = (_ranks(rng, shape[:2]) < shape[1] // 2)[..., None]
        appears = self._appearances(rng, shape[:2])[..., None]
        appears = np.where(has_window, np.minimum(appears, last_opening[..., :1]), appears)
        early = appears + (last_opening - appears) * rng.random(shape)
        if stops == 2:
            first = (early + service + onward)[..., 0]
            early[..., 1] = first + (last_opening[..., 1] - first) * rng.random(shape[:2])

        amount = rng.integers(_AMOUNTS[0], _AMOUNTS[1] + 1, (*shape[:2], 1)).astype(float)
        rows, is_shipment = 1 + np.arange(shape[1] * stops).reshape(shape[1:]), stops == 2
        columns = {
            "service": service,
            "early": np.where(has_window, early, 0.0),
            "late": np.where(has_window, early + rng.uniform(*_WIDTH, shape), np.inf),
            "release": appears,
            "pickup": amount * (not is_shipment),
            "shipped": amount * ([1, -1] if is_shipment else 0),
            "origin": (rows - 1) * ([0, 1] if is_shipment else 0),
            "target": (rows + 1) * ([1, 0] if is_shipment else 0),
        }
        table = np.zeros((len(columns), *coords.shape[:2]))
        for row, values in zip(table, columns.values(), strict=True):
            row[:, 1:] = np.broadcast_to(values, shape).reshape(len(coords), -1)
        found = dict(zip(columns, table, strict=True))
        found["late"][:, DEPOT] = DAY
        return found

    def _appearances(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        """Of those that come later, half do in the day's first third and half in its second."""
        dynamism = rng.uniform(*check_span("dynamism", self.dynamism, 1), (shape[0], 1))
        rank = _ranks(rng, shape)
        third = (rank + rng.integers(2, size=(shape[0], 1))) % 2
        return np.where(
            rank < np.rint(dynamism * shape[1]), (third + rng.random(shape)) * DAY / 3, 0
        )


def _ranks(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    return rng.random(shape).argsort(1)
