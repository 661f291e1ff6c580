"""The data of one routing problem."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, count
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError, check_count, check_flag, check_number
from tcvrp_env.problem import columns
from tcvrp_env.problem.columns import COLUMNS, MAX_MATRIX_CUSTOMERS
from tcvrp_env.problem.fleet import MAX_VEHICLES, Vehicle, checked_fleet, like_vehicles
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.roads import MATRICES, Roads

__all__ = ["DEPOT", "FEATURES", "MAX_CUSTOMERS", "MAX_MATRIX_CUSTOMERS", "MAX_VEHICLES", "Instance"]

DEPOT = 0  # the first depot's row, and the action that ends a route
MAX_CUSTOMERS = 20_000

# What an instance may have beyond one depot, like vehicles, demands and windows.
FEATURES = (
    *("pickups", "shipments", "prizes", "release", "loading", "depots", "mixed_fleet"),
    *("open_routes", "shifts", "max_distance", "max_duration", "vehicle_costs"),
)
VEHICLE_FIELDS = ("max_distance", "max_duration", "fixed_cost", "distance_cost", "duration_cost")
_ONE_KIND = ("capacity", "vehicles", "start", "open_routes", *VEHICLE_FIELDS)


class Instance(Roads):
    """Depots (the first rows), customers (the other rows) and a fleet. It cannot be changed.

    Args:
        coords: (nodes, 2) x and y, or latitude and longitude if `geographic`. May be left out
            when there is a matrix.
        demand: loaded at the route's start. Like the next three entries it is (nodes,), or one
            number for all customers.
        early, late, service: a vehicle must arrive by `late`, inclusive; infinity is no limit. A
            depot's window is its hours, and its service the loading before each route.
        pickup: collected, and carried to the route's end.
        prize, release: what leaving a customer out costs, where infinity leaves that to the
            rules; and when its goods are at the depot.
        shipments: rows of (from, to, amount). One vehicle visits both, in that order, or neither.
        pickups_last: the rule of that name holds here, under any rules.
        depots: how many of the first nodes are depots.
        fleet: a list of `Vehicle`. For one kind, give its fields instead: `capacity`, `vehicles`
            (its count; by default one for each customer), `open_routes`, and the others by name.
        speed: length per unit of time; 1 by default, or the mean speed if both matrices are given.
        distances, durations: (nodes, nodes), from row to column. One alone gives the other
            through `speed`. The diagonal is ignored, and infinity means no road.
        scale: the length that penalties and observations are relative to.
        rounding: of every leg: "exact", "dimacs" (truncated to 0.1) or "nearest" (whole numbers).
        geographic: legs are great-circle kilometres.
        clock_times: times are minutes after midnight, and are shown as clock times.
        ids: the nodes' labels; by default their row numbers.
        details: by heading, a text for each node, such as its address. Plans only pass it on.
        load_unit: such as "kg", to be shown beside amounts.

    Attributes:
        capacity, vehicles: the largest capacity, and the number of all vehicles.
    """

    demand: Array
    early: Array
    late: Array
    service: Array
    pickup: Array
    prize: Array
    release: Array

    def __init__(
        self,
        coords: ArrayLike | None = None,
        demand: ArrayLike = 0.0,
        early: ArrayLike = 0.0,
        late: ArrayLike = np.inf,
        service: ArrayLike = 0.0,
        *,
        pickup: ArrayLike = 0.0,
        prize: ArrayLike = np.inf,
        release: ArrayLike = -np.inf,
        shipments: Iterable[Sequence[float]] = (),
        pickups_last: bool = False,
        depots: int = 1,
        fleet: Iterable[Vehicle] | None = None,
        capacity: float | None = None,
        vehicles: int | None = None,
        start: int | None = None,
        end: int | EllipsisType | None = ...,
        open_routes: bool | None = None,
        max_distance: float | None = None,
        max_duration: float | None = None,
        fixed_cost: float | None = None,
        distance_cost: float | None = None,
        duration_cost: float | None = None,
        speed: float | None = None,
        distances: ArrayLike | None = None,
        durations: ArrayLike | None = None,
        scale: float | None = None,
        rounding: str = "exact",
        geographic: bool = False,
        clock_times: bool = False,
        ids: Sequence[object] | None = None,
        name: str = "",
        details: Mapping[str, Sequence[object]] | None = None,
        load_unit: str = "",
    ) -> None:
        given = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__(coords, distances, durations, speed, rounding, geographic, ids)
        self.name, self.clock_times = name, check_flag("clock_times", clock_times)
        self.pickups_last = check_flag("pickups_last", pickups_last)
        self.depots = check_count("depots", depots, most=MAX_CUSTOMERS)
        self.num_customers = check_count(
            "the number of customers", self.num_nodes - self.depots, most=MAX_CUSTOMERS
        )
        self.details, self.load_unit = columns.details(details, self.num_nodes), str(load_unit)
        for key in COLUMNS:
            setattr(self, key, columns.column(key, given[key], self.ids, self.depots))
        self.shipments = columns.shipments(shipments, self.ids, self.depots)
        if (backwards := self.late < self.early).any():
            reason = f"it is before its early, {self.early[backwards][0]:g}"
            columns.refuse("late", self.late, backwards, reason, self.ids)

        short = {key: given[key] for key in _ONE_KIND if given[key] is not None}
        if end is not ...:  # for which None means an open route
            short["end"] = end
        if fleet is None:
            fleet = [like_vehicles(short, self.num_customers)]
        elif short:
            raise InputError(f"with a fleet, give {next(iter(short))} to each Vehicle instead")
        self.fleet = checked_fleet(fleet, self.depots)
        self.capacity = max(kind.capacity for kind in self.fleet)
        self.vehicles = sum(self.counts)
        if scale is not None:
            check_number("scale", scale, positive=True)
        # Our own copies, since the caller may change theirs. Defaults stay unresolved.
        copied = ("coords", *MATRICES, *COLUMNS, "shipments", "fleet", "ids", "details")
        self._given = given | {
            key: getattr(self, key)
            for key in copied
            if given[key] is not None and not np.isscalar(given[key])
        }

    def __setattr__(self, name: str, value: object) -> None:
        if "_given" in vars(self):
            raise AttributeError(f"an Instance cannot be changed: use replace({name}=...)")
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copied and unpickled arrays come back writable."""
        for values in state.values():
            if isinstance(values, np.ndarray):
                values.flags.writeable = False
        vars(self).update(state)

    def __repr__(self) -> str:
        most = "up to " if len(self.fleet) > 1 else ""
        fleet = f"{self.vehicles} vehicles of capacity {most}{self.capacity:g}"
        return f"<Instance {self.name!r}: {self.num_customers} customers, {fleet}>"

    def replace(self, **changes: Any) -> "Instance":
        """The instance that the constructor makes with some of its arguments changed."""
        kept = self._given
        if changes.get("fleet") is not None:
            kept = kept | dict.fromkeys(_ONE_KIND) | {"end": ...}
        elif "open_routes" in changes and kept["end"] is None:  # two spellings of one setting
            kept = kept | {"end": ...}
        unrounds = self.rounding not in ("exact", changes.get("rounding", self.rounding))
        if unrounds and any(kept[name] is not None and name not in changes for name in MATRICES):
            raise InputError(f"the matrix is already rounded ({self.rounding}): give it again")
        return Instance(**(kept | changes))

    def subset(self, customers: ArrayLike) -> "Instance":
        """The depots and these customers, renumbered in that order, with all else as it is."""
        chosen = np.ravel(customers)
        if chosen.dtype == bool or not np.isin(chosen, self.customers).all():
            rows_allowed = f"{self.depots} to {self.num_nodes - 1}"
            raise InputError(f"a subset takes customers' row numbers, from {rows_allowed}")
        rows = np.append(np.arange(self.depots), chosen).astype(int)
        changes: dict[str, Any] = {"ids": [self.ids[row] for row in rows]}
        changes["details"] = {k: [texts[row] for row in rows] for k, texts in self.details.items()}
        changes |= {"scale": self.scale, "speed": self.speed}
        if self._given["fleet"] is None:
            changes["vehicles"] = self.vehicles
        for name in ("coords", *COLUMNS, *MATRICES):
            if isinstance(values := self._given[name], np.ndarray):
                changes[name] = values[np.ix_(rows, rows) if name in MATRICES else rows]
        if self.shipments:
            new_row = {row: index for index, row in enumerate(rows.tolist())}
            if split := [row for row in new_row if self.partner[row] not in new_row]:
                raise InputError(f"node {self.ids[split[0]]} needs the other end of its shipment")
            changes["shipments"] = [
                (new_row[origin], new_row[target], amount)
                for origin, target, amount in self.shipments
                if origin in new_row
            ]
        return self.replace(**changes)

    @property
    def customers(self) -> range:
        return range(self.depots, self.num_nodes)

    @cached_property
    def row_of(self) -> dict[str, int]:
        """Each customer's row, by its id."""
        return {self.ids[row]: row for row in self.customers}

    @cached_property
    def features(self) -> frozenset[str]:
        """Those of FEATURES that it uses."""
        has = {
            "pickups": self.pickup.any(),
            "shipments": self.shipments,
            "prizes": np.isfinite(self.prize[self.depots :]).any(),
            "release": (self.release[self.depots :] > self.opening).any(),
            "loading": self.service[: self.depots].any(),
            "depots": self.depots > 1,
            "mixed_fleet": len(self.fleet) > 1,
        }
        own = (name for name, is_used in has.items() if is_used)
        return frozenset(own).union(*(kind.features for kind in self.fleet))

    @cached_property
    def partner(self) -> Array:
        """(nodes,) the other end of a node's shipment, or 0."""
        partner = np.zeros(self.num_nodes, int)
        for origin, target, _ in self.shipments:
            partner[origin], partner[target] = target, origin
        return partner

    @cached_property
    def is_delivery(self) -> Array:
        """(nodes,) goods for it are loaded at the depot. An order without any amount counts."""
        found: Array = (self.demand > 0) | ((self.pickup == 0) & (self.partner == 0))
        found[: self.depots] = False
        return found

    @property
    def counts(self) -> list[int]:
        """Of each kind of vehicle."""
        return [kind.count for kind in self.fleet]

    @cached_property
    def first_vehicles(self) -> list[int]:
        """The number of each kind's first vehicle."""
        return [0, *accumulate(self.counts[:-1])]

    def kind_of(self, vehicle: int) -> int:
        """A vehicle's index in `fleet`."""
        return bisect_right(self.first_vehicles, vehicle) - 1

    def vehicles_of(self, kinds: Iterable[int]) -> list[int]:
        """A vehicle for each of these indices in `fleet`: the first of its kind not yet taken."""
        numbers = [count(first) for first in self.first_vehicles]
        return [next(numbers[kind]) for kind in kinds]

    def shift(self, kind: Vehicle) -> tuple[float, float]:
        """When it may begin to load, and when its route must end."""
        closing = np.inf if kind.end is None else self.late[kind.end]
        return max(kind.early, float(self.early[kind.start])), min(kind.late, float(closing))

    @cached_property
    def opening(self) -> float:
        """Of the first depot to open. Observations and kernels count time from here."""
        return float(self.early[: self.depots].min())

    @cached_property
    def scale(self) -> float:
        """As given; else 1 for coordinates in the unit square, or the length of `extent`."""
        if self._given["scale"] is not None:
            return float(self._given["scale"])
        is_flat = not (self.has_matrix or self.geographic)
        if is_flat and self.positions.min() >= 0 and self.positions.max() <= 1:
            return 1.0
        return self.extent[0] or 1.0


def listed_instances(instances: Iterable[Instance]) -> list[Instance]:
    """As a list, once it is sure that they are instances."""
    if not isinstance(instances, Iterable):
        raise InputError(f"expected a list of instances, not one {type(instances).__name__}")
    listed = list(instances)
    for instance in listed:
        if not isinstance(instance, Instance):
            raise InputError(f"expected an Instance, not a {type(instance).__name__}")
    return listed
