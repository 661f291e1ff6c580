"""Why a plan leaves a customer out, going by the trips that `evaluate`'s driver makes."""

from collections import Counter

from tcvrp_env.files.formatting import format_amount, format_time, vehicle_label
from tcvrp_env.problem.driving import Trip, drive_alone
from tcvrp_env.problem.plan import Plan


def unserved_reasons(plan: Plan) -> dict[str, str]:
    """For each unserved customer's id, what a trip for it alone would break, if anything."""
    instance, reasons = plan.instance, dict[int, str]()
    used = Counter(map(instance.kind_of, plan.vehicles))
    failures: dict[int, tuple[int, Trip]] = {}  # the nearest miss, and its kind of vehicle
    is_free = [used[index] < kind.count for index, kind in enumerate(instance.fleet)]
    # A free vehicle that could serve a customer says more than one in use, so those come first.
    for index in sorted(range(len(is_free)), key=lambda index: not is_free[index]):
        left = [customer for customer in plan.unserved if customer not in reasons]
        trips = drive_alone(instance, plan.rules, instance.fleet[index], left)
        for customer, trip in zip(left, trips, strict=True):
            if not trip.violations:
                reasons[customer] = _passed_over(plan, customer, is_free[index])
            elif customer not in failures or _shortfall(trip) < _shortfall(failures[customer][1]):
                failures[customer] = index, trip
    return {
        instance.ids[customer]: reasons.get(customer) or _impossible(plan, *failures[customer])
        for customer in plan.unserved
    }


def _shortfall(trip: Trip) -> tuple[int, float, float]:
    return len(trip.violations), trip.lateness, -trip.vehicle.capacity


def _passed_over(plan: Plan, customer: int, is_vehicle_free: bool) -> str:
    instance = plan.instance
    if (prize := instance.prize[customer]) == 0:
        return "it may wait, at no cost"
    if prize < float("inf"):
        return f"it is optional, and the plan gives up its prize of {format_amount(prize)}"
    if len(plan.routes) >= instance.vehicles:
        return f"the whole fleet of {instance.vehicles} is in use, and no route includes it"
    if not is_vehicle_free:
        return "every vehicle that could serve it is in use, and no route includes it"
    if plan.rules.clock == "fleet":
        return "no route includes it in the time that the fleet shares"
    return "no route includes it, though a free vehicle could serve it"


def _impossible(plan: Plan, kind: int, trip: Trip) -> str:
    instance, reason = plan.instance, f"a trip for it alone {trip.violations[0]}"
    late = [stop for stop in trip.stops if stop.lateness and not plan.rules.soft_windows]
    if len(late) == len(trip.violations):  # times on the clock say more than "late by 17.3"
        stop = late[0]
        times = (stop.arrival - stop.lateness, stop.arrival)
        limit, arrival = (format_time(instance, time, seconds=True) for time in times)
        reason = f"the day ends at {limit}, and a direct trip is back at {arrival}"
        if stop.node >= instance.depots:
            is_shipped = instance.partner[stop.node]
            window = f"the window of {instance.ids[stop.node]}" if is_shipped else "its window"
            reason = f"{window} closes at {limit}, and a direct trip arrives at {arrival}"
    if len(instance.fleet) == 1:
        return reason
    label = vehicle_label(instance, instance.first_vehicles[kind])
    return f"no vehicle can serve it alone; for {label}, {reason}"
