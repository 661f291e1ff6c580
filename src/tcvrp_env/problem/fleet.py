"""Kinds of vehicle. A fleet is a list of them, and numbers its vehicles from 0 in that order."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from tcvrp_env.errors import InputError, check_count, check_flag, check_number

MAX_VEHICLES = 10**9
MAX_KINDS = 1_000


@dataclass(frozen=True)
class Vehicle:
    """`count` like vehicles, which each drive at most one route.

    Attributes:
        start, end: depots. With `end=None` the route is open: it ends at its last customer.
        early, late: the shift. It also keeps to the opening of `start` and the closing of `end`.
        max_distance: of one route.
        max_duration: from leaving to the end, waits and service included.
        fixed_cost: for leaving at all.
        distance_cost, duration_cost: for each unit of length, and of duration.
    """

    capacity: float
    count: int = 1
    name: str = ""
    start: int = 0
    end: int | None = 0
    early: float = -math.inf
    late: float = math.inf
    max_distance: float = math.inf
    max_duration: float = math.inf
    fixed_cost: float = 0.0
    distance_cost: float = 1.0
    duration_cost: float = 0.0

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "capacity": check_number("capacity", self.capacity, positive=True),
            "count": check_count("count", self.count, most=MAX_VEHICLES),
            "name": str(self.name),
            "start": check_count("start", self.start, least=0),
            "end": None if self.end is None else check_count("end", self.end, least=0),
        }
        for name in ("early", "late", "max_distance", "max_duration"):
            value, no_limit = getattr(self, name), getattr(Vehicle, name)
            is_time = name in ("early", "late")
            if value is None or (isinstance(value, Real) and value == no_limit):
                checked[name] = no_limit
            else:
                checked[name] = check_number(name, value, signed=is_time)
        for name in ("fixed_cost", "distance_cost", "duration_cost"):
            checked[name] = check_number(name, getattr(self, name))
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.late < self.early:
            raise InputError(f"a shift ends at {self.late:g}, before it begins at {self.early:g}")

    @property
    def features(self) -> set[str]:
        """What it has beyond a capacity, by the names of `instance.FEATURES`."""
        has = {
            "open_routes": self.end is None,
            "shifts": math.isfinite(self.early) or math.isfinite(self.late),
            "max_distance": math.isfinite(self.max_distance),
            "max_duration": math.isfinite(self.max_duration),
            "vehicle_costs": (self.fixed_cost, self.distance_cost, self.duration_cost) != (0, 1, 0),
        }
        return {name for name, is_used in has.items() if is_used}


def like_vehicles(given: dict[str, Any], default_count: int) -> Vehicle:
    """The one kind that `Instance`'s keywords describe, where it is given no fleet."""
    fields = dict(given)
    if "capacity" not in fields:
        raise InputError("an instance needs a capacity, or a fleet")
    count = check_count("vehicles", fields.pop("vehicles", default_count), most=MAX_VEHICLES)
    if "open_routes" in fields:
        is_open = check_flag("open_routes", fields.pop("open_routes"))
        end = fields.setdefault("end", None if is_open else 0)
        if is_open and end is not None:
            raise InputError(f"open routes have no end, but end={end} is given")
        if not is_open and end is None:
            raise InputError("end=None makes routes open, but open_routes is false")
    return Vehicle(count=count, **fields)


def checked_fleet(fleet: Iterable[Vehicle], depots: int) -> tuple[Vehicle, ...]:
    kinds = tuple(fleet) if isinstance(fleet, Iterable) else ()
    if not kinds or not all(isinstance(kind, Vehicle) for kind in kinds):
        raise InputError(f"fleet must be a list of one Vehicle or more, not {fleet!r:.80}")
    check_count("the number of kinds of vehicle", len(kinds), most=MAX_KINDS)
    for index, kind in enumerate(kinds):
        for verb, node in (("starts", kind.start), ("ends", kind.end)):
            if node is not None and node >= depots:
                raise InputError(
                    f"vehicle {kind.name or f'kind {index}'} {verb} at node {node}, which is no "
                    f"depot: depots={depots} makes only the first {depots} nodes depots"
                )
    return kinds
