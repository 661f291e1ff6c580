"""Pickups and deliveries with hard windows, in the manner of Li and Lim's instances."""

from dataclasses import dataclass

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.generators.base import Generator, clustered, depot_distance
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

PLACES = {"uniform": 0.0, "mixed": 0.5, "clustered": 1.0}  # the share of customers in clusters
DAYS = {"short": (8, 14), "long": (25, 45)}  # the stops that a day has time for
_MEAN_LEG = 0.12


@dataclass(frozen=True, kw_only=True)
class Shipments(Generator):
    """Customers 1 and 2 are a shipment's origin and target, then 3 and 4, and so on."""

    max_demand: int = 40
    places: str | None = None  # like `day`, drawn for each instance by default
    day: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("places", PLACES), ("day", DAYS)):
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, choices)
        if self.num_customers % 2:
            raise InputError(f"a shipment has two customers, so {self.num_customers} will not do")

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        coords, amount = self._places_and_demands(rng, count)
        shares = list(PLACES.values()) if self.places is None else [PLACES[self.places]]
        coords = clustered(rng, coords, shares)
        day = rng.choice(list(DAYS.values()) if self.day is None else [DAYS[self.day]], count)
        stops = rng.uniform(day[:, :1], day[:, 1:])
        coords[:, 1:] = _paired(rng, coords, stops)

        origins, targets = np.arange(1, coords.shape[1], 2), np.arange(2, coords.shape[1], 2)
        columns = self._windows(rng, coords, stops)
        columns |= {name: np.zeros(amount.shape) for name in ("shipped", "origin", "target")}
        columns["shipped"][:, origins] = amount[:, origins]
        columns["shipped"][:, targets] = -amount[:, origins]
        columns["origin"][:, targets], columns["target"][:, origins] = origins, targets
        capacity = self.max_demand * np.ceil(stops[:, 0] * rng.uniform(0.2, 0.5, count))
        return self._batch(coords, columns, capacity=capacity)

    def _windows(self, rng: np.random.Generator, coords: Array, stops: Array) -> dict[str, Array]:
        """Around times at which a vehicle of its own could serve the shipment."""
        count, nodes, _ = coords.shape
        service = np.exp(rng.uniform(np.log(0.1), np.log(0.9), (count, 1))) / self.speed
        out, back = (depot_distance(coords)[:, first::2] / self.speed for first in (1, 2))
        between = service + np.linalg.norm(coords[:, 1::2] - coords[:, 2::2], axis=-1) / self.speed
        trip = out + between + service + back
        day = np.maximum(
            stops * (service + _MEAN_LEG / self.speed), 1.1 * trip.max(1, keepdims=True)
        )
        delays = np.sort(rng.random((2, *trip.shape)), axis=0) * (day - trip)
        centre = np.zeros((count, nodes))
        centre[:, 1::2], centre[:, 2::2] = out + delays[0], out + between + delays[1]

        width = day * np.exp(rng.uniform(np.log(0.04), np.log(0.4), (count, 1)))
        has_window = rng.random(centre.shape) < rng.choice([0.25, 0.5, 0.75, 1], (count, 1))
        has_window[:, DEPOT] = False
        return {
            "early": np.where(has_window, np.maximum(centre - width / 2, 0), 0),
            "late": np.where(has_window, np.minimum(centre + width / 2, day), day),
            "service": service.repeat(nodes, 1),
        }

    def _own_features(self) -> set[str]:
        return {"shipments"}


def _paired(rng: np.random.Generator, coords: Array, stops: Array) -> Array:
    """The customers in an order in which each two lie in a sector that one route could cover."""
    x, y = (coords[:, 1:] - coords[:, :1]).transpose(2, 0, 1)
    rank = np.arctan2(y, x).argsort(1).argsort(1)
    order = (rank + stops * rng.random(rank.shape)).argsort(1)
    return np.take_along_axis(coords[:, 1:], order[..., None], 1)
