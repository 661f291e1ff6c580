"""A plan at some moment, on today's orders: what is frozen, and who is held up."""

import math
from collections.abc import Collection, Mapping

from agents.replanning.checks import check_belongs, check_kept, check_now
from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count, check_number
from tcvrp_env.files.formatting import format_time, vehicle_label
from tcvrp_env.problem.progress import Past, Progress, Times, Timetable


def frozen(
    old: Timetable,
    instance: Instance,
    rules: Rules,
    now: float,
    delays: Mapping[int, float],
    absent: Collection[int],
) -> Plan:
    """Without cancelled orders and absent vehicles. What is not frozen may break rules by now."""
    check_belongs(old, instance)
    check_now(old, instance, now)
    for vehicle in (*delays, *absent):
        check_count("a vehicle's number", vehicle, least=0, most=instance.vehicles - 1)
    delays = {vehicle: check_number("a delay", delay) for vehicle, delay in delays.items()}
    ready, row_of = dict(old.ready) | dict.fromkeys(absent, math.inf), instance.row_of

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
            check_kept(old, instance, vehicle, labels[: count - 1])
            last = route[count - 2] if count - 2 < len(labels) else None
            kept = [
                *times[: count - 1],
                _updated(times[count - 1], instance, rules, last, now, delay),
            ]
            on_board = labels if (earlier := old.loaded[index]) is None else earlier
            past = Past.of(kept, on_board, old.loads[index], instance)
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
