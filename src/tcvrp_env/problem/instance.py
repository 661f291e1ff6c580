"""The data of one routing problem."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError, check_choice, check_count, check_number
from tcvrp_env.problem import geometry
from tcvrp_env.problem.geometry import Array

DEPOT = 0
MAX_CUSTOMERS = 20_000
MAX_MATRIX_CUSTOMERS = 5_000
MAX_VEHICLES = 10**9


class Instance:
    """A depot (row 0), customers (rows 1..n) and a fleet of like vehicles. It cannot be changed.

    Args:
        coords: (n + 1, 2) x and y, or latitude and longitude if `geographic`. May be left out
            when there is a matrix.
        demand, early, late, service: (n + 1,), or one number for all customers. A vehicle must
            arrive by `late`, inclusive; infinity is no limit. The depot's window is the day.
        capacity: of one vehicle, in the unit of `demand`.
        vehicles: the fleet's size; by default one for each customer, which is no limit.
        speed: length per unit of time; 1 by default, or the mean speed if both matrices are given.
        distances, durations: (n + 1, n + 1), from row to column. One alone gives the other
            through `speed`. The diagonal is ignored.
        scale: the length that penalties and observations are relative to.
        rounding: of every leg: "exact", "dimacs" (truncated to 0.1) or "nearest" (whole numbers).
        geographic: legs are great-circle kilometres.
        clock_times: times are minutes after midnight, and are shown as clock times.
        ids: the nodes' labels; by default their row numbers.
    """

    def __init__(
        self,
        coords: ArrayLike | None = None,
        demand: ArrayLike = 0.0,
        early: ArrayLike = 0.0,
        late: ArrayLike = np.inf,
        service: ArrayLike = 0.0,
        *,
        capacity: float,
        vehicles: int | None = None,
        speed: float | None = None,
        distances: ArrayLike | None = None,
        durations: ArrayLike | None = None,
        scale: float | None = None,
        rounding: str = "exact",
        geographic: bool = False,
        clock_times: bool = False,
        ids: Sequence[object] | None = None,
        name: str = "",
    ) -> None:
        check_choice("rounding", rounding, geometry.ROUNDINGS)
        self.name, self.rounding = name, rounding
        self.geographic, self.clock_times = geographic, clock_times
        self.coords = None if coords is None else _numbers("coords", coords)
        self.distances = _matrix("distances", distances, rounding)
        self.durations = _matrix("durations", durations, rounding)
        self.num_customers = self._count_customers()
        self.ids = _labels(ids, self.num_customers + 1)
        self.demand = self._column("demand", demand, at_depot=0.0)
        self.early = self._column("early", early, at_depot=0.0)
        self.late = self._column("late", late, at_depot=np.inf)
        self.service = self._column("service", service, at_depot=0.0)
        self._check_values()
        self.capacity = check_number("capacity", capacity, positive=True)
        fleet = self.num_customers if vehicles is None else vehicles
        self.vehicles = check_count("vehicles", fleet, most=MAX_VEHICLES)
        self.speed = check_number(
            "speed", self._default_speed() if speed is None else speed, positive=True
        )
        self._given_scale = None if scale is None else check_number("scale", scale, positive=True)
        self._sealed = True

    def __setattr__(self, name: str, value: object) -> None:
        if "_sealed" in vars(self):
            raise AttributeError(f"an Instance cannot be changed: use replace({name}=...)")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        fleet = f"{self.vehicles} vehicles of capacity {self.capacity:g}"
        return f"<Instance {self.name!r}: {self.num_customers} customers, {fleet}>"

    def replace(self, **changes: Any) -> "Instance":
        """A copy with some of the constructor's arguments changed."""
        kept = {name: getattr(self, name) for name in _ARGUMENTS}
        kept["scale"] = self._given_scale
        unrounds = self.rounding not in ("exact", changes.get("rounding", self.rounding))
        if unrounds and any(kept[name] is not None and name not in changes for name in _MATRICES):
            raise InputError(f"the matrix is already rounded ({self.rounding}): give it again")
        return Instance(**(kept | changes))

    def subset(self, customers: ArrayLike) -> "Instance":
        """The depot and these customers, renumbered in the order given, at the same scale."""
        rows = np.append(DEPOT, customers).astype(int)
        changes: dict[str, Any] = {"ids": [self.ids[row] for row in rows], "scale": self.scale}
        for name in ("coords", "demand", "early", "late", "service", "distances", "durations"):
            if (values := getattr(self, name)) is not None:
                changes[name] = values[np.ix_(rows, rows) if name in _MATRICES else rows]
        return self.replace(**changes)

    @property
    def has_matrix(self) -> bool:
        return self.distances is not None or self.durations is not None

    def legs(self, origins: ArrayLike, targets: ArrayLike) -> tuple[Array, Array]:
        """Distances and travel times between nodes. The two index arrays broadcast."""
        origins, targets = np.asarray(origins), np.asarray(targets)
        if self.durations is not None:
            duration = self.durations[origins, targets]
            if self.distances is None:
                return duration * self.speed, duration
            return self.distances[origins, targets], duration
        if self.distances is not None:
            distance = self.distances[origins, targets]
        else:
            assert self.coords is not None
            x, y = self.coords.T
            rounding = geometry.ROUNDINGS.index(self.rounding)
            distance = geometry.leg_length(
                x[origins], y[origins], x[targets], y[targets], self.geographic, rounding
            )
        return distance, distance / self.speed

    def matrices(self) -> tuple[Array, Array]:
        """Distances and travel times of all pairs, (n + 1, n + 1) each, made anew."""
        nodes = np.arange(self.num_customers + 1)
        return self.legs(nodes[:, None], nodes)

    @cached_property
    def positions(self) -> Array:
        """(n + 1, 2) places on a flat map, in the unit of distance, for policies and pictures."""
        if self.coords is None:
            return geometry.embed(self.matrices()[0])
        flat = geometry.project(self.coords) if self.geographic else self.coords
        return geometry.stretch_to_fit(flat, self.matrices()[0]) if self.has_matrix else flat

    @cached_property
    def scale(self) -> float:
        """As given; else the longest leg of a matrix, 1 in the unit square, or the map's side."""
        if self._given_scale is not None:
            return self._given_scale
        if self.has_matrix:
            return float(self.matrices()[0].max()) or 1.0
        if not self.geographic and self.positions.min() >= 0 and self.positions.max() <= 1:
            return 1.0
        return float(np.ptp(self.positions, axis=0).max()) or 1.0

    def _count_customers(self) -> int:
        if self.coords is not None and (self.coords.ndim != 2 or self.coords.shape[1] != 2):
            raise InputError(f"coords must have shape (nodes, 2), not {self.coords.shape}")
        given = {name: getattr(self, name) for name in ("coords", *_MATRICES)}
        sizes = {name: len(values) for name, values in given.items() if values is not None}
        if not sizes:
            raise InputError("an instance needs coords, distances or durations")
        if len(set(sizes.values())) > 1:
            raise InputError(f"the numbers of nodes differ: {sizes}")
        return check_count("the number of customers", max(sizes.values()) - 1, most=MAX_CUSTOMERS)

    def _column(self, name: str, given: ArrayLike, at_depot: float) -> Array:
        values = _numbers(name, given)
        if values.ndim == 0:
            values = _numbers(name, np.append(at_depot, np.full(self.num_customers, values)))
        if values.shape != (self.num_customers + 1,):
            nodes = f"{self.num_customers + 1} nodes, the depot first"
            raise InputError(f"{name} has shape {values.shape}, but there are {nodes}")
        return values

    def _check_values(self) -> None:
        def refuse(name: str, wrong: Array, requirement: str) -> None:
            if wrong.any():
                index = tuple(np.argwhere(wrong)[0])
                place = " to ".join(self.ids[i] for i in index[: 2 if name in _MATRICES else 1])
                value = getattr(self, name)[index]
                raise InputError(f"{name} of node {place} is {value:g}: {requirement}")

        for name in ("coords", "demand", "early", "service", *_MATRICES):
            if (values := getattr(self, name)) is not None:
                refuse(name, ~np.isfinite(values), "it must be a finite number")
                if name not in ("coords", "early"):
                    refuse(name, values < 0, "it must not be negative")
        refuse("late", np.isnan(self.late), "use infinity for no deadline")
        if (backwards := self.late < self.early).any():
            refuse("late", backwards, f"it is before its early, {self.early[backwards][0]:g}")
        refuse("demand", self.demand[:1] != 0, "the depot, in row 0, must have none")
        refuse("service", self.service[:1] != 0, "the depot, in row 0, must have none")
        if self.geographic and self.coords is not None:
            limits = "latitude lies within ±90 and longitude within ±180"
            refuse("coords", np.abs(self.coords) > (90, 180), limits)

    def _default_speed(self) -> float:
        if self.distances is None or self.durations is None or not self.durations.any():
            return 1.0
        return float(self.distances.sum() / self.durations.sum()) or 1.0


def listed_instances(instances: Iterable[Instance]) -> list[Instance]:
    """As a list, once it is sure that they are instances."""
    if not isinstance(instances, Iterable):
        raise InputError(f"expected a list of instances, not one {type(instances).__name__}")
    listed = list(instances)
    for instance in listed:
        if not isinstance(instance, Instance):
            raise InputError(f"expected an Instance, not a {type(instance).__name__}")
    return listed


_MATRICES = ("distances", "durations")
_ARGUMENTS = (
    "coords", "demand", "early", "late", "service", "capacity", "vehicles", "speed",
    *_MATRICES, "rounding", "geographic", "clock_times", "ids", "name",
)  # fmt: skip


def _numbers(name: str, given: ArrayLike) -> Array:
    """A read-only float64 copy."""
    try:
        values = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    values.flags.writeable = False
    return values


def _matrix(name: str, given: ArrayLike | None, rounding: str) -> Array | None:
    if given is None:
        return None
    values = _numbers(name, given)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"{name} must be a square matrix, not of shape {values.shape}")
    check_count(f"the number of customers in {name}", len(values) - 1, most=MAX_MATRIX_CUSTOMERS)
    legs: Array = geometry.rounded(values, geometry.ROUNDINGS.index(rounding))
    legs.flags.writeable = True
    np.fill_diagonal(legs, 0.0)
    legs.flags.writeable = False
    return legs


def _labels(ids: Sequence[object] | None, nodes: int) -> list[str]:
    labels = [str(label) for label in (range(nodes) if ids is None else ids)]
    if len(labels) != nodes:
        raise InputError(f"there are {len(labels)} ids for {nodes} nodes")
    if len(set(labels)) != nodes:
        raise InputError(f"the id {Counter(labels).most_common(1)[0][0]!r} is used more than once")
    return labels
