"""Instances of many kinds, for models that are to carry over to users' own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tcvrp_env.generators.base import Generator, clustered, depot_distance
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT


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
        (coords, side, commute), shape = self._placed(rng, coords), demand.shape
        demand = np.ceil(demand * np.where(sometimes(0.5), 1, rng.uniform(0.2, 1, shape)))
        reach = depot_distance(coords) / self.speed
        service = each(0.01, 1.2) * side / self.speed
        service = service * np.where(sometimes(0.5), 1, rng.uniform(0.4, 1.6, shape))
        per_stop = service.mean(axis=1, keepdims=True) + 0.15 * side / self.speed
        shortest_day = 1.1 * (2 * reach + service).max(axis=1, keepdims=True)
        horizon = np.maximum(each(5, 60) * per_stop + commute, shortest_day)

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
        days = self.num_customers * per_stop / (horizon - commute)
        tight_fleet = np.ceil(np.maximum(loads, days) * each(1.5, 3) + 2)
        vehicles = np.minimum(np.where(sometimes(0.3), tight_fleet, np.inf), self.num_customers)
        late[:, DEPOT] = horizon[:, 0]
        columns = {"demand": demand, "early": early, "late": late, "service": service}
        return self._batch(coords, columns, capacity=capacity[:, 0], count=vehicles[:, 0])

    def _placed(self, rng: np.random.Generator, uniform: Array) -> tuple[Array, Any, Any]:
        """Coordinates, the side of the customers' square, and the time there and back."""
        return clustered(rng, uniform), 1.0, 0.0


@dataclass(frozen=True, kw_only=True)
class Districts(Broad):
    """The same in one district of a large instance: the depot is far from the customers."""

    def _placed(self, rng: np.random.Generator, uniform: Array) -> tuple[Array, Any, Any]:
        side = rng.uniform(0.15, 0.7, (len(uniform), 1))
        corner = rng.random((len(uniform), 2)) * (1 - side)
        coords = corner[:, None] + side[:, None] * clustered(rng, uniform)
        coords[:, DEPOT] = np.where(corner + side / 2 < 0.5, 1, 0) * 0.8 + 0.2 * uniform[:, DEPOT]
        nearest = depot_distance(coords)[:, 1:].min(1, keepdims=True)
        return coords, side, 2 * nearest / self.speed
