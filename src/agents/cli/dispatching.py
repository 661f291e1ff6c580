"""`tcvrp dispatch`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import options, planning
from agents.cli.planning_flags import READING, with_flags

if TYPE_CHECKING:
    from tcvrp_env import Instance
    from tcvrp_env.dispatch import City


@with_flags(*(name for name in READING if name != "vehicles"), "column", "out", "plot")
def dispatch(
    orders: Annotated[Path, typer.Argument(help="The open orders: a CSV or a benchmark file.")],
    city: Annotated[Path, Option(help="Past orders, which are read with the same flags.")],
    now: Annotated[str, Option(help="When this wave leaves, as 10:00.")],
    interval: Annotated[
        float | None, Option(help="Until the next wave, in the orders' unit; by default an hour.")
    ] = None,
    orders_per_wave: Annotated[
        int | None, Option(help="New orders in an interval; by default --city is one day's.")
    ] = None,
    city_durations: Annotated[Path | None, Option(help="--durations, for the city.")] = None,
    method: Annotated[str, Option(help="policy, scenarios, greedy or lazy.")] = "policy",
    agent: Annotated[str | None, Option(help="A run's folder; else the shipped model.")] = None,
    policy: options.Policy = None,
    seconds: Annotated[float | None, Option(help="Time to search for; 1 by default.")] = None,
    iterations: Annotated[int | None, Option(help="A budget that repeats exactly.")] = None,
    **flags: Any,
) -> None:
    """Choose the orders that leave now, and plan their routes. The others wait for a later wave.

    Exits with 1 if an order can no longer be served.
    """
    import agents
    from tcvrp_env.files.formatting import format_time

    options.check_policy_has_agent(policy, agent)
    with planning.warnings_as_notes():
        instance = planning.read_instance(orders, flags)
        past = planning.read_instance(
            city, flags | {"durations": city_durations, "distances": None}
        )
    run_files = [Path(agent, name) for name in planning.RUN_FILES if agent]
    inputs = [orders, city, *filter(None, [city_durations]), *run_files]
    planning.check_outputs(flags, instance, inputs)
    known = _city(past, interval, orders_per_wave)
    decision = agents.dispatch_wave(
        instance,
        known,
        _time(now, instance),
        agent=agents.load(agent, policy) if agent else None,  # type: ignore[arg-type]
        method=method,
        seconds=seconds,
        iterations=iterations,
    )
    later = (
        f"{len(decision.waiting)} wait for the next wave, at "
        f"{format_time(instance, decision.next_departure)}. About {known.orders_per_wave} new "
        "orders are expected for each wave (--orders-per-wave)."
        if math.isfinite(decision.next_departure)
        else "This is the last wave: none of the city's windows opens an interval later."
    )
    opening = f"{decision.plan.served} of {instance.num_customers} orders leave now. {later}"
    planning.deliver(decision.plan, flags["out"] or [], flags["plot"], opening)


def _city(past: "Instance", interval: float | None, orders_per_wave: int | None) -> "City":
    from tcvrp_env.dispatch import City

    if orders_per_wave is None:
        orders_per_wave = math.ceil(past.num_customers / len(City(past, interval).departures))
    return City(past, interval, orders_per_wave)


def _time(text: str, instance: "Instance") -> float:
    from tcvrp_env import InputError
    from tcvrp_env.files.clock import parse_clock

    if instance.clock_times:
        if (minutes := parse_clock(text.strip())) is None:
            raise InputError(f"--now is {text!r}, and must be a clock time such as 10:00")
        return minutes
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--now is {text!r}, and must be a number, as the windows are") from None
