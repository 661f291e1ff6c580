"""A plan in its reader's terms: ids, clock times, and why a customer is left out."""

import math

from tcvrp_env.files.clock import format_clock
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import TOLERANCE, Rules

SCHEDULE_COLUMNS = (
    "vehicle", "stop", "id", "arrival", "wait", "start", "departure", "load", "lateness",
    "early", "late",
)  # fmt: skip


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
            figures[f"Cost of {name.removesuffix('_price').replace('_', ' ')}"] = format_amount(
                value
            )
    return figures | {
        "Served": f"{plan.served} of {instance.num_customers} customers",
        "Vehicles": f"{len(plan.routes)} of {instance.vehicles}, {plan.fill:.0%} full",
        "Rules": f"{_rules_text(plan.rules)}, {instance.rounding} rounding",
    }


def schedule_rows(plan: Plan, *, seconds: bool = False) -> list[list[dict[str, str]]]:
    """Each route's stops, by `SCHEDULE_COLUMNS`. The load is what is on board on leaving."""
    instance = plan.instance
    decimals = 1 if instance.clock_times and not seconds else 3

    def time(value: float) -> str:
        return format_time(instance, value, seconds=seconds)

    return [
        [
            {
                "vehicle": str(vehicle),
                "stop": str(number),
                "id": instance.ids[stop.node],
                "arrival": time(stop.arrival),
                "wait": format_amount(stop.wait, decimals),
                "start": time(stop.start),
                "departure": time(stop.departure),
                "load": format_amount(stops[-1].delivered - stop.delivered, 6),
                "lateness": format_amount(stop.lateness, decimals),
                "early": time(instance.early[stop.node]),
                "late": time(instance.late[stop.node]),
            }
            for number, stop in enumerate(stops)
        ]
        for vehicle, stops in enumerate(plan.schedule, 1)
    ]


def unserved_reasons(plan: Plan) -> dict[str, str]:
    """For each unserved customer's id, what a trip for it alone would break, if anything."""
    instance, rules = plan.instance, plan.rules
    alone = [[customer] for customer in plan.unserved]
    trips = evaluate(instance, alone, "vrptw").schedule
    if len(plan.routes) >= instance.vehicles:
        otherwise = f"the whole fleet of {instance.vehicles} is in use, and no route includes it"
    elif rules.clock == "fleet":
        otherwise = "no route includes it in the time that the fleet shares"
    else:
        otherwise = "no route includes it, though a free vehicle could serve it"

    def time(value: float) -> str:
        return format_time(instance, value, seconds=True)

    reasons = {}
    for _, visit, home in trips:
        reason = otherwise
        if visit.delivered > instance.capacity * (1 + TOLERANCE):
            reason = f"its demand, {visit.delivered:g}, exceeds the capacity, {instance.capacity:g}"
        elif visit.lateness and not rules.soft_windows:
            deadline = f"its window closes at {time(instance.late[visit.node])}"
            reason = f"{deadline}, and a direct trip arrives at {time(visit.arrival)}"
        elif home.lateness and not rules.soft_windows:
            closing = f"the depot closes at {time(instance.late[home.node])}"
            reason = f"{closing}, and a direct trip is back at {time(home.arrival)}"
        reasons[instance.ids[visit.node]] = reason
    return reasons
