"""Planners side by side in a user's own environment, compared by its return."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.planning.comparison import SPREAD, paired_difference
from agents.planning.entries import Stepwise, row_names, runs_of, setup_of, timed_plans
from agents.planning.methods import Policy
from agents.planning.playing import Episode, Trial
from agents.planning.solving import Setup
from agents.planning.tables import Cell, Number, Table, Tabular
from agents.policy.actor import Actor
from tcvrp_env import InputError, InvalidActionError, Plan
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import COST_PARTS


@dataclass(frozen=True)
class Played:
    """One planner's episodes, and its mean seconds for one. None is a plan that broke a mask."""

    episodes: list[Episode | None]
    seconds: float

    @property
    def returns(self) -> Array:
        return np.array([each.total_reward if each else np.nan for each in self.episodes])

    @property
    def failures(self) -> int:
        return self.episodes.count(None)

    def mean(self, key: str) -> float:
        """Of a number in the last step's `info`. NaN unless every episode has it."""
        return float(np.mean([(e.info if e else {}).get(key, np.nan) for e in self.episodes]))


@dataclass(frozen=True)
class ReturnComparison(Tabular):
    """A name is a planner's, or that of a group of runs, which stands for their mean."""

    results: dict[str, Played]
    reference: str
    groups: dict[str, list[str]] = field(default_factory=dict)

    def returns(self, name: str) -> Array:
        """On each instance."""
        returns: Array = np.mean([run.returns for run in self._runs(name)], axis=0)
        return returns

    def difference(self, name: str) -> tuple[float, float]:
        """Mean return less the reference's, and half the width of its paired 95% interval."""
        return paired_difference(self.returns(name) - self.returns(self.reference))

    def spread(self, name: str) -> float:
        """The sample standard deviation of the mean returns of a group's runs."""
        means = [run.returns.mean() for run in self._runs(name)]
        return float(np.std(means, ddof=1)) if len(means) > 1 else np.nan

    def table(self) -> Table:
        parts = {
            key.replace("_", " "): key
            for key in ("cost", *COST_PARTS, "served")
            if any(np.nan_to_num(result.mean(key)) for result in self.results.values())
        }
        rows = [self._row(name, parts) for name in row_names(self.results, self.groups)]
        differences = [f"against {self.reference}", *[SPREAD] * bool(self.groups)]
        return Table(["planner", "return", *differences, *parts, "s each"], rows)

    def _runs(self, name: str) -> list[Played]:
        return [self.results[run] for run in self.groups.get(name, [name])]

    def _row(self, name: str, parts: dict[str, str]) -> dict[str, Cell]:
        runs, against = self._runs(name), f"against {self.reference}"
        episodes = [episode for run in runs for episode in run.episodes]
        result = Played(episodes, float(np.mean([run.seconds for run in runs])))
        row: dict[str, Cell] = {
            "planner": f"{name}, mean of {len(runs)}" if name in self.groups else name,
            "return": Number(result.returns.mean()),
            "s each": Number(result.seconds),
            SPREAD: Number(self.spread(name)),
        }
        for column, key in parts.items():
            row[column] = Number(result.mean(key), ".1f" if key == "served" else ".3f")
        if result.failures:
            row[against] = f"{result.failures} of {len(episodes)} not playable"
        elif name != self.reference:
            difference, margin = self.difference(name)
            row[against] = Number(difference, "+.3f", margin)
        return row


def compare_returns(
    trial: Trial, planners: Mapping[str, Any], reference: str | None = None
) -> ReturnComparison:
    """Differences are to `reference`, by default the last planner."""
    if not len(trial) or not planners:
        raise InputError("a comparison needs at least one instance and one planner")
    entries, groups = runs_of(planners)
    check_choice("reference", reference := reference or [*planners][-1], [*entries, *groups])
    setups = {name: setup_of(planner, pairs=False) for name, planner in entries.items()}
    results = {name: _run(each, trial) for name, each in setups.items()}
    return ReturnComparison(results, reference, groups)


def _run(setup: Setup, trial: Trial) -> Played:
    planner, indices = setup.planner, range(len(trial))
    if isinstance(planner, Stepwise):
        started = time.perf_counter()
        episodes = [trial.follow(index, planner.act) for index in indices]
    elif isinstance(planner, Policy):
        actor = Actor((planner.agent or planner.agent_for(trial.instance(0), trial.rules())).policy)
        started = time.perf_counter()
        episodes = trial.decode(actor, planner.decoding, setup.seed)
    else:  # it plans under the built-in rules, and the environment then judges its actions
        plans, seconds = timed_plans(setup, [*map(trial.instance, indices)], trial.rules())
        driven = [_driven(trial, k, plan) if plan else None for k, plan in enumerate(plans)]
        return Played(driven, seconds)
    return Played([*episodes], (time.perf_counter() - started) / len(trial))


def _driven(trial: Trial, index: int, plan: Plan) -> Episode | None:
    actions = iter(plan.actions)
    try:
        return trial.follow(index, lambda obs: next(actions, -1))
    except InvalidActionError:
        return None
