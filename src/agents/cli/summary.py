"""The table that `tcvrp train` ends with, and the solver's line on the learning curve."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from rich import progress
from rich.console import Console

from agents.cli.lineup import solver_for
from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.live import LiveEnvironment
from agents.episodes.making import task_of
from agents.episodes.protocol import Environment
from agents.episodes.spaces import is_routing
from agents.live.comparison import summary_lines
from agents.planning.comparison import Comparison, Result, compare
from agents.planning.playing import Trial
from agents.planning.returns import Played, ReturnComparison, compare_returns
from agents.policy.agent import Agent
from agents.stepwise import nearest_neighbour
from agents.training import metrics, start, validation
from agents.training.settings import Settings
from tcvrp_env import Instance, Rules
from tcvrp_env.live.observation import is_live
from tcvrp_env.problem.geometry import Array

COMPARED_INSTANCES, SOLVER_SECONDS = 16, 1.0
_GREEDY = "policy, greedy"


class _Summary(NamedTuple):
    text: str
    scores: dict[str, Array]  # each planner's cost or return on each instance
    solver: str  # empty if none applies


def print_summary(folder: Path, settings: Settings, agent: Agent) -> None:
    """On the first of the validation instances. None of the run's weights was chosen by those."""
    env, *other_sizes = start.environments(settings)
    if isinstance(env, LiveEnvironment):
        for line in summary_lines(settings, agent):
            typer.echo(line)
        return
    planners: dict[str, Any] = {}
    if is_routing(env.observation_space):
        planners["nearest neighbour"] = nearest_neighbour
    for name, decoding in {_GREEDY: "greedy", "policy, best of many episodes": "best"}.items():
        planners[name] = {"method": "policy", "agent": agent, "decoding": decoding}
    if isinstance(env, BuiltinEnvironment):
        summary = _compare_costs(env, planners)
    else:
        summary = _compare_returns(env, planners)

    count = len(summary.scores[_GREEDY])
    typer.echo(f"\n{start.env_label(settings, [env])}, trained on {agent.device}.")
    typer.echo(f"On {count} {validation.kind_of_instances(env)}:\n\n{summary.text}")
    if summary.solver and not other_sizes:
        # The curve has more instances than the solver was given, so its line keeps the same gap.
        gap = np.mean(summary.scores[summary.solver] - summary.scores[_GREEDY])
        last = metrics.read_metrics(folder)[-1]
        if np.isfinite(level := last.get(f"validation_{metrics.objective(last)}", np.nan) + gap):
            metrics.draw_curve(
                folder, (f"{summary.solver}, by its gap on {count} instances", level)
            )


def _compare_costs(env: BuiltinEnvironment, planners: dict[str, Any]) -> _Summary:
    instances, rules = validation.validation_instances(env, COMPARED_INSTANCES), env.task.rules
    solver, results = _add_solver(planners, instances, rules), {}
    for name, planner in planners.items():
        parts = [
            compare([instance], {name: planner}, rules, pairs=env.task.pairs).results[name]
            for instance in _tracked(instances, f"Comparing: {name}")
        ]
        plans = [part.plans[0] for part in parts]
        results[name] = Result(plans, float(np.mean([part.seconds for part in parts])))
    text = (
        f"{Comparison(results, solver, rules)}\n\nA lower cost is better, and ± is the 95% "
        f"interval of the paired gap. {solver} has {SOLVER_SECONDS:g} s for each instance."
    )
    return _Summary(text, {name: result.costs for name, result in results.items()}, solver)


def _compare_returns(env: Environment, planners: dict[str, Any]) -> _Summary:
    trial, solver = Trial.of(env, COMPARED_INSTANCES, validation.SEED), ""
    notes = [
        "A higher return is better, and ± is the 95% interval of the paired difference.",
        "The best episode is chosen in hindsight, which flatters it where chance has a part.",
    ]
    if task_of(env) and not is_live(env.observation_space):
        solver = _add_solver(planners, [*map(trial.instance, range(len(trial)))], trial.rules())
        notes.append(f"{solver} has {SOLVER_SECONDS:g} s each, and does not know your changes.")
    results: dict[str, Played] = {}
    for name in _tracked([*planners], "Comparing"):
        results |= compare_returns(trial, {name: planners[name]}).results
    text = "\n".join([str(ReturnComparison(results, _GREEDY)), "", *notes])
    return _Summary(text, {name: result.returns for name, result in results.items()}, solver)


def _add_solver(planners: dict[str, Any], instances: Sequence[Instance], rules: Rules) -> str:
    name, method = solver_for(instances, rules)
    planners[name] = {"method": method, "seconds": SOLVER_SECONDS}
    return name


def _tracked[Item](items: Sequence[Item], description: str) -> Iterable[Item]:
    if not Console().is_terminal:
        typer.echo(f"{description} ...")
        return items
    return progress.track(items, description, transient=True, refresh_per_second=2)
