"""Routes with their cost and schedule."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.rules import Rules

COST_PARTS = ("distance", "earliness", "lateness", "balance", "unused_capacity", "unserved_price")


class Stop(NamedTuple):
    """A vehicle at a node. Times are on the instance's clock."""

    node: int
    arrival: float
    start: float  # of service
    departure: float
    delivered: float  # by this vehicle, this stop included
    earliness: float  # time by which the arrival precedes the window
    lateness: float  # time by which the arrival follows it

    @property
    def wait(self) -> float:
        return self.start - self.arrival


@dataclass(frozen=True)
class Plan:
    """What `evaluate` finds. The parts, `distance` to `unserved_price`, are costs and add up."""

    routes: list[list[int]]  # customers by row number, without the depot; none is empty
    cost: float  # infinite if there is a violation
    feasible: bool  # no violation, and nobody unserved who must be served
    unserved: list[int]
    violations: list[str]
    distance: float
    earliness: float
    lateness: float
    balance: float
    unused_capacity: float
    unserved_price: float
    instance: Instance = field(repr=False, compare=False)
    rules: Rules = field(repr=False)
    schedule: list[list[Stop]] = field(repr=False)  # by route, the depot first and last

    @property
    def parts(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in COST_PARTS}

    @property
    def served(self) -> int:
        return self.instance.num_customers - len(self.unserved)

    @property
    def fill(self) -> float:
        """The share of the capacity of the vehicles used that is delivered."""
        delivered = sum(stops[-1].delivered for stops in self.schedule)
        return delivered / (self.instance.capacity * max(len(self.routes), 1))

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Lower is better: no violation, then the fewest missing who must be served, then cost."""
        return bool(self.violations), len(self.unserved) * self.rules.serve_all, self.cost


def split_routes(actions: Iterable[int]) -> list[list[int]]:
    """The routes that a sequence of actions drives, the unfinished one included."""
    routes: list[list[int]] = [[]]
    for node in actions:
        if node == DEPOT:
            routes.append([])
        else:
            routes[-1].append(int(node))
    return [route for route in routes if route]
