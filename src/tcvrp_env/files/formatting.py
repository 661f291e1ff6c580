"""A plan in its reader's terms: ids, clock times, and vehicles counted from 1."""

import math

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
    return figures | {
        "Served": f"{plan.served} of {instance.num_customers} customers",
        "Vehicles": f"{len(plan.routes)} of {instance.vehicles}, {plan.fill:.0%} full",
        "Rules": f"{_rules_text(plan.rules)}, {instance.rounding} rounding",
    }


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


def trip_outline(instance: Instance, trip: Trip) -> str:
    """Its greatest load, and when it leaves and ends; also where, if there are several depots."""
    first, last = trip.stops[0], trip.stops[-1]
    start = end = ""
    if instance.depots > 1:
        start, end = (f"depot {instance.ids[stop.node]} at " for stop in (first, last))
    ends = "done at " if trip.vehicle.end is None else f"back at {end}"
    leaves, back = (format_time(instance, stop.departure) for stop in (first, last))
    load = f"load {format_amount(trip.load)} of {format_amount(trip.vehicle.capacity)}"
    return f"{load}, leaves {start or 'at '}{leaves}, {ends}{back}"


def schedule_rows(plan: Plan, *, seconds: bool = False) -> list[list[dict[str, str]]]:
    """Each route's stops, by `SCHEDULE_COLUMNS`. The load is what is on board on leaving."""
    instance = plan.instance
    decimals = 1 if instance.clock_times and not seconds else 3

    def time(value: float) -> str:
        return format_time(instance, value, seconds=seconds)

    return [
        [
            {
                "vehicle": str(vehicle + 1),
                "stop": str(number),
                "id": instance.ids[stop.node],
                "arrival": time(stop.arrival),
                "wait": format_amount(stop.wait, decimals),
                "start": time(stop.start),
                "departure": time(stop.departure),
                "load": format_amount(stop.load, 6),
                "lateness": format_amount(stop.lateness, decimals),
                "early": time(instance.early[stop.node]),
                "late": time(instance.late[stop.node]),
            }
            for number, stop in enumerate(stops)
        ]
        for vehicle, stops in zip(plan.vehicles, plan.schedule, strict=True)
    ]
