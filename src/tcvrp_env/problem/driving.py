"""Driving routes stop by stop, for `evaluate`: their times, loads and broken rules.

This states the rules a second time on purpose, in plain Python and without the step's segments,
so that each checks the other.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tcvrp_env.problem import tolerances
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.progress import Past, Progress, Times
from tcvrp_env.problem.rules import Rules

_NO_PAST = Past()


class Stop(NamedTuple):
    """A vehicle at a node. Times are on the instance's clock."""

    node: int
    arrival: float
    start: float  # of service; at the start of a route, of loading
    departure: float
    delivered: float  # of `demand`, by this vehicle, this stop included
    earliness: float  # time by which the arrival precedes the window
    lateness: float  # time by which the arrival follows it
    load: float  # on board on leaving; at the end of a route, on arriving

    @property
    def wait(self) -> float:
        return self.start - self.arrival


class Trip(NamedTuple):
    """One route as it is driven."""

    vehicle: Vehicle
    stops: list[Stop]  # the start, the customers and, unless the route is open, the end
    distance: float
    duration: float  # from leaving to the end
    load: float  # the most on board
    earliness: float  # in time, summed over the stops
    lateness: float  # the same, with the end of an open route after its shift
    overtime: float  # beyond the vehicle's `max_duration`
    violations: list[str]  # each reads on from "route 1 ..."


class _Visit(NamedTuple):
    """A node and the leg to it. Times count from the opening, which keeps their precision."""

    node: int
    distance: float
    travel_time: float
    early: float
    late: float
    service: float


class Driver:
    """Drives routes of one instance. With `capped`, a leg with no road is just a long one."""

    def __init__(self, instance: Instance, rules: Rules, *, capped: bool = False) -> None:
        self.instance, self.rules, self.capped = instance, rules, capped
        self.opening, self.long_leg = instance.opening, instance.extent[1]
        self.demand, self.pickup = instance.demand.tolist(), instance.pickup.tolist()
        self.release = instance.release.tolist()
        self.shipped = {end: each for each in instance.shipments for end in each[:2]}

    def drive(
        self, routes: Sequence[Sequence[int]], vehicles: Sequence[Vehicle], *, chained: bool = False
    ) -> Iterator[Trip]:
        """`chained` routes each begin when the last one has ended."""
        ready = -math.inf
        for route, vehicle, visits in zip(
            routes, vehicles, self.visits(routes, vehicles), strict=True
        ):
            yield (trip := self.trip(route, vehicle, visits, ready))
            if chained:
                ready = trip.stops[-1].departure

    def drive_on(
        self, routes: Sequence[Sequence[int]], numbers: Sequence[int], progress: Progress
    ) -> Iterator[Trip]:
        """From what is frozen. A vehicle's routes follow one another, and it is paid for once."""
        instance, back = self.instance, dict[int, float]()
        kinds = [instance.fleet[instance.kind_of(number)] for number in numbers]
        for route, number, kind, visits, past in zip(
            routes, numbers, kinds, self.visits(routes, kinds), progress.pasts, strict=True
        ):
            held = progress.ready.get(number, progress.now)
            is_absent = held == math.inf
            ready = max(progress.now, back.get(number, -math.inf), -math.inf if is_absent else held)
            vehicle = replace(kind, fixed_cost=0.0) if number in back else kind
            trip = self.trip(route, vehicle, visits, progress.now if past.times else ready, past)
            if is_absent and not past.times:
                trip.violations.append("has a vehicle that has dropped out")
            if number in back and kind.end != kind.start:
                trip.violations.append("has a vehicle that does not come back to its start")
            back[number] = trip.stops[-1].departure
            yield trip

    def visits(
        self, routes: Sequence[Sequence[int]], vehicles: Sequence[Vehicle]
    ) -> Iterator[list[_Visit]]:
        """By route: its customers, and then its end, which an open route has reached already."""
        instance, origins, targets = self.instance, [], []
        for route, vehicle in zip(routes, vehicles, strict=True):
            origins += [vehicle.start, *route]
            targets += [*route, route[-1] if vehicle.end is None else vehicle.end]
        nodes = np.array(targets, int)
        legs = instance.legs(np.array(origins, int), nodes)
        if self.capped:
            legs = tuple(map(np.minimum, legs, instance.leg_caps))  # type: ignore[assignment]
        windows = (instance.early[nodes] - self.opening, instance.late[nodes] - self.opening)
        columns = (nodes, *legs, *windows, instance.service[nodes])
        rows = map(_Visit, *(column.tolist() for column in columns))
        for route, vehicle in zip(routes, vehicles, strict=True):
            *customers, end = (next(rows) for _ in range(len(route) + 1))
            closing = instance.shift(vehicle)[1] - self.opening
            yield [*customers, _Visit(*end[:3], -math.inf, closing, 0.0)]

    def trip(
        self,
        route: Sequence[int],
        vehicle: Vehicle,
        visits: list[_Visit],
        ready: float,
        past: Past = _NO_PAST,
    ) -> Trip:
        """`ready` is when the vehicle is at hand, or can go on from its `past`."""
        opening, ids = self.opening, self.instance.ids
        violations = [
            f"drives from {ids[origin]} to {ids[visit.node]}, where there is no road"
            for origin, visit in zip((vehicle.start, *route), visits, strict=True)
            if visit.distance == math.inf
        ]
        distance = sum(visit.distance for visit in visits)
        if violations:  # the schedule still has to be finite
            cap = self.instance.leg_caps[1]
            visits = [each._replace(travel_time=min(each.travel_time, cap)) for each in visits]

        loading = float(self.instance.service[vehicle.start])
        begins = max(ready, self.instance.shift(vehicle)[0], *(self.release[c] for c in route))
        time = leaves = self._departure(begins - opening + loading, visits)
        loads_at = opening + leaves - loading
        times = Times(loads_at, loads_at, opening + leaves)
        if frozen := len(past.times):
            times = past.times[0]
            leaves = times.departure - opening
        loads, delivered = self._loads(route, past, violations), 0.0
        stops = [Stop(vehicle.start, *times, 0.0, 0.0, 0.0, loads[0])]
        for index, (node, _, travel_time, early, late, service) in enumerate(visits, 1):
            arrival = time + travel_time
            start = max(arrival, early) if self.rules.wait else arrival
            time = start + service
            times = Times(opening + arrival, opening + start, opening + time)
            if index < frozen:
                times = past.times[index]
                arrival, start, time = (each - opening for each in times)
                time = max(time, ready - opening) if index < len(route) else time
            is_customer = index <= len(route)
            delivered += self.demand[node] * is_customer
            there = start if index < frozen else arrival  # a delay can strike while it waits
            lateness = there - late if self._exceeds(there, late) else 0.0
            if lateness and not self.rules.soft_windows and index >= frozen:
                end = "ends its shift" if vehicle.end is None else "reaches the depot"
                place = f"reaches customer {ids[node]}" if is_customer else end
                violations.append(f"{place} late by {lateness:g}")
            misses = (max(0.0, early - arrival), lateness)
            stops.append(Stop(node, *times, delivered, *misses, loads[min(index, len(route))]))

        load, duration = max(loads), time - leaves
        # What is on board already is a fact, whatever its weight turns out to be.
        rises = [now for before, now in pairwise(loads[frozen - 1 :]) if now > before]
        if (max(rises, default=0) if frozen else load) > tolerances.load_limit(vehicle.capacity):
            violations.append(f"carries {load:.8g}, over capacity {vehicle.capacity:.8g}")
        if distance > tolerances.distance_limit(vehicle.max_distance):
            violations.append(f"is {distance:g} long, over max_distance {vehicle.max_distance:g}")
        overtime = 0.0
        if self._exceeds(time, leaves + vehicle.max_duration):
            overtime = duration - vehicle.max_duration
            violations.append(f"lasts {duration:g}, over max_duration {vehicle.max_duration:g}")
        earliness, lateness = sum(s.earliness for s in stops), sum(s.lateness for s in stops)
        if frozen > len(route):  # there is nothing left that a plan could change
            violations = []
        shown = stops[:-1] if vehicle.end is None else stops
        return Trip(
            vehicle, shown, distance, duration, load, earliness, lateness, overtime, violations
        )

    def _departure(self, earliest: float, visits: list[_Visit]) -> float:
        """The first moment that gives the least duration and makes nobody later than need be."""
        if not self.rules.departure_floats:
            return earliest
        time, waited, slack = earliest, 0.0, math.inf
        for _, _, travel_time, early, late, service in visits:
            time += travel_time
            if waited + late - time < slack:
                slack = min(slack, waited + max(late - time, 0.0))
            if time < early:
                waited, time = waited + early - time, early
            time += service
        return earliest + min(waited, slack)

    def _loads(self, route: Sequence[int], past: Past, violations: list[str]) -> list[float]:
        """On leaving the start and each customer. Adds what is wrong with the order of stops."""
        ids, loads = self.instance.ids, [sum(self.demand[customer] for customer in route)]
        if past.times:
            loads[0] = max(loads[0], past.load)
            violations += [
                f"has left without the goods for {ids[customer]}"
                for customer in route[len(past.times) - 1 :]
                if self.instance.is_delivery[customer] and customer not in past.loaded
            ]
        on_board, has_picked_up = {}, False
        for customer in route:
            change = self.pickup[customer] - self.demand[customer]
            if has_picked_up and self.demand[customer] and self.rules.pickups_last:
                violations.append(f"delivers to customer {ids[customer]} after a pickup")
            has_picked_up |= self.pickup[customer] > 0
            if shipment := self.shipped.get(customer):
                if customer == shipment.origin:
                    on_board[shipment.target] = shipment
                    change += shipment.amount
                elif on_board.pop(customer, None):
                    change -= shipment.amount
                else:
                    origin = ids[shipment.origin]
                    violations.append(f"reaches {ids[customer]} without the shipment from {origin}")
            loads.append(max(loads[-1] + change, 0.0))
        violations += [
            f"does not take the shipment from {ids[origin]} on to {ids[target]}"
            for origin, target, _ in on_board.values()
            if origin not in route[: max(len(past.times) - 1, 0)]
        ]
        return loads

    def _exceeds(self, time: float, limit: float) -> bool:
        return time > limit and time > tolerances.time_limit(limit, self.long_leg, self.opening)


def drive_alone(
    instance: Instance,
    rules: Rules,
    vehicle: Vehicle,
    customers: Iterable[int],
    *,
    ready: float = -math.inf,
    capped: bool = False,
) -> Iterator[Trip]:
    """A trip for each customer, or its shipment, alone, by a vehicle that is `ready` then."""
    driver = Driver(instance, rules.on(instance), capped=capped)
    routes = [driver.shipped[c][:2] if c in driver.shipped else (c,) for c in customers]
    for route, visits in zip(routes, driver.visits(routes, [vehicle] * len(routes)), strict=True):
        yield driver.trip(route, vehicle, visits, ready)


def ready_after(trips: Sequence[Trip], rules: Rules) -> float:
    """When the next vehicle can begin: on the fleet clock, once the last of these is back."""
    return trips[-1].stops[-1].departure if trips and rules.clock == "fleet" else -math.inf
