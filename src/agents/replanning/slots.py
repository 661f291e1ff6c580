"""The routes that can still be changed or begun, each as a kind of vehicle in the remainder."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tcvrp_env import Plan, Vehicle
from tcvrp_env.problem.progress import Past, Progress
from tcvrp_env.problem.remainder import LEAST_ROOM

_MOST_FURTHER_TRIPS = 100  # of vehicles that are not yet on their way home; the first to be back


class Slot(NamedTuple):
    kind: Vehicle  # with what is left of its limits, and starting where it becomes free
    vehicles: list[int]  # several if they are alike and unused
    route: int | None = None  # in the plan, if it has one
    aboard: frozenset[int] = frozenset()  # the customers whose goods are on it


def frozen_count(route: list[int], past: Past) -> int:
    """Of the route's customers."""
    return min(max(len(past.times) - 1, 0), len(route))


def is_closed(route: list[int], past: Past) -> bool:
    """It is on its way to its end, or there."""
    return len(past.times) > len(route) + 1


def goods_on_board(plan: Plan, route: list[int], past: Past) -> set[int]:
    """Whose they are, after the frozen stops."""
    done = set(route[: frozen_count(route, past)])
    targets = {each.target for each in plan.instance.shipments if each.origin in done}
    return targets.union(past.loaded) - done


def open_slots(plan: Plan, progress: Progress, further_trips: bool) -> list[Slot]:
    """A route that another of its vehicle's follows must end by when it does now.

    With `further_trips`, vehicles may go out again that still have an open route, and goods that
    no route delivers are given up.
    """
    instance, chains = plan.instance, defaultdict[int, list[int]](list)
    for index, vehicle in enumerate(plan.vehicles):
        chains[vehicle].append(index)
    by_return = sorted(chains, key=lambda each: plan.schedule[chains[each][-1]][-1].departure)
    again = by_return[: _MOST_FURTHER_TRIPS * further_trips]

    slots: list[Slot] = []
    for vehicle in sorted({*chains, *progress.ready}):
        slots += _of_vehicle(
            plan, progress, vehicle, chains[vehicle], vehicle in again, further_trips
        )
    for first, kind in zip(instance.first_vehicles, instance.fleet, strict=True):
        unused = (each for each in range(first, first + kind.count) if each not in chains)
        if spare := list(islice(unused, instance.num_customers)):
            slots += _at_depot(replace(kind, count=len(spare)), spare, progress.now, kind.late)
    return slots


def _of_vehicle(
    plan: Plan, progress: Progress, vehicle: int, chain: list[int], again: bool, gives_up: bool
) -> Iterator[Slot]:
    kind = replace(plan.instance.fleet[plan.instance.kind_of(vehicle)], count=1)
    ready, late = max(progress.now, progress.ready.get(vehicle, -math.inf)), kind.late
    is_done = not chain or is_closed(plan.routes[chain[-1]], progress.pasts[chain[-1]])
    goes_again = not chain or (kind.end == kind.start and (again or is_done))
    for index in chain:
        route, past, trip = plan.routes[index], progress.pasts[index], plan.trips[index]
        ends, is_followed = trip.stops[-1].departure, goes_again or index != chain[-1]
        if past.times or is_followed:  # its shift runs from the first departure, over all trips
            late = min(late, trip.stops[0].departure + kind.max_duration)
        due = min(late, ends) if is_followed else late
        if not past.times:
            limits_shift = is_followed and kind.max_duration < math.inf
            begins = max(ready, trip.stops[0].start) if limits_shift else ready
            yield from _at_depot(kind, [vehicle], begins, due, index)
        elif not is_closed(route, past):
            yield _on_road(
                plan, progress, replace(kind, late=max(due, kind.early)), index, gives_up
            )
        kind, ready = replace(kind, fixed_cost=0.0), max(ready, ends)
    if goes_again:
        yield from _at_depot(kind, [vehicle], ready, late)


def _at_depot(
    kind: Vehicle, vehicles: list[int], ready: float, late: float, route: int | None = None
) -> Iterator[Slot]:
    if (early := max(kind.early, ready)) < math.inf and early <= late:
        yield Slot(replace(kind, early=early, late=late), vehicles, route)


def _on_road(plan: Plan, progress: Progress, kind: Vehicle, index: int, gives_up: bool) -> Slot:
    instance, route, past = plan.instance, plan.routes[index], progress.pasts[index]
    stops = plan.schedule[index][: len(past.times)]
    aboard, here = goods_on_board(plan, route, past), stops[-1]
    aboard &= set(route) if gives_up else aboard
    free, nodes = max(here.departure, progress.now), [stop.node for stop in stops]
    shipped = sum(
        each.amount for each in instance.shipments if each.target in aboard and each.origin in nodes
    )
    goods = shipped + instance.demand[list(aboard.intersection(past.loaded))].sum()
    driven = float(instance.legs(nodes[:-1], nodes[1:])[0].sum())
    left = replace(
        kind,
        start=here.node,
        early=free,
        late=max(kind.late, free),
        capacity=max(kind.capacity - max(here.load - goods, 0.0), goods, LEAST_ROOM),
        max_distance=max(kind.max_distance - driven, 0.0),
        max_duration=max(kind.max_duration - (free - stops[0].departure), 0.0),
        fixed_cost=0.0,
    )
    return Slot(left, [plan.vehicles[index]], index, frozenset(aboard))
