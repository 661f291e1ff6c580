"""The judge of plans. It shares no arithmetic with the step, so that each checks the other."""

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Integral

import numpy as np

from tcvrp_env.errors import InputError, check_count
from tcvrp_env.problem.driving import Driver, Trip, drive_alone
from tcvrp_env.problem.instance import Instance, listed_instances
from tcvrp_env.problem.plan import Costs, Plan, split_actions
from tcvrp_env.problem.progress import Progress
from tcvrp_env.problem.rules import UNSERVED_SURCHARGE, Rules


def evaluate(
    instance: Instance,
    routes: Iterable[Iterable[int]],
    rules: str | Rules = "vrptw",
    vehicles: Iterable[int] | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Drive `routes` (customers by row number, without depots) and price them under `rules`.

    `vehicles` has each route's vehicle, by its number in the fleet. By default route k has
    vehicle k, so an empty route keeps a vehicle home. `progress` is that of a replanned plan.
    """
    [instance] = listed_instances([instance])
    rules = Rules.of(rules).on(instance)
    driven, numbers = _assigned(instance, _checked_routes(instance, routes), vehicles)
    kinds = [instance.fleet[instance.kind_of(number)] for number in numbers]
    driver = Driver(instance, rules)
    if progress is None:
        trips = list(driver.drive(driven, kinds, chained=rules.clock == "fleet"))
    elif len(progress.pasts) == len(driven):
        trips = list(driver.drive_on(driven, numbers, progress))
    else:
        raise InputError(f"the progress is of {len(progress.pasts)} routes, not {len(driven)}")
    visits = Counter(customer for route in driven for customer in route)
    unserved = [customer for customer in instance.customers if customer not in visits]
    missing = np.array(unserved, int)[rules.required(instance)[unserved]].tolist()
    violations = _violations(instance, trips, sorted({*numbers}) if progress else numbers, visits)

    room = sum(kind.count * kind.capacity for kind in instance.fleet)
    deliverable = min(room, float(instance.demand.sum()))
    undelivered = max(0.0, deliverable - float(instance.demand[list(visits)].sum()))
    balanced = bool(driven and rules.balance_penalty)
    spread = float(np.std([len(route) for route in driven])) if balanced else 0.0
    prizes = instance.prize[unserved]
    costs = Costs(
        **_driving_costs(instance, rules, trips),
        balance=rules.balance_penalty * instance.scale * spread,
        unused_capacity=rules.capacity_penalty * instance.scale * undelivered / instance.capacity,
        unserved_price=float(unserved_prices(instance, rules, missing).sum()),
        lost_prizes=float(prizes[np.isfinite(prizes)].sum()),
    )
    cost = math.inf if violations else sum(costs)
    found = (cost, unserved, missing, violations, costs)
    return Plan(driven, numbers, *found, instance, rules, trips, progress)


def plan_of_actions(instance: Instance, actions: Iterable[int], rules: str | Rules) -> Plan:
    """The plan that an episode drove. After a dead end, it leaves out what was still on board."""
    routes, vehicles = split_actions(map(int, actions), instance.counts)
    plan = evaluate(instance, routes, rules, vehicles)
    stranded = {each.origin for each in instance.shipments if each.target in plan.unserved}
    if not stranded.difference(plan.unserved):
        return plan
    routes[-1] = [customer for customer in routes[-1] if customer not in stranded]
    plan = evaluate(instance, routes, rules, vehicles)
    # Without the triangle inequality, the shorter route may be the slower one.
    return evaluate(instance, routes[:-1], rules, vehicles[:-1]) if plan.violations else plan


def unserved_prices(instance: Instance, rules: Rules, customers: list[int]) -> np.ndarray:
    """What a trip for each alone would cost in the dearest kind of vehicle, plus the surcharge."""
    dearest = np.zeros(len(customers))
    for kind in instance.fleet if customers else ():
        trips = drive_alone(instance, rules, kind, customers, capped=True)
        costs = [sum(_driving_costs(instance, rules, [trip]).values()) for trip in trips]
        dearest = np.maximum(dearest, costs)
    return dearest + UNSERVED_SURCHARGE * instance.scale


def _driving_costs(instance: Instance, rules: Rules, trips: list[Trip]) -> dict[str, float]:
    distance = surcharge = fixed = duration = earliness = lateness = 0.0
    for trip in trips:
        distance += trip.distance
        if trip.distance < math.inf:
            surcharge += (trip.vehicle.distance_cost - 1) * trip.distance
        fixed += trip.vehicle.fixed_cost
        duration += trip.vehicle.duration_cost * trip.duration
        earliness, lateness = earliness + trip.earliness, lateness + trip.lateness
    return {
        "distance": distance,
        "earliness": instance.speed * rules.early_penalty * earliness,
        "lateness": instance.speed * rules.late_penalty * lateness,
        "fixed_cost": fixed,
        "distance_surcharge": surcharge,
        "duration_cost": duration,
    }


def _checked_routes(instance: Instance, routes: Iterable[Iterable[int]]) -> list[list[int]]:
    try:
        listed = [list(route) for route in routes]
    except TypeError:
        raise InputError("routes must be lists of customers, such as [[3, 1], [2]]") from None
    first, last = instance.depots, instance.num_nodes - 1
    for number, route in enumerate(listed, 1):
        for node in route:
            if not isinstance(node, int | Integral) or not first <= node <= last:
                customers = f"customers are {first} to {last}; leave the depot out"
                raise InputError(f"route {number} has {node!r}, but {customers}")
    return [[int(node) for node in route] for route in listed]


def _assigned(
    instance: Instance, routes: list[list[int]], vehicles: Iterable[int] | None
) -> tuple[list[list[int]], list[int]]:
    """The routes that are not empty, and their vehicles."""
    if vehicles is None:
        if len(instance.fleet) == 1:  # like vehicles: it makes no difference which stay home
            routes = [route for route in routes if route]
        numbers = list(range(len(routes)))
    elif not isinstance(vehicles, Iterable):
        raise InputError(f"vehicles must list a number for each route, not {vehicles!r}")
    else:
        last = instance.vehicles - 1
        numbers = [check_count("a vehicle's number", each, least=0, most=last) for each in vehicles]
        if len(numbers) != len(routes):
            raise InputError(f"there are {len(numbers)} vehicles for {len(routes)} routes")
    used = [index for index, route in enumerate(routes) if route]
    return [routes[index] for index in used], [numbers[index] for index in used]


def _violations(
    instance: Instance, trips: list[Trip], vehicles: list[int], visits: Counter[int]
) -> list[str]:
    found = [
        f"customer {instance.ids[customer]} is visited {times} times"
        for customer, times in visits.items()
        if times > 1
    ]
    if (routes := max(vehicles, default=0) + 1) > instance.vehicles:
        found.append(f"{routes} routes exceed the fleet of {instance.vehicles} vehicles")
    drives = Counter(vehicles)
    found += [
        f"vehicle {each} drives {count} routes" for each, count in drives.items() if count > 1
    ]
    return found + [
        f"route {number} {violation}"
        for number, trip in enumerate(trips, 1)
        for violation in trip.violations
    ]
