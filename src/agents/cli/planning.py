"""`tcvrp solve` and `tcvrp check`. Imports wait until a command runs, to keep `--help` quick."""

import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agents.cli.options import check_policy_has_agent
from agents.cli.planning_flags import FLAGS, FLEET, READING, with_flags

if TYPE_CHECKING:
    from agents import Agent
    from tcvrp_env import Instance, Plan, Rules

_MOST_LISTED = 30  # of routes, of unserved customers and of violations; --out has them all
RUN_FILES = ("agent.json", "settings.json", "metrics.csv")  # those that --out could name

InstanceFile = Annotated[Path, typer.Argument(help="A sheet of orders or a benchmark file.")]


@with_flags(*FLAGS)
def solve(
    file: InstanceFile,
    method: Annotated[
        str | None,
        typer.Option(
            help="search (the default), hybrid (the default with --agent or --decoding), policy, "
            "redecode, insertion, ant-colony, pyvrp or ortools."
        ),
    ] = None,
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
    **flags: Any,
) -> None:
    """Plan routes for an instance. Exits with 1 if the plan is infeasible."""
    from agents.planning import solving
    from agents.planning.planner import make_planner

    check_policy_has_agent(policy, agent)
    with warnings_as_notes():
        instance = read_instance(file, flags)
    check_outputs(flags, instance, [file, *(Path(agent, name) for name in RUN_FILES if agent)])
    loaded = _load(agent, policy) if agent else None
    planner = make_planner(method, agent=loaded, decoding=decoding)
    plan = solving.solve(
        instance,
        rules=rules_of(flags, loaded.rules if loaded else None),
        method=planner,
        seconds=seconds,
        iterations=iterations,
        seed=seed,
        workers=workers,
    )
    opening = [f"Shipped model: {name}" for name in getattr(planner, "shipped_used", ())]
    deliver(plan, flags["out"] or [], flags["plot"], opening)


@with_flags(*FLAGS)
def check(
    file: InstanceFile,
    plan: Annotated[Path, typer.Argument(help="A .json, .sol or .csv plan, from any solver.")],
    **flags: Any,
) -> None:
    """Judge a plan's feasibility and cost. Exits with 1 if it is infeasible.

    A JSON plan from `tcvrp solve` brings its own rules and rounding, unless flags say otherwise.
    """
    from tcvrp_env import files
    from tcvrp_env.files.stated_cost import stated_cost_note

    def judge(rounding: str | None) -> "Plan":
        instance = read_instance(file, flags | {"rounding": rounding})
        return files.judge_plan(plan, instance, rules_of(flags, recorded_rules))

    with warnings_as_notes():
        recorded_rules, recorded_rounding = files.read_plan_settings(plan)
        judged = judge(flags["rounding"] or recorded_rounding)
        check_outputs(flags, judged.instance, [file, plan])
        if note := stated_cost_note(plan, judged, judge):
            warnings.warn(note, files.FileWarning, stacklevel=1)
    deliver(judged, flags["out"] or [], flags["plot"])


def _load(name: str, policy: str | None) -> "Agent":
    from agents.policy.agent import load

    return load(name, policy)


def rules_of(flags: dict[str, Any], default: "Rules | None") -> "Rules":
    from tcvrp_env.problem.rules import RULE_NAMES, Rules

    changes = {name: flags[name] for name in RULE_NAMES if flags.get(name) is not None}
    return Rules.of(flags["rules"] or default or "vrptw", **changes)


def time_of(text: str, instance: "Instance") -> float:
    from tcvrp_env import InputError
    from tcvrp_env.files.clock import parse_clock

    if instance.clock_times:
        if (minutes := parse_clock(text.strip())) is None:
            raise InputError(f"--now is {text!r}, and must be a clock time such as 10:00")
        is_next_day = (
            minutes < instance.opening and minutes + 24 * 60 <= instance.late[0] < math.inf
        )
        return minutes + 24 * 60 * bool(is_next_day)
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"--now is {text!r}, but the orders have no clock times: give a number, or the "
            "depot's hours, as --day 06:00-20:00"
        ) from None


def read_instance(file: Path, flags: dict[str, Any]) -> "Instance":
    from tcvrp_env import InputError, read

    columns = {}
    for pair in flags["column"] or ():
        heading, equals, field = pair.rpartition("=")
        if not equals:
            raise InputError(f"--column {pair!r} is not of the form HEADING=FIELD")
        columns[heading] = field.strip()
    given = {name: flags[name] for name in READING | FLEET if flags.get(name) is not None}
    return read(file, columns=columns, **given)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Show a warning as one line, without Python's pointer into our source."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _show(f"Note: {message}", err=True)


def check_outputs(flags: dict[str, Any], instance: "Instance", inputs: list[Path]) -> None:
    """Find a bad name before the search, not after it."""
    from tcvrp_env import files
    from tcvrp_env.files import outputs

    paths = list(flags["out"] or ())
    for path in paths:
        files.check_plan_path(path, instance)
    if flags["plot"] is not None:
        from tcvrp_env.drawing import check_picture_path

        check_picture_path(flags["plot"])
        paths.append(flags["plot"])
    others = filter(None, map(flags.get, ("durations", "distances", "fleet")))
    outputs.check_outputs(paths, [*inputs, *others])


def deliver(plan: "Plan", out: list[Path], plot: Path | None, opening: Sequence[str] = ()) -> None:
    from tcvrp_env import write_plan

    # Files come first, so that they are there even if a pipe such as `| head` closes early.
    with warnings_as_notes():
        for path in out:
            write_plan(plan, path)
        if plot is not None:
            from tcvrp_env.drawing import draw_plan

            draw_plan(plan, plot)
    for line in (*opening, *[""] * bool(opening), *_summary(plan)):
        _show(line)
    if written := [str(path) for path in (*out, plot) if path is not None]:
        _show("")
        _show(f"Wrote {', '.join(written)}")
    if not plan.feasible:
        raise typer.Exit(1)


def _summary(plan: "Plan") -> Iterator[str]:
    from tcvrp_env.files import formatting
    from tcvrp_env.files.unserved import unserved_reasons

    overview, instance = formatting.overview(plan), plan.instance
    yield formatting.title(plan)
    yield from (f"  {name:{max(map(len, overview))}}  {value}" for name, value in overview.items())

    routes = []
    for index, (route, vehicle) in enumerate(zip(plan.routes, plan.vehicles, strict=True)):
        outline = formatting.trip_outline(instance, plan.trips[index])
        if len(instance.fleet) > 1 or vehicle != index:
            outline = f"{formatting.vehicle_label(instance, vehicle)}, {outline}"
        routes.append(f"{index + 1} ({outline}): {' > '.join(instance.ids[n] for n in route)}")
    reasons = unserved_reasons(plan)
    waiting = [instance.ids[node] for node in plan.unserved if instance.prize[node] == 0]
    unserved = [  # those who must be served first, since the list may be cut short
        f"{instance.ids[node]}: {reasons[instance.ids[node]]}"
        for node in dict.fromkeys([*plan.missing, *plan.unserved])
        if instance.prize[node] > 0
    ]
    sections = {"Routes": routes, **formatting.changes(plan), "Unserved": unserved}
    sections["Broken rules"] = plan.violations
    for heading, lines in sections.items():
        if lines:
            yield from ("", heading, *(f"  {line}" for line in lines[:_MOST_LISTED]))
        if len(lines) > _MOST_LISTED:
            yield f"  and {len(lines) - _MOST_LISTED} more, which --out plan.json lists"
    if waiting:
        yield from ("", "May wait", f"  {', '.join(waiting)}")


def _show(line: str, *, err: bool = False) -> None:
    """Plain text: neither markup nor terminal codes in a user's ids take effect."""
    text = "".join(c if c.isprintable() else " " for c in line)
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"  # narrow in a Windows pipe
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
