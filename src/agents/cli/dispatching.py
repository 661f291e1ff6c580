"""`tcvrp dispatch`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import inputs, options, outputs
from agents.cli.planning_flags import READING, with_flags

if TYPE_CHECKING:
    from tcvrp_env import Instance
    from tcvrp_env.dispatch import City
    from tcvrp_env.dispatch.real import Decision


@with_flags(*(name for name in READING if name != "vehicles"), "column", "out", "plot")
def dispatch(
    orders: Annotated[Path, typer.Argument(help="The open orders: a CSV or a benchmark file.")],
    city: Annotated[Path, Option(help="Past orders, which are read with the same flags.")],
    now: Annotated[str, Option(help="When this wave leaves, as 10:00.")],
    interval: Annotated[
        float | None,
        Option(help="Until the next wave; an hour by default. With clock times, in minutes."),
    ] = None,
    orders_per_wave: Annotated[
        int | None, Option(help="New orders in an interval; by default --city is one day's.")
    ] = None,
    city_durations: Annotated[Path | None, Option(help="--durations, for the city.")] = None,
    method: Annotated[str, Option(help="policy, scenarios, greedy or lazy.")] = "policy",
    agent: Annotated[str | None, Option(help="A run's folder; else the shipped model.")] = None,
    policy: options.Policy = None,
    seconds: options.Seconds = None,
    iterations: options.Iterations = None,
    **flags: Any,
) -> None:
    """Choose the orders that leave now, and plan their routes. The others wait for a later wave.

    Exits with 1 if an order can no longer be served.
    """
    import agents
    from tcvrp_env import InputError

    if flags["durations"] and not (city_durations or flags["speed"]):
        raise InputError("the city needs travel times too: give --city-durations or --speed")
    options.check_policy_has_agent(policy, agent)
    with outputs.warnings_as_notes():
        instance = inputs.read_instance(orders, flags)
        past = inputs.read_instance(city, flags | {"durations": city_durations, "distances": None})
    read = [orders, city, *filter(None, [city_durations]), *outputs.run_files(agent)]
    outputs.check_outputs(flags, instance, read)
    known = _city(past, interval, orders_per_wave)
    decision = agents.dispatch_wave(
        instance,
        known,
        inputs.time_of(now, instance),
        agent=agents.load(agent, policy) if agent else None,  # type: ignore[arg-type]
        method=method,
        seconds=seconds,
        iterations=iterations,
    )
    outputs.report(decision.plan, flags, _opening(decision, known))


def _opening(decision: "Decision", city: "City") -> list[str]:
    from tcvrp_env.files.formatting import format_time

    plan = decision.plan
    lines = [f"Leaving with this wave: {plan.served} of {plan.instance.num_customers} orders."]
    if plan.missing:
        lines.append(f"Cannot be served any more: {len(plan.missing)}.")
    if math.isinf(decision.next_departure):
        last = format_time(plan.instance, city.departures[-1], seconds=True)
        return [
            *lines,
            f"None waits, since another wave would be after the city's last, at {last}.",
        ]
    following = format_time(plan.instance, decision.next_departure, seconds=True)
    return [
        *lines,
        f"Waiting for the next wave, at {following}: {len(decision.waiting)}.",
        f"New orders expected for each wave (--orders-per-wave): {city.orders_per_wave}.",
    ]


def _city(past: "Instance", interval: float | None, orders_per_wave: int | None) -> "City":
    from tcvrp_env.dispatch import City

    if orders_per_wave is None:
        orders_per_wave = math.ceil(past.num_customers / len(City(past, interval, 1).departures))
    return City(past, interval, orders_per_wave)
