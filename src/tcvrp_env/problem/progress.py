"""How far a day has come: what a replanned plan keeps beside its routes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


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


@dataclass(frozen=True)
class Progress:
    """With it, nothing new begins before `now`, and a vehicle may drive one route after another."""

    now: float
    pasts: Sequence[Past]  # for each route
    # When vehicles that are held up at the depot can begin; infinite for one that has dropped out.
    ready: Mapping[int, float] = field(default_factory=dict)
    moved: Mapping[int, int] = field(default_factory=dict)  # by the last replanning: from whom


class Timetable(NamedTuple):
    """A plan as replanning needs it: by ids, since the orders may have changed since."""

    vehicles: Sequence[int]  # for each route, like the next four
    routes: Sequence[Sequence[str]]
    times: Sequence[Sequence[Times]]  # the start, the customers and, unless it is open, the end
    loads: Sequence[float]  # on leaving
    loaded: Sequence[Sequence[str] | None]  # None where a route had not begun
    now: float | None  # of the last replanning, like the next
    ready: Mapping[int, float]
