"""Routes with their cost and schedule."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from tcvrp_env.problem.driving import Stop as Stop
from tcvrp_env.problem.driving import Trip, drive_alone, ready_after
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.progress import Past, Progress, Times, Timetable
from tcvrp_env.problem.rules import Rules


class Costs(NamedTuple):
    """The parts of a cost, which add up to it."""

    distance: float
    earliness: float
    lateness: float
    balance: float
    unused_capacity: float
    unserved_price: float
    lost_prizes: float
    fixed_cost: float
    distance_surcharge: float  # what a `distance_cost` other than 1 adds to the distance
    duration_cost: float


COST_PARTS = Costs._fields


@dataclass(frozen=True)
class Plan:
    """What `evaluate` finds. Each of COST_PARTS, such as `distance`, is an attribute too."""

    routes: list[list[int]]  # customers by row number, without depots; none is empty
    vehicles: list[int]  # for each route, its vehicle's number in the fleet
    cost: float  # infinite if there is a violation
    unserved: list[int]
    missing: list[int]  # those of the unserved who must be served
    violations: list[str]
    costs: Costs
    instance: Instance = field(repr=False, compare=False)
    rules: Rules = field(repr=False)
    trips: list[Trip] = field(repr=False)  # each route as it is driven
    progress: Progress | None = field(default=None, repr=False)  # if it was replanned

    def __getattr__(self, name: str) -> float:
        if name not in COST_PARTS:
            raise AttributeError(f"a Plan has no attribute {name!r}")
        return float(getattr(self.costs, name))

    @property
    def feasible(self) -> bool:
        return not (self.violations or self.missing)

    @property
    def parts(self) -> dict[str, float]:
        return self.costs._asdict()

    @property
    def schedule(self) -> list[list[Stop]]:
        """By route: its start, its customers and, unless it is open, its end."""
        return [trip.stops for trip in self.trips]

    @property
    def timetable(self) -> Timetable:
        ids, coords, progress = self.instance.ids, self.instance.coords, self.progress
        pasts = progress.pasts if progress else [Past()] * len(self.routes)
        customers = self.instance.customers
        return Timetable(
            self.vehicles,
            [trip.vehicle.name for trip in self.trips],
            [[ids[customer] for customer in route] for route in self.routes],
            [[Times(s.arrival, s.start, s.departure) for s in stops] for stops in self.schedule],
            [stops[0].load for stops in self.schedule],
            [[*(ids[c] for c in p.loaded), *p.cancelled] if p.times else None for p in pasts],
            progress.now if progress else None,
            progress.ready if progress else {},
            {} if coords is None else {ids[c]: coords[c].tolist() for c in customers},
        )

    @property
    def served(self) -> int:
        return self.instance.num_customers - len(self.unserved)

    @property
    def fill(self) -> float:
        """The share of the capacity of the vehicles used that they hold when fullest."""
        capacity = sum(trip.vehicle.capacity for trip in self.trips)
        return sum(trip.load for trip in self.trips) / (capacity or 1)

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Lower is better: no violation, then the fewest missing, then cost."""
        return bool(self.violations), len(self.missing), self.cost

    @property
    def actions(self) -> list[int]:
        """The episode that drives these routes, kind by kind in the fleet's order, and then ends.

        Its actions are legal unless the plan breaks a rule, needs a detour to get somewhere in
        time, or keeps its last vehicle home while a trip would pay.
        """
        instance, actions = self.instance, []
        kinds = [instance.kind_of(vehicle) for vehicle in self.vehicles]
        for index, vehicle in enumerate(instance.fleet):
            routes = [route for route, own in zip(self.routes, kinds, strict=True) if own == index]
            actions += [node for route in routes for node in (*route, DEPOT)]
            if index >= max(kinds, default=0) and not self.unserved:
                break
            is_last = index == len(instance.fleet) - 1
            if len(routes) < vehicle.count and (not is_last or self._could_go_on(vehicle)):
                actions.append(DEPOT)
        return actions or [DEPOT]

    def _could_go_on(self, vehicle: Vehicle) -> bool:
        ready = ready_after(self.trips, self.rules)
        trips = drive_alone(self.instance, self.rules, vehicle, self.unserved, ready=ready)
        return any(not trip.violations for trip in trips)


def split_routes(actions: Iterable[int]) -> list[list[int]]:
    """The routes that a sequence of actions drives, the unfinished one included."""
    return split_actions(map(int, actions), [])[0]


def split_actions(
    actions: Iterable[int], counts: Iterable[int]
) -> tuple[list[list[int]], list[int]]:
    """`split_routes`, and each route's vehicle, in a fleet with these `counts` of its kinds."""
    nodes, next_kinds = [*actions, DEPOT], list(accumulate(counts))
    routes, vehicles, vehicle, first = [], [], 0, 0
    while first < len(nodes):
        end = nodes.index(DEPOT, first)
        if end > first:
            routes.append(nodes[first:end])
            vehicles.append(vehicle)
            vehicle += 1
        elif end + 1 < len(nodes):  # at home, a 0 passes over the rest of a kind
            vehicle = next((number for number in next_kinds if number > vehicle), vehicle)
        first = end + 1
    return routes, vehicles
