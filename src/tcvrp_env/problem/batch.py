"""Instances of one size, stacked into arrays, with the fields of their nodes and vehicles."""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.jit import Elementwise
from tcvrp_env.problem.columns import COLUMNS
from tcvrp_env.problem.geometry import ROUNDINGS, Array
from tcvrp_env.problem.instance import VEHICLE_FIELDS, Instance, listed_instances


class Node(NamedTuple):
    """What serving a node involves. Times count from the instance's opening."""

    demand: Elementwise
    early: Elementwise
    late: Elementwise
    service: Elementwise
    pickup: Elementwise
    release: Elementwise
    shipped: Elementwise  # a shipment's amount: positive where it is picked up, else negative


# The rows of `Batch.nodes`, by name. `origin` and `target` are the other end of a shipment, or 0.
_ROWS = ("x", "y", *Node._fields, "prize", "origin", "target")
ROW: Any = namedtuple("Rows", _ROWS)(*range(len(_ROWS)))
DEFAULTS = np.array([COLUMNS.get(name, 0.0) for name in _ROWS])[:, None]
_PLAIN_ROWS = ROW.pickup  # the later ones keep their defaults unless there are features

OPEN = -1  # as a route's end
VEHICLE = np.dtype(
    [
        *((name, np.int64) for name in ("start", "end")),
        *((name, np.float64) for name in ("capacity", "count", "early", "late", *VEHICLE_FIELDS)),
        ("loading", np.float64),  # time at the start
        ("vehicles_after", np.float64),  # in the later kinds
        ("capacity_after", np.float64),  # of all their vehicles
    ],
    align=True,
)
HEADER = np.dtype(
    [
        *((name, np.float64) for name in ("speed", "scale", "opening")),
        *((name, np.float64) for name in ("long_leg", "length_cap", "time_cap")),  # see Instance
        *((name, np.int64) for name in ("depots", "kinds")),
        ("rounding", np.int8),
        *((name, np.bool_) for name in ("geographic", "has_matrix", "pickups_last")),
    ],
    align=True,
)


@dataclass(frozen=True)
class Batch:
    """Generators fill these arrays directly, because making each `Instance` would be slow."""

    nodes: Array  # (instances, ROW, nodes); without the rows that generated instances do not use
    positions: Array  # (instances, nodes, 2), as Instance.positions
    fleets: Array  # (instances, kinds) of VEHICLE, padded with zeros
    headers: Array  # (instances,) of HEADER
    features: frozenset[str] = frozenset()  # all that any of them may use
    originals: Sequence[Instance] = ()  # empty for generated instances

    @staticmethod
    def of(instances: Sequence[Instance]) -> "Batch":
        instances = listed_instances(instances)
        for what, name in (("customers", "num_customers"), ("depots", "depots")):
            if len(sizes := sorted({getattr(each, name) for each in instances})) != 1:
                raise InputError(f"the instances must be of one size, but have {sizes} {what}")
        nodes = np.zeros((len(instances), len(ROW), instances[0].num_nodes))
        fleets = np.zeros((len(instances), max(len(each.fleet) for each in instances)), VEHICLE)
        headers = np.zeros(len(instances), HEADER)
        for row, instance in enumerate(instances):
            _fill_nodes(nodes[row], instance)
            _fill_fleet(fleets[row], instance)
            _fill_header(headers[row], instance)
        positions = np.stack([each.positions for each in instances])
        features = frozenset[str]().union(*(each.features for each in instances))
        return Batch(nodes, positions, fleets, headers, features, instances)

    @staticmethod
    def in_square(
        coords: Array,
        columns: dict[str, Array],
        vehicle: dict[str, Any],
        speed: float,
        features: frozenset[str],
        side: float = 1.0,
    ) -> "Batch":
        """Wrap generated arrays, unchecked: rows of `nodes`, and fields of one kind of vehicle."""
        nodes = np.empty((len(coords), len(ROW) if features else _PLAIN_ROWS, coords.shape[1]))
        rows = COLUMNS | {"x": coords[..., 0], "y": coords[..., 1]} | columns
        for row, name in enumerate(_ROWS[: nodes.shape[1]]):
            nodes[:, row] = rows.get(name, 0.0)
        fleets = np.zeros((len(coords), 1), VEHICLE)
        for name, values in vehicle.items():
            fleets[name][:, 0] = values
        fleets["late"] = np.where(fleets["end"] == OPEN, np.inf, nodes[:, ROW.late, :1])
        headers = np.zeros(len(coords), HEADER)
        common = {"speed": speed, "scale": side, "long_leg": side / speed, "depots": 1, "kinds": 1}
        for name, value in (common | {"length_cap": np.inf, "time_cap": np.inf}).items():
            headers[name] = value
        return Batch(nodes, coords, fleets, headers, features)

    @cached_property
    def all_rows(self) -> Array:
        """`nodes`, with every row."""
        count, given, size = self.nodes.shape
        if given == len(ROW):
            return self.nodes
        rest = np.broadcast_to(DEFAULTS[given:], (count, len(ROW) - given, size))
        return np.concatenate([self.nodes, rest], 1)

    @property
    def depots(self) -> int:
        return int(self.headers["depots"][0])

    @property
    def num_customers(self) -> int:
        return int(self.nodes.shape[2]) - self.depots

    def __len__(self) -> int:
        return len(self.headers)

    def instance(self, index: int) -> Instance:
        if self.originals:
            return self.originals[index]
        nodes, vehicle = DEFAULTS.repeat(self.nodes.shape[2], 1), self.fleets[index, 0]
        nodes[: self.nodes.shape[1]] = self.nodes[index]
        origins = np.flatnonzero(nodes[ROW.target])
        return Instance(
            self.positions[index],
            **{name: nodes[getattr(ROW, name)] for name in COLUMNS},
            **{name: vehicle[name] for name in ("capacity", *VEHICLE_FIELDS)},
            shipments=zip(origins, *nodes[[ROW.target, ROW.shipped]][:, origins], strict=True),
            vehicles=vehicle["count"],
            open_routes=vehicle["end"] == OPEN,
            speed=self.headers["speed"][index],
            scale=None if (side := self.headers["scale"][index]) == 1 else side,
        )

    def instances(self) -> list[Instance]:
        return [self.instance(index) for index in range(len(self))]


def _fill_nodes(nodes: Array, instance: Instance) -> None:
    for name in COLUMNS:
        nodes[getattr(ROW, name)] = getattr(instance, name)
    nodes[[ROW.early, ROW.late, ROW.release]] -= instance.opening
    coords = instance.positions if instance.coords is None else instance.coords
    nodes[ROW.x], nodes[ROW.y] = coords.T
    for origin, target, amount in instance.shipments:
        nodes[ROW.target, origin], nodes[ROW.origin, target] = target, origin
        nodes[ROW.shipped, origin], nodes[ROW.shipped, target] = amount, -amount


def _fill_fleet(fleet: Array, instance: Instance) -> None:
    vehicles = capacity = 0.0
    for index, kind in reversed(list(enumerate(instance.fleet))):
        early, late = instance.shift(kind)
        fields = vars(kind) | {
            "end": OPEN if kind.end is None else kind.end,
            "early": early - instance.opening,
            "late": late - instance.opening,
            "loading": instance.service[kind.start],
            "vehicles_after": vehicles,
            "capacity_after": capacity,
        }
        fleet[index] = tuple(fields[name] for name in VEHICLE.names or ())
        vehicles, capacity = vehicles + kind.count, capacity + kind.count * kind.capacity


def _fill_header(header: Array, instance: Instance) -> None:
    derived = {
        "long_leg": instance.extent[1],
        "length_cap": instance.leg_caps[0],
        "time_cap": instance.leg_caps[1],
        "kinds": len(instance.fleet),
        "rounding": ROUNDINGS.index(instance.rounding),
    }
    for name in HEADER.names or ():
        header[name] = derived[name] if name in derived else getattr(instance, name)
