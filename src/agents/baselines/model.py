"""An instance as solvers take it: whole numbers, and nothing infinite."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agents.baselines.units import Units, down, long_leg, up
from tcvrp_env import Instance, Plan, Rules, Vehicle, evaluate
from tcvrp_env.errors import check_count
from tcvrp_env.problem.driving import drive_alone
from tcvrp_env.problem.evaluation import unserved_prices
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_MATRIX_CUSTOMERS
from tcvrp_env.problem.rules import UNSERVED_SURCHARGE
from tcvrp_env.problem.tolerances import load_limit

FAR = 20  # long legs: what any longer leg counts as, unless a limit or a prize tells them apart
_FARTHEST = 1_000  # long legs beyond the day's work: no limit is taken to lie further off
_DEAREST = 10_000  # trips: a larger prize changes no plan, and could overflow
_COUNT_FIRST = 10  # times the dearest trip, so that serving one more beats any saving
_ALL_PRIZES = 1e17  # steps, at most
_SHORT_OF = 0.99  # of a leg that was cut short: the most that a limit may be

type Tours = list[tuple[int, list[int]]]  # each route's index in `Model.kinds`, and its customers


class Kind(NamedTuple):
    """A `Vehicle` in steps. A limit that it does not have is None."""

    index_in_fleet: int
    vehicles: int
    capacity: int
    start: int
    end: int  # for an open route, the last node
    early: int  # when it may begin to load
    late: int
    loading: int
    max_distance: int | None
    max_duration: int | None
    fixed_cost: int
    distance_cost: int
    duration_cost: int


class Model:
    """Times and loads are rounded to the safe side, so its plans are legal for the instance.

    Arrays are int64 by node. After the instance's own nodes comes one that is no way off from any
    other, where open routes end. Times count from the opening.

    Attributes:
        distances, durations: (nodes, nodes). Where there is no road, a leg outlasts `horizon`.
        horizon: no legal route ends later, so a `late` of this is no deadline.
        possible: bool, false for depots and for whom no route can serve.
        direct: bool, a trip for this customer, or its shipment, alone is legal.
        expected: bool, who must be served and has a direct trip, or lacks only the road for it.
    """

    def __init__(self, instance: Instance, rules: Rules, rate_steps: float) -> None:
        size = instance.num_customers
        check_count("the number of customers for a solver", size, most=MAX_MATRIX_CUSTOMERS)
        self.instance, self.rules = instance, rules
        self.units = units = Units.of(instance, rules, rate_steps)
        distances, durations = instance.matrices()
        distances[: instance.depots, : instance.depots] = 0  # a vehicle at home drives no leg
        durations[: instance.depots, : instance.depots] = 0
        self._classify_customers(distances)

        self.service = _padded(up(instance.service * units.time))
        self.release = _padded(self._moments(instance.release))
        early = _padded(self._moments(instance.early))
        self._set_legs(distances, durations)
        self.late = np.append(self._deadlines(instance.late - instance.opening), self.horizon)
        self.early = np.minimum(early, np.maximum(self.late, 0))  # a window may lie between steps

        self.demand = _padded(units.amounts(instance.demand * self.possible[:-1]))
        self.pickup = _padded(units.amounts(instance.pickup * self.possible[:-1]))
        self.shipments = [
            (origin, target, int(units.amounts(amount)))
            for origin, target, amount in instance.shipments
            if self.possible[origin]
        ]
        shipped = sum(amount for *_, amount in self.shipments)
        self.total_load = int(self.demand.sum() + self.pickup.sum() + shipped)
        kinds = (self._kind(index, vehicle) for index, vehicle in enumerate(instance.fleet))
        self.kinds = [kind for kind in kinds if rules.soft_windows or kind.early <= kind.late]

    @property
    def vehicles(self) -> int:
        return sum(kind.vehicles for kind in self.kinds)

    @property
    def room(self) -> int:
        return sum(kind.vehicles * kind.capacity for kind in self.kinds)

    def rate(self, per_unit_of_time: float) -> int:
        """A cost in steps, for each step of time."""
        return round(per_unit_of_time * self.units.cost / self.units.time)

    @cached_property
    def prize(self) -> Array:
        """What leaving a customer out costs. For one who must be served, more than all else."""
        instance, prize = self.instance, self._optional_prizes.copy()
        if len(needed := np.flatnonzero(self.rules.required(instance) & self.possible[:-1])):
            prices = unserved_prices(instance, self.rules, needed.tolist())
            # The surcharge is the same for all, and may be out of all proportion to the legs.
            trips = np.maximum(prices - UNSERVED_SURCHARGE * instance.scale, 0)
            first = _COUNT_FIRST * (trips.max() + FAR / 2 * self._trip_cost) + prize.sum()
            prize[needed] += trips + first
        prize = prize * self.possible[:-1] * self.units.cost
        return _padded(np.rint(prize * min(_ALL_PRIZES / (prize.sum() or 1), 1)).astype(np.int64))

    def tours(self, plan: Plan) -> Tours:
        position = {kind.index_in_fleet: index for index, kind in enumerate(self.kinds)}
        kinds = map(self.instance.kind_of, plan.vehicles)
        return [
            (position[kind], route)
            for kind, route in zip(kinds, plan.routes, strict=True)
            if kind in position
        ]

    def plan(self, tours: Tours) -> Plan:
        """Each kind's routes get its first vehicles."""
        tours = sorted(tours, key=lambda tour: tour[0])
        vehicles = self.instance.vehicles_of(self.kinds[kind].index_in_fleet for kind, _ in tours)
        return evaluate(self.instance, [route for _, route in tours], self.rules, vehicles)

    def _classify_customers(self, distances: Array) -> None:
        instance, depots = self.instance, self.instance.depots
        direct, left = np.zeros(instance.num_nodes, np.bool_), np.array(instance.customers)
        for vehicle in instance.fleet:
            trips = drive_alone(instance, self.rules, vehicle, left.tolist())
            direct[left] = [not trip.violations for trip in trips]
            left = left[~direct[left]]

        # Under a matrix or a rounding, the way through another customer may be the better one.
        possible = direct.copy()
        lacks_road: Any = False
        if len(left) and (instance.has_matrix or instance.rounding != "exact"):
            largest = np.maximum(instance.demand, instance.pickup)
            for origin, _, amount in instance.shipments:
                largest[origin] = max(largest[origin], amount)
            is_open = self.rules.soft_windows | (
                instance.late >= np.maximum(instance.release, instance.opening)
            )
            possible[left] = (is_open & (largest <= load_limit(instance.capacity)))[left]
            possible &= possible[instance.partner] | (instance.partner == 0)
            length, time = instance.leg_caps
            is_road = (distances <= length) & (instance.matrices()[1] <= time)
            np.fill_diagonal(is_road, False)
            is_linked = is_road[:depots].any(axis=0) & is_road[:, :depots].any(axis=1)
            lacks_road = ~is_linked & is_road.any(axis=0) & is_road.any(axis=1)
        expected = self.rules.required(instance) & (direct | (possible & lacks_road))
        expected |= expected[instance.partner]
        self.direct, self.possible, self.expected = map(_padded, (direct, possible, expected))

    def _set_legs(self, distances: Array, durations: Array) -> None:
        """Also the horizon. Very long legs are cut short, and no limit lies beyond them."""
        instance, units, fleet = self.instance, self.units, self.instance.fleet
        (long_way, long_time), no_road = long_leg(instance), np.isinf(distances)
        closings = np.array([instance.shift(kind)[1] for kind in fleet]) - instance.opening
        begins = [*instance.early, *instance.release, *(kind.early for kind in fleet)]
        last_start = max(begins) - instance.opening

        lengths = [2 * self._optional_prizes.max(), *(kind.max_distance for kind in fleet)]
        self._far_way = _far(long_way, np.array(lengths), _DEAREST * long_way)
        times = [*instance.late - instance.opening, *closings, *(k.max_duration for k in fleet)]
        work = last_start + instance.service.sum() + 2 * long_time * instance.num_nodes
        self._far_time = _far(long_time, np.array(times), work)

        lengths_in_steps = np.minimum(distances, self._far_way) * units.length
        rounded = up if "max_distance" in instance.features else np.rint
        self.distances = _padded(rounded(lengths_in_steps).astype(np.int64))
        travel = _padded(up(np.minimum(durations, self._far_time) * units.time))
        trips = (travel + self.service[:, None])[: instance.depots].max(axis=0)
        self.horizon = int(
            up(last_start * units.time) + (travel.max(1) + trips + self.service).sum()
        )
        if not self.rules.soft_windows:
            self.horizon = max(int(self._deadlines(closings).max()), 0)
        self.durations = np.minimum(travel, self.horizon + 1)
        self.durations[:-1, :-1][no_road] = self.horizon + 1

    def _kind(self, index: int, vehicle: Vehicle) -> Kind:
        instance, units = self.instance, self.units
        early, late = instance.shift(vehicle)
        longest = min(vehicle.max_distance, _SHORT_OF * self._far_way) * units.length
        return Kind(
            index_in_fleet=index,
            vehicles=min(vehicle.count, instance.num_customers),
            capacity=units.capacity(min(vehicle.capacity, 1e12 / units.load)),
            start=vehicle.start,
            end=instance.num_nodes if vehicle.end is None else vehicle.end,
            early=int(self._moments(early)),
            late=int(self._deadlines(late - instance.opening)),
            loading=int(self.service[vehicle.start]),
            max_distance=int(down(longest)) if vehicle.max_distance < np.inf else None,
            max_duration=(
                int(self._deadlines(vehicle.max_duration))
                if vehicle.max_duration < np.inf
                else None
            ),
            fixed_cost=round(
                min(vehicle.fixed_cost * units.cost, _ALL_PRIZES / instance.num_nodes)
            ),
            distance_cost=round(vehicle.distance_cost * units.cost / units.length),
            duration_cost=self.rate(vehicle.duration_cost),
        )

    def _moments(self, times: ArrayLike) -> Array:
        """Before which something may not happen."""
        return up(np.maximum(np.subtract(times, self.instance.opening), 0) * self.units.time)

    def _deadlines(self, spans: ArrayLike) -> Array:
        spans = np.where(np.isinf(spans), np.inf, np.minimum(spans, _SHORT_OF * self._far_time))
        return down(np.clip(spans * self.units.time, -_ALL_PRIZES, self.horizon))

    @cached_property
    def _trip_cost(self) -> float:
        """Of a long leg in the dearest vehicle."""
        length, time = long_leg(self.instance)
        fleet = self.instance.fleet
        costs = (k.fixed_cost + k.distance_cost * length + k.duration_cost * time for k in fleet)
        return max(costs) or length

    @cached_property
    def _optional_prizes(self) -> Array:
        """In the instance's own units, with the capacity penalty that a delivery spares."""
        instance, dearest = self.instance, _DEAREST * self._trip_cost
        full_load = min(self.rules.capacity_penalty * instance.scale, dearest)
        own = np.where(np.isinf(instance.prize), 0, np.minimum(instance.prize, dearest))
        prizes: Array = own + full_load * np.minimum(instance.demand / instance.capacity, 1)
        return prizes * self.possible[:-1]


def _far(long_leg: float, limits: Array, work: float) -> float:
    """A leg so long that it breaks every finite one of `limits`, as any longer one would."""
    furthest = min(limits.max(where=np.isfinite(limits), initial=0), work + _FARTHEST * long_leg)
    return float(max(furthest / _SHORT_OF**2, FAR * long_leg))


def _padded(values: Array) -> Array:
    """With zeros for the node where open routes end."""
    return np.pad(values, (0, 1))
