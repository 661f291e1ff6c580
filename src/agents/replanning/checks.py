"""Whether a plan belongs to today's orders and fleet, and a moment to its day."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from tcvrp_env import InputError, Instance
from tcvrp_env.files.formatting import format_time, vehicle_label
from tcvrp_env.problem.progress import Timetable

_LEEWAY = 1.5  # the factor by which travel times may have changed since the plan was made
_SAME_PLACE = 0.01  # of the map's side, which allows for coordinates that were saved rounded


def check_belongs(old: Timetable, instance: Instance) -> None:
    labels = [label for route in old.routes for label in route]
    if labels and not instance.row_of.keys() & labels:
        raise InputError(f"the plan is not for these orders: none of its ids, as {labels[0]!r}, is")
    if (vehicles := max(old.vehicles, default=0) + 1) > instance.vehicles:
        raise InputError(f"the plan uses vehicle {vehicles}, but the fleet has {instance.vehicles}")
    for vehicle, name in zip(old.vehicles, old.names, strict=True):
        if name and name != (present := instance.fleet[instance.kind_of(vehicle)].name):
            raise InputError(
                f"vehicle {vehicle + 1} is {name!r} in the plan, but {present!r} in the fleet: "
                "keep the fleet's rows as they were, and give --absent for one that drops out"
            )
    _check_legs(old, instance)
    are_row_numbers = set(instance.ids) == set(map(str, range(instance.num_nodes)))
    for label in _elsewhere(old, instance, labels if are_row_numbers else ()):
        raise InputError(
            f"order {label} is at another place than in the plan. Ids that only count the rows "
            "shift when one is removed: give the orders an id column with the plan's numbers"
        )


def check_kept(old: Timetable, instance: Instance, vehicle: int, frozen: Sequence[str]) -> None:
    faults = dict.fromkeys(_elsewhere(old, instance, frozen), "its place has changed")
    faults |= {label: "the orders lack it" for label in frozen if label not in instance.row_of}
    for label, fault in faults.items():
        raise InputError(
            f"{vehicle_label(instance, vehicle)} has been to {label!r} or is on its way there, "
            f"but {fault}: only a later stop can be cancelled or moved"
        )


def check_now(old: Timetable, instance: Instance, now: float) -> None:
    opening, closing = instance.opening, float(instance.late[: instance.depots].max())
    shown, start, end = (format_time(instance, time) for time in (now, opening, closing))
    if not opening <= now <= closing:
        day = f"from {start} to {end}" if end else f"from {start} on"
        raise InputError(f"now is {shown}, which is outside the day, {day}")
    if old.now is not None and now < old.now:
        raise InputError(
            f"now is {shown}, but the plan was made at {format_time(instance, old.now)}"
        )


def _elsewhere(old: Timetable, instance: Instance, labels: Iterable[str]) -> list[str]:
    if instance.coords is None:
        return []
    near, row_of = _SAME_PLACE * np.ptp(instance.coords, axis=0).max(), instance.row_of
    known = (label for label in labels if label in old.places and label in row_of)
    return [k for k in known if np.abs(instance.coords[row_of[k]] - old.places[k]).max() > near]


def _check_legs(old: Timetable, instance: Instance) -> None:
    legs = []  # planned and present travel times, where no delay can have stretched the first
    for vehicle, route, times in zip(old.vehicles, old.routes, old.times, strict=True):
        kind = instance.fleet[instance.kind_of(vehicle)]
        if len(times) != len(route) + 1 + (kind.end is not None):
            raise InputError("the plan is not for this fleet: only one of them has open routes")
        stops = zip([kind.start, *map(instance.row_of.get, route), kind.end], times, strict=False)
        legs += [
            (there.arrival - here.departure, float(instance.legs(origin, target)[1]))
            for (origin, here), (target, there) in pairwise(stops)
            if origin is not None and target is not None
            if old.now is None or here.start > old.now
        ]
    slack = instance.extent[1] / 500
    fits = [max(pair) <= _LEEWAY * min(pair) + slack for pair in legs]
    if 2 * sum(fits) < len(fits):
        raise InputError(
            "the plan is not for these orders: most of its legs take another time here, so the "
            "places or the speed differ"
        )
