"""The judge of plans. It shares no arithmetic with the step, so that each checks the other."""

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Integral

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.instance import DEPOT, Instance, listed_instances
from tcvrp_env.problem.plan import Plan, Stop
from tcvrp_env.problem.rules import TOLERANCE, UNSERVED_SURCHARGE, Rules


def evaluate(
    instance: Instance, routes: Iterable[Iterable[int]], rules: str | Rules = "vrptw"
) -> Plan:
    """Drive `routes` (customers by row number, without the depot) and price them under `rules`."""
    [instance], rules = listed_instances([instance]), Rules.of(rules)
    driven = _checked_routes(instance, routes)
    distance, schedule = _drive(instance, driven, rules.wait, rules.clock)
    earliness, lateness = _window_costs(instance, rules, schedule)
    visits = Counter(customer for route in driven for customer in route)
    unserved = [c for c in range(1, instance.num_customers + 1) if c not in visits]
    violations = _violations(instance, rules, schedule, visits)

    deliverable = min(instance.vehicles * instance.capacity, float(instance.demand.sum()))
    undelivered = max(0.0, deliverable - float(instance.demand[list(visits)].sum()))
    balanced = bool(driven and rules.balance_penalty)
    spread = float(np.std([len(route) for route in driven])) if balanced else 0.0
    parts = {
        "distance": distance,
        "earliness": earliness,
        "lateness": lateness,
        "balance": rules.balance_penalty * instance.scale * spread,
        "unused_capacity": (
            rules.capacity_penalty * instance.scale * undelivered / instance.capacity
        ),
        "unserved_price": _unserved_price(instance, rules, unserved) if rules.serve_all else 0.0,
    }
    return Plan(
        routes=driven,
        cost=math.inf if violations else sum(parts.values()),
        feasible=not violations and not (rules.serve_all and unserved),
        unserved=unserved,
        violations=violations,
        instance=instance,
        rules=rules,
        schedule=schedule,
        **parts,
    )


def _checked_routes(instance: Instance, routes: Iterable[Iterable[int]]) -> list[list[int]]:
    try:
        listed = [list(route) for route in routes]
    except TypeError:
        raise InputError("routes must be lists of customers, such as [[3, 1], [2]]") from None
    for number, route in enumerate(listed, 1):
        for node in route:
            if not isinstance(node, int | Integral) or not 1 <= node <= instance.num_customers:
                customers = f"customers are 1 to {instance.num_customers}; leave the depot out"
                raise InputError(f"route {number} has {node!r}, but {customers}")
    return [[int(node) for node in route] for route in listed if route]


def _drive(
    instance: Instance, routes: list[list[int]], wait: bool, clock: str
) -> tuple[float, list[list[Stop]]]:
    """The distance driven and each route's stops."""
    tour = np.array([DEPOT, *(node for route in routes for node in (*route, DEPOT))])
    distances, durations = instance.legs(tour[:-1], tour[1:])
    nodes = tour[1:]
    # Counting from the depot's opening keeps a far-off origin from costing precision.
    opening = float(instance.early[DEPOT])
    windows = (instance.early[nodes] - opening, instance.late[nodes] - opening)
    columns = (nodes, durations, *windows, instance.service[nodes], instance.demand[nodes])

    schedule: list[list[Stop]] = []
    stops: list[Stop] = []
    time = delivered = 0.0
    for node, duration, early, late, service, demand in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        if not stops:
            time, delivered = (time if clock == "fleet" else 0.0), 0.0
            stops.append(Stop(DEPOT, opening + time, opening + time, opening + time, 0.0, 0.0, 0.0))
        arrival = time + duration
        start = max(arrival, early) if wait else arrival
        time, delivered = start + service, delivered + demand
        times = (opening + arrival, opening + start, opening + time)
        lateness = arrival - late if _exceeds(arrival, late) else 0.0
        stops.append(Stop(node, *times, delivered, max(0.0, early - arrival), lateness))
        if node == DEPOT:
            schedule.append(stops)
            stops = []
    return float(distances.sum()), schedule


def _exceeds(value: float, limit: float) -> bool:
    return value > limit + TOLERANCE * abs(limit)


def _window_costs(
    instance: Instance, rules: Rules, schedule: list[list[Stop]]
) -> tuple[float, float]:
    earliness = sum(stop.earliness for stops in schedule for stop in stops)
    lateness = sum(stop.lateness for stops in schedule for stop in stops)
    speed = instance.speed
    return speed * rules.early_penalty * earliness, speed * rules.late_penalty * lateness


def _unserved_price(instance: Instance, rules: Rules, unserved: list[int]) -> float:
    if not unserved:
        return 0.0
    distance, trips = _drive(instance, [[c] for c in unserved], rules.wait, "vehicle")
    surcharge = UNSERVED_SURCHARGE * instance.scale * len(unserved)
    return distance + sum(_window_costs(instance, rules, trips)) + surcharge


def _violations(
    instance: Instance, rules: Rules, schedule: list[list[Stop]], visits: Counter[int]
) -> list[str]:
    found = [
        f"customer {instance.ids[customer]} is visited {times} times"
        for customer, times in visits.items()
        if times > 1
    ]
    if len(schedule) > instance.vehicles:
        found.append(f"{len(schedule)} routes exceed the fleet of {instance.vehicles} vehicles")
    for number, stops in enumerate(schedule, 1):
        if _exceeds(load := stops[-1].delivered, instance.capacity):
            found.append(f"route {number} carries {load:g}, over capacity {instance.capacity:g}")
        for stop in stops:
            if stop.lateness and not rules.soft_windows:
                place = "the depot" if stop.node == DEPOT else f"customer {instance.ids[stop.node]}"
                found.append(f"route {number} reaches {place} late by {stop.lateness:g}")
    return found
