"""A plan at some moment, on today's orders: what is frozen, and who is held up."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count, check_number
from tcvrp_env.files.formatting import format_time, vehicle_label
from tcvrp_env.problem.progress import Past, Progress, Times, Timetable

_LEEWAY = 1.5  # the factor by which travel times may have changed since the plan was made


def frozen(
    old: Timetable,
    instance: Instance,
    rules: Rules,
    now: float,
    delays: Mapping[int, float],
    absent: Collection[int],
) -> Plan:
    """Without cancelled orders and absent vehicles. What is not frozen may break rules by now."""
    row_of = {label: row for row, label in enumerate(instance.ids) if row >= instance.depots}
    _check_belongs(old, instance, row_of)
    _check_now(old, instance, now)
    for vehicle in (*delays, *absent):
        check_count("a vehicle's number", vehicle, least=0, most=instance.vehicles - 1)
    delays = {vehicle: check_number("a delay", delay) for vehicle, delay in delays.items()}
    ready = dict(old.ready) | dict.fromkeys(absent, math.inf)

    routes, vehicles, pasts = [], [], []
    for index in sorted(range(len(old.routes)), key=lambda k: (old.vehicles[k], old.times[k][0])):
        vehicle, labels, times = old.vehicles[index], old.routes[index], old.times[index]
        route, past = [row_of[label] for label in labels if label in row_of], Past()
        has_begun = times[0].start < now
        if vehicle in absent and times[0].departure >= now:
            continue
        if vehicle in absent and times[-1].departure > now:
            raise InputError(
                f"{vehicle_label(instance, vehicle)} left at "
                f"{format_time(instance, times[0].departure)}, and can only drop out at the depot"
            )
        # A vehicle's delay falls on its first route that is not over.
        delay = delays.pop(vehicle, 0.0) if times[-1].departure > now else 0.0
        if has_begun:
            count = 2 + sum(each.departure <= now for each in times[1:-1])
            _check_kept(instance, vehicle, labels[: count - 1], row_of)
            last = route[count - 2] if count - 2 < len(labels) else None
            kept = [
                *times[: count - 1],
                _updated(times[count - 1], instance, rules, last, now, delay),
            ]
            on_board = labels if (earlier := old.loaded[index]) is None else earlier
            loaded = [row_of[label] for label in on_board if label in row_of]
            past = Past(kept, [row for row in loaded if instance.demand[row]], old.loads[index])
        elif delay:
            ready[vehicle] = times[0].start + delay
        if route:
            routes.append(route)
            vehicles.append(vehicle)
            pasts.append(past)
    for vehicle, delay in delays.items():  # those that are idle
        ready[vehicle] = max(now, ready.get(vehicle, now)) + delay
    return evaluate(instance, routes, rules, vehicles, Progress(now, pasts, ready))


def _updated(
    times: Times, instance: Instance, rules: Rules, customer: int | None, now: float, delay: float
) -> Times:
    """Of the last frozen stop. What has not yet happened there follows the delay and its window."""
    if times.start <= now:
        return times._replace(departure=times.departure + delay)
    arrival = times.arrival + delay * (times.arrival > now)
    if customer is None:
        return Times(arrival, arrival, arrival)
    start = max(arrival, now + delay, instance.early[customer] if rules.wait else now)
    if math.isclose(start, times.start, abs_tol=1e-9) and arrival == times.arrival:
        return times
    return Times(arrival, float(start), float(start + instance.service[customer]))


def _check_kept(
    instance: Instance, vehicle: int, labels: Sequence[str], row_of: Mapping[str, int]
) -> None:
    for label in labels:
        if label not in row_of:
            raise InputError(
                f"{vehicle_label(instance, vehicle)} has been to {label!r} or is on its way there, "
                "but the orders lack it: only a later stop can be cancelled"
            )


def _check_belongs(old: Timetable, instance: Instance, row_of: Mapping[str, int]) -> None:
    labels = [label for route in old.routes for label in route]
    if labels and not row_of.keys() & labels:
        raise InputError(f"the plan is not for these orders: none of its ids, as {labels[0]!r}, is")
    if (vehicles := max(old.vehicles, default=0) + 1) > instance.vehicles:
        raise InputError(f"the plan uses vehicle {vehicles}, but the fleet has {instance.vehicles}")
    legs = []  # planned and present travel times, where no delay can have stretched the first
    for vehicle, route, times in zip(old.vehicles, old.routes, old.times, strict=True):
        kind = instance.fleet[instance.kind_of(vehicle)]
        if len(times) != len(route) + 1 + (kind.end is not None):
            raise InputError("the plan is not for this fleet: only one of them has open routes")
        stops = zip([kind.start, *map(row_of.get, route), kind.end], times, strict=False)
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


def _check_now(old: Timetable, instance: Instance, now: float) -> None:
    opening, closing = instance.opening, float(instance.late[: instance.depots].max())
    shown, start, end = (format_time(instance, time) for time in (now, opening, closing))
    if not opening <= now <= closing:
        day = f"from {start} to {end}" if end else f"from {start} on"
        raise InputError(f"now is {shown}, which is outside the day, {day}")
    if old.now is not None and now < old.now:
        raise InputError(
            f"now is {shown}, but the plan was made at {format_time(instance, old.now)}"
        )
