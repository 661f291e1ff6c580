"""Where an instance's nodes are, and the legs between them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError, check_choice, check_flag, check_number
from tcvrp_env.problem import columns, geometry, matrices
from tcvrp_env.problem.columns import refuse
from tcvrp_env.problem.geometry import Array

MATRICES = ("distances", "durations")


class Roads:
    """An `Instance` without its orders and vehicles. See there for the arguments."""

    def __init__(
        self,
        coords: ArrayLike | None,
        distances: ArrayLike | None,
        durations: ArrayLike | None,
        speed: float | None,
        rounding: str,
        geographic: bool,
        ids: Sequence[object] | None,
    ) -> None:
        check_choice("rounding", rounding, geometry.ROUNDINGS)
        self.rounding, self.geographic = rounding, check_flag("geographic", geographic)
        self.coords = None if coords is None else columns.numbers("coords", coords)
        self.distances, self.durations = (
            None if values is None else columns.matrix(name, values, rounding)
            for name, values in zip(MATRICES, (distances, durations), strict=True)
        )
        self.num_nodes = self._count_nodes()
        self.ids = columns.labels(ids, self.num_nodes)
        self._check_values()
        speed = self._default_speed() if speed is None else speed
        self.speed = check_number("speed", speed, positive=True)

    @property
    def has_matrix(self) -> bool:
        return self.distances is not None or self.durations is not None

    def legs(self, origins: ArrayLike, targets: ArrayLike) -> tuple[Array, Array]:
        """Distances and travel times between nodes, both infinite where there is no road.

        The two index arrays broadcast.
        """
        origins, targets = np.asarray(origins), np.asarray(targets)
        if self.durations is not None:
            duration = self.durations[origins, targets]
            if self.distances is None:
                return duration * self.speed, duration
            distance = self.distances[origins, targets]
            no_road = np.isinf(distance + duration)
            return np.where(no_road, np.inf, distance), np.where(no_road, np.inf, duration)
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
        """Distances and travel times of all pairs, (nodes, nodes) each, made anew."""
        nodes = np.arange(self.num_nodes)
        return self.legs(nodes[:, None], nodes)

    @cached_property
    def positions(self) -> Array:
        """(nodes, 2) places on a flat map, in the unit of distance, for policies and pictures."""
        flat = self.coords
        if flat is not None and self.geographic:
            flat = geometry.project(flat)
        if flat is not None and not self.has_matrix:
            return flat
        roads = matrices.with_detours(self.matrices()[0], self.extent[0])
        return geometry.embed(roads) if flat is None else geometry.stretch_to_fit(flat, roads)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The length and time of a long leg: a matrix's longest typical one, or the map's side."""
        if not self.has_matrix:
            side = float(np.ptp(self.positions, axis=0).max())
            return side, side / self.speed
        longest = self._longest_given_legs
        length = longest.get("distances", longest.get("durations", 0) * self.speed)
        return length, longest.get("durations", length / self.speed)

    @property
    def leg_caps(self) -> tuple[float, float]:
        """The length and time that a leg with no road has in observations and prices."""
        length, time = map(matrices.leg_cap, self.extent) if self.has_matrix else (np.inf, np.inf)
        return length, time

    @cached_property
    def _longest_given_legs(self) -> dict[str, float]:
        given = {name: getattr(self, name) for name in MATRICES}
        return {
            name: matrices.longest_typical_leg(values)
            for name, values in given.items()
            if values is not None
        }

    def _default_speed(self) -> float:
        if self.distances is None or self.durations is None:
            return 1.0
        length, time = self._longest_given_legs.values()
        is_typical = (self.distances <= length) & (self.durations <= time)
        driven, taken = self.distances.sum(where=is_typical), self.durations.sum(where=is_typical)
        return float(driven / taken) if driven and taken else 1.0

    def _count_nodes(self) -> int:
        if self.coords is not None and (self.coords.ndim != 2 or self.coords.shape[1] != 2):
            raise InputError(f"coords must have shape (nodes, 2), not {self.coords.shape}")
        given = {name: getattr(self, name) for name in ("coords", *MATRICES)}
        sizes = {name: len(values) for name, values in given.items() if values is not None}
        if not sizes:
            raise InputError("an instance needs coords, distances or durations")
        if len(set(sizes.values())) > 1:
            raise InputError(f"the numbers of nodes differ: {sizes}")
        return max(sizes.values())

    def _check_values(self) -> None:
        if (coords := self.coords) is not None:
            refuse("coords", coords, ~np.isfinite(coords), "it must be a finite number", self.ids)
            if self.geographic:
                limits = "latitude lies within ±90 and longitude within ±180"
                refuse("coords", coords, np.abs(coords) > (90, 180), limits, self.ids)
        for name in MATRICES:
            if (legs := getattr(self, name)) is not None:
                refuse(name, legs, np.isnan(legs), "use infinity for no road", self.ids)
                refuse(name, legs, legs < 0, "it must not be negative", self.ids)
