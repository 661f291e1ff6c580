"""Instances of one size, stacked into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError
from tcvrp_env.problem.geometry import ROUNDINGS, Array
from tcvrp_env.problem.instance import Instance, listed_instances

HEADER = np.dtype(
    [
        *((name, np.float64) for name in ("capacity", "vehicles", "speed", "scale")),
        ("rounding", np.int8),
        ("geographic", np.bool_),
        ("has_matrix", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True)
class Batch:
    """Generators fill these arrays directly, because making each `Instance` would be slow."""

    coords: Array  # (instances, nodes, 2)
    positions: Array  # (instances, nodes, 2), as Instance.positions
    demand: Array  # (instances, nodes), like the next three
    early: Array
    late: Array
    service: Array
    headers: Array  # (instances,) of HEADER
    originals: Sequence[Instance] = ()  # empty for generated instances

    @staticmethod
    def of(instances: Sequence[Instance]) -> "Batch":
        instances = listed_instances(instances)
        sizes = sorted({instance.num_customers for instance in instances})
        if len(sizes) != 1:
            raise InputError(f"the instances must be of one size, but have {sizes} customers")
        headers = [
            (each.capacity, each.vehicles, each.speed, each.scale, ROUNDINGS.index(each.rounding),
             each.geographic, each.has_matrix)
            for each in instances
        ]  # fmt: skip
        coords = [each.positions if each.coords is None else each.coords for each in instances]
        columns = {
            name: np.stack([getattr(each, name) for each in instances])
            for name in ("positions", "demand", "early", "late", "service")
        }
        return Batch(
            np.stack(coords), **columns, headers=np.array(headers, HEADER), originals=instances
        )

    @staticmethod
    def in_unit_square(
        coords: Array,
        demand: Array,
        early: Array,
        late: Array,
        service: Array,
        *,
        capacity: ArrayLike,
        vehicles: ArrayLike,
        speed: float,
    ) -> "Batch":
        """Wrap generated float64 arrays, unchecked."""
        headers = np.zeros(len(coords), HEADER)
        headers["capacity"], headers["vehicles"] = capacity, vehicles
        headers["speed"], headers["scale"] = speed, 1.0
        return Batch(coords, coords, demand, early, late, service, headers)

    @property
    def num_customers(self) -> int:
        return int(self.demand.shape[1]) - 1

    def __len__(self) -> int:
        return len(self.headers)

    def instance(self, index: int) -> Instance:
        if self.originals:
            return self.originals[index]
        columns = (self.coords, self.demand, self.early, self.late, self.service)
        fleet = {name: self.headers[name][index] for name in ("capacity", "vehicles", "speed")}
        return Instance(*(column[index] for column in columns), **fleet)

    def instances(self) -> list[Instance]:
        return [self.instance(index) for index in range(len(self))]
