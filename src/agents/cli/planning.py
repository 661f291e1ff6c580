"""`tcvrp solve` and `tcvrp check`. Imports wait until a command runs, to keep `--help` quick."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agents.cli.options import check_policy_has_agent

if TYPE_CHECKING:
    from tcvrp_env import Instance, Plan, Rules

_MOST_LISTED = 30  # of routes, of unserved customers and of violations; --out has them all

InstanceFile = Annotated[Path, typer.Argument(help="A Solomon file, VRPLIB file or CSV of orders.")]
Rounding = Annotated[
    str | None, typer.Option(help="Of every leg: exact (the default), dimacs or nearest.")
]
Capacity = Annotated[float | None, typer.Option(help="Of one vehicle. A CSV needs it.")]
Vehicles = Annotated[int | None, typer.Option(help="By default the file's, or no limit.")]
Speed = Annotated[float | None, typer.Option(help="km/h with lat and lon, else length per time.")]
Durations = Annotated[Path | None, typer.Option(help="Travel times: labelled CSV or OSRM JSON.")]
Distances = Annotated[Path | None, typer.Option(help="Distances: labelled CSV or OSRM JSON.")]
Preset = Annotated[str | None, typer.Option(help="vrptw (the default), tcvrp, soft or soft-wait.")]
Clock = Annotated[str | None, typer.Option(help="vehicle (each starts afresh) or fleet (shared).")]
CapacityPenalty = Annotated[float | None, typer.Option(help="For each vehicle load not delivered.")]
EarlyPenalty = Annotated[float | None, typer.Option(help="For time before a soft window.")]
LatePenalty = Annotated[float | None, typer.Option(help="For time after a soft window.")]
BalancePenalty = Annotated[float | None, typer.Option(help="For uneven numbers of stops.")]
Out = Annotated[
    list[Path] | None, typer.Option(help="A .json, .csv, .geojson, .sol or .html file. Repeatable.")
]
Plot = Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf of map and Gantt chart.")]


def solve(
    file: InstanceFile,
    method: Annotated[
        str, typer.Option(help="hybrid, policy, search, insertion, ant-colony, pyvrp or ortools.")
    ] = "hybrid",
    agent: Annotated[str | None, typer.Option(help="A run's folder or a shipped model.")] = None,
    policy: Annotated[
        str | None, typer.Option(help="The agent's class, if your own: my_policy.py:MyPolicy.")
    ] = None,
    decoding: Annotated[
        str | None, typer.Option(help="best (the default), multistart, sampling or greedy.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Time to search for; 1 by default.")] = None,
    iterations: Annotated[int | None, typer.Option(help="A budget that repeats exactly.")] = None,
    seed: Annotated[int, typer.Option(help="Of every random choice.")] = 0,
    workers: Annotated[int, typer.Option(help="Searches to run side by side.")] = 1,
    rounding: Rounding = None,
    capacity: Capacity = None,
    vehicles: Vehicles = None,
    speed: Speed = None,
    durations: Durations = None,
    distances: Distances = None,
    rules: Preset = None,
    clock: Clock = None,
    capacity_penalty: CapacityPenalty = None,
    early_penalty: EarlyPenalty = None,
    late_penalty: LatePenalty = None,
    balance_penalty: BalancePenalty = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """Plan routes for an instance. Exits with 1 if the plan is infeasible."""
    flags = _given(locals())
    import agents

    check_policy_has_agent(policy, agent)
    chosen_rules, instance = _rules(flags), _instance(flags)
    _check_outputs(flags, instance)
    plan = agents.solve(
        instance,
        rules=chosen_rules,
        method=method,
        agent=agents.load(agent, policy=policy) if agent else None,
        decoding=decoding,
        seconds=seconds,
        iterations=iterations,
        seed=seed,
        workers=workers,
    )
    _deliver(plan, out or [], plot)


def check(
    file: InstanceFile,
    plan: Annotated[Path, typer.Argument(help="A .json, .sol or .csv plan, from any solver.")],
    rounding: Rounding = None,
    capacity: Capacity = None,
    vehicles: Vehicles = None,
    speed: Speed = None,
    durations: Durations = None,
    distances: Distances = None,
    rules: Preset = None,
    clock: Clock = None,
    capacity_penalty: CapacityPenalty = None,
    early_penalty: EarlyPenalty = None,
    late_penalty: LatePenalty = None,
    balance_penalty: BalancePenalty = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """Judge a plan's feasibility and cost. Exits with 1 if it is infeasible.

    A JSON plan from `tcvrp solve` brings its own rules and rounding, unless flags say otherwise.
    """
    flags = _given(locals())
    from tcvrp_env import evaluate, files

    with _warnings_as_notes():
        recorded_rules, recorded_rounding = files.read_plan_settings(plan)
        flags = _given({"rules": recorded_rules, "rounding": recorded_rounding}) | flags
        chosen_rules, instance = _rules(flags), _instance(flags)
        routes = files.read_plan(plan, instance)
    _check_outputs(flags, instance)
    _deliver(evaluate(instance, routes, chosen_rules), out or [], plot)


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _rules(flags: dict[str, Any]) -> "Rules":
    from tcvrp_env.problem.rules import RULE_NAMES, Rules

    changes = {name: flags[name] for name in RULE_NAMES if name in flags}
    return Rules.of(flags.get("rules", "vrptw"), **changes)


def _instance(flags: dict[str, Any]) -> "Instance":
    from tcvrp_env import read

    names = ("rounding", "capacity", "vehicles", "speed", "durations", "distances")
    with _warnings_as_notes():
        return read(flags["file"], **{name: flags[name] for name in names if name in flags})


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """Show a warning as one line, without Python's pointer into our source."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _show(f"Note: {message}", err=True)


def _check_outputs(flags: dict[str, Any], instance: "Instance") -> None:
    """Find a bad name before the search, not after it."""
    from tcvrp_env import InputError, files

    inputs = [flags[name] for name in ("file", "plan", "durations", "distances") if name in flags]
    for path in flags.get("out", ()):
        files.check_plan_path(path, instance)
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path} is an input, and --out would overwrite it")
    if "plot" in flags:
        from tcvrp_env.drawing import check_picture_path

        check_picture_path(flags["plot"])


def _deliver(plan: "Plan", out: list[Path], plot: Path | None) -> None:
    from tcvrp_env import write_plan

    # Files come first, so that they are there even if a pipe such as `| head` closes early.
    with _warnings_as_notes():
        for path in out:
            write_plan(plan, path)
        if plot is not None:
            from tcvrp_env.drawing import draw_plan

            draw_plan(plan, plot)
    for line in _summary(plan):
        _show(line)
    if written := [str(path) for path in (*out, plot) if path is not None]:
        _show("")
        _show(f"Wrote {', '.join(written)}")
    if not plan.feasible:
        raise typer.Exit(1)


def _summary(plan: "Plan") -> Iterator[str]:
    from tcvrp_env.files import formatting

    overview, instance = formatting.overview(plan), plan.instance
    yield formatting.title(plan)
    yield from (f"  {name:{max(map(len, overview))}}  {value}" for name, value in overview.items())

    routes = []
    for number, (route, stops) in enumerate(zip(plan.routes, plan.schedule, strict=True), 1):
        back = formatting.format_time(instance, stops[-1].arrival)
        visits = " > ".join(instance.ids[node] for node in route)
        routes.append(f"{number} (load {stops[-1].delivered:g}, back at {back}): {visits}")
    unserved = [f"{label}: {reason}" for label, reason in formatting.unserved_reasons(plan).items()]
    sections = {"Routes": routes, "Unserved": unserved, "Broken rules": plan.violations}
    for heading, lines in sections.items():
        if lines:
            yield from ("", heading, *(f"  {line}" for line in lines[:_MOST_LISTED]))
        if len(lines) > _MOST_LISTED:
            yield f"  and {len(lines) - _MOST_LISTED} more, which --out plan.json lists"


def _show(line: str, *, err: bool = False) -> None:
    """Plain text: neither markup nor terminal codes in a user's ids take effect."""
    text = "".join(c if c.isprintable() else " " for c in line)
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"  # narrow in a Windows pipe
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
