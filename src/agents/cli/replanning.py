"""`tcvrp replan`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from agents.cli import inputs, options, outputs
from agents.cli.planning_flags import FLAGS, with_flags


@with_flags(*FLAGS)
def replan(
    file: Annotated[Path, Argument(help="All the day's orders, as they are now.")],
    plan: Annotated[Path, Argument(help="The .json plan that is being driven.")],
    now: Annotated[str, Option(help="The time, as 10:00.")],
    delay: Annotated[
        list[str] | None,
        Option(metavar="VEHICLE=MINUTES", help="A vehicle is so much later. Repeatable."),
    ] = None,
    absent: Annotated[
        list[str] | None,
        Option(metavar="VEHICLE", help="It drops out before it leaves. Repeatable."),
    ] = None,
    move_cost: Annotated[
        float | None,
        Option(help="What moving an order to another vehicle must save; by default a mean leg."),
    ] = None,
    seconds: options.Seconds = None,
    iterations: options.Iterations = None,
    seed: options.Seed = 0,
    **flags: Any,
) -> None:
    """Change a plan that is under way. Exits with 1 if an order can no longer be served."""
    import agents
    from tcvrp_env import InputError, files
    from tcvrp_env.files.formatting import find_vehicle

    with outputs.warnings_as_notes():
        rules, rounding = files.read_plan_settings(plan)
        instance = inputs.read_instance(file, flags | {"rounding": flags["rounding"] or rounding})
    outputs.check_outputs(flags, instance, [file, plan])
    delays = dict[int, float]()
    for pair in delay or ():
        name, _, minutes = pair.rpartition("=")
        try:
            amount = float(minutes if name else "")
        except ValueError:
            raise InputError(f"--delay {pair!r} is not of the form VEHICLE=MINUTES") from None
        vehicle = find_vehicle(instance, name)
        delays[vehicle] = delays.get(vehicle, 0) + amount
    changed = agents.replan(
        plan,
        instance,
        inputs.time_of(now, instance),
        delays=delays,
        absent=[find_vehicle(instance, name) for name in absent or ()],
        move_cost=move_cost,
        rules=inputs.rules_of(flags, rules),
        seconds=seconds,
        iterations=iterations,
        seed=seed,
    )
    outputs.report(changed, flags)
