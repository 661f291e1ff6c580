"""How far a day has come: what a replanned plan keeps beside its routes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tcvrp_env.problem.instance import Instance


class Times(NamedTuple):
    """At a stop, on the instance's clock."""

    arrival: float
    start: float
    departure: float


class Past(NamedTuple):
    """The frozen part of a route. It is taken as a fact, and not judged."""

    times: Sequence[Times] = ()  # from the route's start on; empty if it has not begun
    loaded: Sequence[int] = ()  # the customers whose goods left with it, on the route or not
    load: float = 0.0  # on leaving, with the goods of orders that were cancelled since
    cancelled: Sequence[str] = ()  # the ids of those, which may yet be restored

    @staticmethod
    def of(times: Sequence[Times], goods: Sequence[str], load: float, whole: Instance) -> "Past":
        """`goods` are the ids of the orders that it left with."""
        rows = [whole.row_of[label] for label in goods if label in whole.row_of]
        cancelled = [label for label in goods if label not in whole.row_of]
        return Past(times, [row for row in rows if whole.is_delivery[row]], load, cancelled)


@dataclass(frozen=True)
class Progress:
    """With it, nothing new begins before `now`, and a vehicle may drive one route after another."""

    now: float
    pasts: Sequence[Past]  # for each route
    # When vehicles that are held up at the depot can begin; infinite for one that has dropped out.
    ready: Mapping[int, float] = field(default_factory=dict)
    moved: Mapping[int, int] = field(default_factory=dict)  # each moved customer's former vehicle


class Timetable(NamedTuple):
    """A plan as replanning needs it: by ids, since the orders may have changed since."""

    vehicles: Sequence[int]  # for each route, as are the next five fields
    names: Sequence[str]  # of those vehicles
    routes: Sequence[Sequence[str]]
    times: Sequence[Sequence[Times]]  # the start, the customers and, unless it is open, the end
    loads: Sequence[float]  # on leaving
    loaded: Sequence[Sequence[str] | None]  # None where a route had not begun
    now: float | None  # of the last replanning
    ready: Mapping[int, float]  # as in `Progress`
    places: Mapping[str, Sequence[float]]  # the customers' coordinates, if they have any
