"""`tcvrp solve` and `tcvrp check`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agents.cli import options
from agents.cli.inputs import read_instance, rules_of
from agents.cli.outputs import check_outputs, report, run_files, warnings_as_notes
from agents.cli.planning_flags import FLAGS, with_flags

if TYPE_CHECKING:
    from tcvrp_env import Plan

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
    policy: options.Policy = None,
    decoding: Annotated[
        str | None, typer.Option(help="best (the default), multistart, sampling or greedy.")
    ] = None,
    seconds: options.Seconds = None,
    iterations: options.Iterations = None,
    seed: options.Seed = 0,
    workers: Annotated[int, typer.Option(help="Searches to run side by side.")] = 1,
    **flags: Any,
) -> None:
    """Plan routes for an instance. Exits with 1 if the plan is infeasible."""
    from agents.planning import solving
    from agents.planning.planner import make_planner

    options.check_policy_has_agent(policy, agent)
    with warnings_as_notes():
        instance = read_instance(file, flags)
    check_outputs(flags, instance, [file, *run_files(agent)])
    loaded = None
    if agent:
        from agents.policy.agent import load  # only here, since it imports torch

        loaded = load(agent, policy)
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
    report(plan, flags, opening)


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
    report(judged, flags)
