"""Why a plan leaves a customer out, going by the trips that `evaluate`'s driver makes."""

from collections import Counter
from collections.abc import Iterator

from tcvrp_env.files.formatting import (
    format_amount,
    format_load,
    format_time,
    overtime,
    vehicle_label,
)
from tcvrp_env.problem.driving import Driver, Trip, drive_alone
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.tolerances import load_limit

_MAX_STOPS_DRIVEN = 300_000  # to try the unserved on every route; a second's work


def unserved_reasons(plan: Plan) -> dict[str, str]:
    """For each unserved customer's id."""
    instance, reasons = plan.instance, _left_on_board(plan)
    used = Counter(map(instance.kind_of, {*plan.vehicles, *_absent(plan)}))
    failures: dict[int, tuple[int, Trip]] = {}  # the nearest miss, and its kind of vehicle
    is_free = [used[index] < kind.count for index, kind in enumerate(instance.fleet)]
    # A free vehicle that could serve a customer says more than one in use, so those come first.
    for index in sorted(range(len(is_free)), key=lambda index: not is_free[index]):
        left = [customer for customer in plan.unserved if customer not in reasons]
        trips = drive_alone(instance, plan.rules, instance.fleet[index], left, ready=_now(plan))
        for customer, trip in zip(left, trips, strict=True):
            if not trip.violations:
                reasons[customer] = _passed_over(plan, customer, is_free[index])
            elif customer not in failures or _shortfall(trip) < _shortfall(failures[customer][1]):
                failures[customer] = index, trip
    if in_use := [customer for customer, reason in reasons.items() if not reason]:
        impossible = set(plan.unserved) - reasons.keys()
        reasons |= zip(in_use, _crowded_out(plan, in_use, impossible), strict=True)
    return {
        instance.ids[customer]: reasons.get(customer) or _impossible(plan, *failures[customer])
        for customer in plan.unserved
    }


def _now(plan: Plan) -> float:
    return plan.progress.now if plan.progress else -float("inf")


def _absent(plan: Plan) -> list[int]:
    """Vehicles that have dropped out or are held up, and so do not count as free."""
    ready = plan.progress.ready if plan.progress else {}
    return [vehicle for vehicle, time in ready.items() if time > _now(plan)]


def _left_on_board(plan: Plan) -> dict[int, str]:
    instance, unserved, reasons = plan.instance, set(plan.unserved), {}
    pasts = plan.progress.pasts if plan.progress else ()
    for vehicle, route, trip, past in zip(
        plan.vehicles, plan.routes, plan.trips, pasts, strict=False
    ):
        carried = past.loaded if trip.stops[-1].departure > _now(plan) else ()
        for customer in unserved.intersection([*carried, *instance.partner[route].tolist()]):
            if instance.prize[customer] < float("inf"):
                reasons[customer] = _passed_over(plan, customer, is_vehicle_free=False)
                continue
            late = format_time(instance, instance.late[customer])
            limits = f"by {late} and keep" if late else "and keep"
            reasons[customer] = (
                f"it is on board of {vehicle_label(instance, vehicle)}, which cannot bring it "
                f"{limits} to its other stops and limits"
            )
    return reasons


def _shortfall(trip: Trip) -> tuple[int, float, float]:
    return len(trip.violations), trip.lateness, -trip.vehicle.capacity


def _passed_over(plan: Plan, customer: int, is_vehicle_free: bool) -> str:
    """Empty if the reason lies with the vehicles that are in use."""
    if (prize := plan.instance.prize[customer]) == 0:
        return "it may wait, at no cost"
    if prize < float("inf"):
        return f"it is optional, and the plan gives up its prize of {format_amount(prize)}"
    if not is_vehicle_free:
        return ""
    if plan.rules.clock == "fleet":
        return "no route includes it in the time that the fleet shares"
    return "no route includes it, though a free vehicle could serve it"


def _crowded_out(plan: Plan, customers: list[int], impossible: set[int]) -> Iterator[str]:
    instance = plan.instance
    if plan.progress:
        reason = "no vehicle was found that is free for it in time, given what is under way"
        yield from [reason] * len(customers)
        return
    room = sum(kind.count * kind.capacity for kind in instance.fleet)
    counted = [
        row
        for row in (*plan.missing, *(c for r in plan.routes for c in r))
        if row not in impossible
    ]
    wanted = counted if plan.rules.serve_all else list(instance.customers)
    deliveries, pickups = (
        amounts[wanted].sum() - room for amounts in (instance.demand, instance.pickup)
    )
    stops = sum(len(route) ** (3 if instance.shipments else 2) for route in plan.routes)
    for index, customer in enumerate(customers):
        excess = max(
            deliveries * (instance.demand[customer] > 0), pickups * (instance.pickup[customer] > 0)
        )
        if excess > load_limit(room) - room:
            yield f"the day is {format_load(instance, excess)} over the fleet's capacity"
        elif (index + 1) * stops > _MAX_STOPS_DRIVEN or plan.rules.clock == "fleet":
            yield "every vehicle that could serve it is in use, and no route includes it"
        else:
            yield _what_blocks(plan, customer)


def _what_blocks(plan: Plan, customer: int) -> str:
    """From trying it at every place of every route."""
    instance, driver, has_room = plan.instance, Driver(plan.instance, plan.rules), False
    first, *rest = driver.shipped[customer][:2] if customer in driver.shipped else [customer]
    for vehicle, route, trip in zip(plan.vehicles, plan.routes, plan.trips, strict=True):
        places = range(len(route) + 1)
        pairs = [(a, b) for a in places for b in (places[a:] if rest else [a])]
        tried = [[*route[:a], first, *route[a:b], *rest, *route[b:]] for a, b in pairs]
        for each in driver.drive(tried, [trip.vehicle] * len(tried)):
            if not each.violations:
                return f"no route includes it, though {vehicle_label(instance, vehicle)} could"
            has_room |= each.load <= load_limit(trip.vehicle.capacity)
    if not has_room:
        return "no vehicle has room left for it"
    return "no vehicle with room for it can add it without breaking a window or a limit"


def _impossible(plan: Plan, kind: int, trip: Trip) -> str:
    instance, reason = plan.instance, f"a trip for it alone {trip.violations[0]}"
    late = [stop for stop in trip.stops if stop.lateness and not plan.rules.soft_windows]
    if len(late) == len(trip.violations):  # times on the clock say more than "late by 17.3"
        stop = late[0]
        times = (stop.arrival - stop.lateness, stop.arrival)
        limit, arrival = (format_time(instance, time, seconds=stop.lateness < 1) for time in times)
        reason = f"the day ends at {limit}, and a direct trip is back at {arrival}"
        if stop.node >= instance.depots:
            is_shipped = instance.partner[stop.node]
            window = f"the window of {instance.ids[stop.node]}" if is_shipped else "its window"
            reason = f"{window} closes at {limit}, and a direct trip arrives at {arrival}"
    elif trip.overtime and len(trip.violations) == 1:
        reason = f"a trip for it alone {overtime(instance, trip)}"
    if len(instance.fleet) == 1:
        return reason
    label = vehicle_label(instance, instance.first_vehicles[kind])
    return f"no vehicle can serve it alone; for {label}, {reason}"
