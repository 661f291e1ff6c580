"""A plan in its reader's terms: ids, clock times, and vehicles counted from 1."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise

from tcvrp_env.errors import InputError
from tcvrp_env.files.clock import format_clock
from tcvrp_env.problem.driving import Stop, Trip
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import Rules

SCHEDULE_COLUMNS = (
    "vehicle", "stop", "id", "arrival", "wait", "start", "departure", "load", "lateness",
    "early", "late",
)  # fmt: skip
AMOUNT_COLUMNS = ("unload", "pick_up")
_PARTS = {  # the others are "Cost of" their names
    "unserved_price": "Cost of unserved",
    "lost_prizes": "Prizes lost",
    "fixed_cost": "Fixed costs",
    "distance_surcharge": "Distance surcharge",
    "duration_cost": "Cost of duration",
}


def format_amount(value: float, decimals: int = 3) -> str:
    """Without an exponent or trailing zeros."""
    return f"{value:z.{decimals}f}".rstrip("0").rstrip(".")


def format_time(instance: Instance, time: float, *, seconds: bool = False) -> str:
    """On the instance's clock; empty for no limit."""
    if math.isinf(time):
        return ""
    return format_clock(time, seconds=seconds) if instance.clock_times else format_amount(time)


def in_minutes(instance: Instance) -> bool:
    return instance.clock_times or instance.geographic


def format_span(instance: Instance, time: float, decimals: int = 1) -> str:
    if in_minutes(instance):
        return f"{format_amount(time / 60, decimals)} h"
    return format_amount(time)


def format_load(instance: Instance, amount: float) -> str:
    return f"{format_amount(amount)} {instance.load_unit}".strip()


def has_loads(instance: Instance) -> bool:
    return bool(instance.demand.any() or instance.pickup.any() or instance.shipments)


def position(instance: Instance, node: int) -> dict[str, str]:
    """By the names of its columns."""
    if instance.coords is None:
        return {}
    names = ("lat", "lon") if instance.geographic else ("x", "y")
    return {
        k: format_amount(v, 6) for k, v in zip(names, instance.coords[node].tolist(), strict=True)
    }


def title(plan: Plan) -> str:
    return plan.instance.name or "Plan"


def _distance_unit(instance: Instance) -> str:
    if instance.durations is not None and instance.distances is None and instance.speed == 1:
        return " (travel time)"
    return " km" if instance.geographic else ""


def _rules_text(rules: Rules) -> str:
    """The preset, and whatever differs from it."""
    preset = vars(Rules.of(rules.family))
    changes = [f"{name}={value}" for name, value in vars(rules).items() if value != preset[name]]
    return f"{rules.family} ({', '.join(changes)})" if changes else rules.family


def overview(plan: Plan) -> dict[str, str]:
    """The figures that head a summary or a report."""
    instance = plan.instance
    figures = {
        "Feasible": "yes" if plan.feasible else "no",
        "Cost": "none, as a rule is broken" if plan.violations else format_amount(plan.cost),
        "Distance": format_amount(plan.distance) + _distance_unit(instance),
    }
    for name, value in plan.parts.items():
        if value and name != "distance":
            figures[_PARTS.get(name, f"Cost of {name.replace('_', ' ')}")] = format_amount(value)
    shifts, waiting = (sum(map(measure, plan.trips)) for measure in (_shift, _waiting))
    figures["Hours" if in_minutes(instance) else "Time"] = (
        f"{format_span(instance, shifts)}, of which {format_span(instance, waiting)} waiting"
    )
    figures["Served"] = f"{plan.served} of {instance.num_customers} customers"
    figures["Vehicles"] = f"{len(set(plan.vehicles))} of {instance.vehicles}"
    if has_loads(instance):
        load = format_load(instance, sum(trip.load for trip in plan.trips))
        figures["Load"] = f"{load}, {plan.fill:.0%} full"
    if plan.progress:
        figures["Replanned"] = f"at {format_time(instance, plan.progress.now)}"
    return figures | {"Rules": f"{_rules_text(plan.rules)}, {instance.rounding} rounding"}


def changes(plan: Plan) -> dict[str, list[str]]:
    """What a dispatcher must hear of a replanned plan, by heading."""
    if plan.progress is None:
        return {"Moved": [], "Late": []}
    instance, former, moved, late = plan.instance, plan.progress.moved, [], []
    for vehicle, trip in zip(plan.vehicles, plan.trips, strict=True):
        label = vehicle_label(instance, vehicle)
        for stop in trip.stops:
            name = instance.ids[stop.node]
            if stop.node in former:
                moved.append(
                    f"{name}: from {vehicle_label(instance, former[stop.node])} to {label}"
                )
            if stop.lateness:
                verb = "begins" if stop.wait else "arrives"
                late.append(f"{name}: {label} {verb} at {format_time(instance, stop.start)}")
        if trip.overtime:
            late.append(f"{label} {overtime(instance, trip)}")
    return {"Moved": moved, "Late": late}


def overtime(instance: Instance, trip: Trip) -> str:
    """Loading included, as in a sheet's longest shift."""
    limit = _shift(trip) - trip.overtime
    took, most = (format_span(instance, each, decimals=2) for each in (_shift(trip), limit))
    return f"takes {took}, over the longest shift of {most}"


def _shift(trip: Trip) -> float:
    """Loading included."""
    return trip.stops[-1].departure - trip.stops[0].start


def _waiting(trip: Trip) -> float:
    return sum(stop.wait for stop in trip.stops)


def vehicle_label(instance: Instance, vehicle: int) -> str:
    name = instance.fleet[instance.kind_of(vehicle)].name
    return f"vehicle {vehicle + 1}" + (f" {name}" if name else "")


def find_vehicle(instance: Instance, text: str) -> int:
    """From its number as files count them, or from its name."""
    text = text.strip()
    named = [k for k, kind in enumerate(instance.fleet) if kind.name.casefold() == text.casefold()]
    if len(named) == 1 and instance.fleet[named[0]].count == 1:
        return instance.first_vehicles[named[0]]
    if text.isdecimal() and 1 <= int(text[:18]) <= instance.vehicles:
        return int(text) - 1
    raise InputError(f"there is no vehicle {text!r}: give a number from 1 to {instance.vehicles}")


def customer_stops(trip: Trip) -> list[Stop]:
    return trip.stops[1:] if trip.vehicle.end is None else trip.stops[1:-1]


def trip_figures(instance: Instance, trip: Trip) -> dict[str, str]:
    figures = {
        "Stops": str(len(customer_stops(trip))),
        "Leaves": format_time(instance, trip.stops[0].departure),
        "Ends": format_time(instance, trip.stops[-1].departure),
        "Distance": format_amount(trip.distance, 1 if instance.geographic else 3)
        + _distance_unit(instance),
        "Shift": format_span(instance, _shift(trip)),
        "Waiting": format_span(instance, _waiting(trip)),
    }
    load = f"{format_amount(trip.load)} of {format_load(instance, trip.vehicle.capacity)}"
    return figures | ({"Load": load} if has_loads(instance) else {})


def trip_outline(instance: Instance, trip: Trip) -> str:
    """Its figures in a line, with its depots if there are several."""
    shown, start, end = trip_figures(instance, trip), "", ""
    if instance.depots > 1:
        start, end = (f"depot {instance.ids[trip.stops[k].node]} at " for k in (0, -1))
    ends = "done at " if trip.vehicle.end is None else f"back at {end}"
    hours = f"{shown['Shift']} with {shown['Waiting']} waiting"
    parts = [
        shown["Distance"] if instance.geographic else f"distance {shown['Distance']}",
        hours if in_minutes(instance) else f"time {hours}",
        *([f"load {shown['Load']}"] if "Load" in shown else []),
        f"leaves {start or 'at '}{shown['Leaves']}, {ends}{shown['Ends']}",
    ]
    return ", ".join(parts)


def amounts(instance: Instance, trip: Trip) -> list[tuple[float, float]]:
    """At each stop, what is unloaded and what is picked up."""
    found = [(0.0, trip.stops[0].load)]
    for before, stop in pairwise(trip.stops):
        own = (instance.demand[stop.node], instance.pickup[stop.node])
        shipped = (stop.load - before.load + own[0] - own[1]) * bool(instance.partner[stop.node])
        unload = stop.load if stop.node < instance.depots else own[0] + max(-shipped, 0)
        found.append((float(unload), float(own[1] + max(shipped, 0))))
    return found


def schedule_rows(plan: Plan) -> list[list[dict[str, str]]]:
    """Each route's stops, to the minute. A vehicle that goes out again numbers its stops on."""
    instance, numbers = plan.instance, defaultdict[int, Iterator[int]](count)
    rows: list[list[dict[str, str]]] = []
    time = partial(format_time, instance)
    for vehicle, trip in zip(plan.vehicles, plan.trips, strict=True):
        rows.append([])
        for stop, (unload, pick_up) in zip(trip.stops, amounts(instance, trip), strict=True):
            wait, lateness = stop.wait, stop.lateness
            if instance.clock_times:
                wait, lateness = round(stop.start) - round(stop.arrival), math.ceil(lateness)
            rows[-1].append(
                {
                    "vehicle": str(vehicle + 1),
                    "stop": str(next(numbers[vehicle])),
                    "id": instance.ids[stop.node],
                    "arrival": time(stop.arrival),
                    "wait": format_amount(wait),
                    "start": time(stop.start),
                    "departure": time(stop.departure),
                    "load": format_amount(stop.load, 6),
                    "lateness": format_amount(lateness),
                    "early": time(instance.early[stop.node]),
                    "late": time(instance.late[stop.node]),
                    "unload": format_amount(unload, 6),
                    "pick_up": format_amount(pick_up, 6),
                }
            )
    return rows
