"""What the planning commands print and write."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from tcvrp_env import Instance, Plan

_MOST_LISTED = 30  # of routes, of unserved customers and of violations; --out has them all


def run_files(*agents: str | None) -> list[Path]:
    """Those of these runs that --out could name, and must not overwrite."""
    names = ("agent.json", "settings.json", "metrics.csv")
    return [Path(agent, name) for agent in agents if agent for name in names]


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


def report(plan: "Plan", flags: dict[str, Any], opening: Sequence[str] = ()) -> None:
    """Write --out and --plot, print the summary, and exit with 1 if the plan is infeasible."""
    from tcvrp_env import write_plan

    out, plot = flags["out"] or [], flags["plot"]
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
