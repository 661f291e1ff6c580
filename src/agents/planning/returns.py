"""Planners side by side in a user's own environment, compared by its return."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.planning.comparison import Stepwise, markdown_table, paired_difference, setup_of
from agents.planning.methods import Policy
from agents.planning.playing import Episode, Trial
from agents.planning.solving import Setup
from agents.policy.actor import Actor
from tcvrp_env import InvalidActionError, Plan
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
class ReturnComparison:
    """Prints as a Markdown table."""

    results: dict[str, Played]
    reference: str

    def difference(self, name: str) -> tuple[float, float]:
        """Mean return less the reference's, and half the width of its paired 95% interval."""
        return paired_difference(self.results[name].returns - self.results[self.reference].returns)

    def __str__(self) -> str:
        keys = [
            key
            for key in ("cost", *COST_PARTS, "served")
            if any(np.nan_to_num(result.mean(key)) for result in self.results.values())
        ]
        header = ["planner", "return", f"against {self.reference}"]
        rows = [[*header, *(key.replace("_", " ") for key in keys), "s each"]]
        for name, result in self.results.items():
            gap, margin = self.difference(name)
            against = f"{gap:+.3f}" + ("" if math.isnan(margin) else f" ± {margin:.3f}")
            if result.failures:
                against = f"{result.failures} of {len(result.episodes)} not playable"
            elif name == self.reference or math.isnan(gap):
                against = ""
            means = [result.returns.mean(), *map(result.mean, keys)]
            digits = [1 if key == "served" else 3 for key in ("return", *keys)]
            first, *others = map(_cell, means, digits)
            rows.append([name, first, against, *others, f"{result.seconds:.3f}"])
        return markdown_table(rows)


def _cell(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}f}"


def compare_returns(trial: Trial, planners: Mapping[str, Any], reference: str) -> ReturnComparison:
    setups = {name: setup_of(planner, pairs=False) for name, planner in planners.items()}
    return ReturnComparison({name: _run(each, trial) for name, each in setups.items()}, reference)


def _run(setup: Setup, trial: Trial) -> Played:
    planner, indices = setup.planner, range(len(trial))
    episodes: list[Episode | None] = []
    if isinstance(planner, Stepwise):
        started = time.perf_counter()
        episodes += [trial.follow(index, planner.act) for index in indices]
    elif isinstance(planner, Policy):
        actor = Actor((planner.agent or planner.agent_for(trial.rules())).policy)
        started = time.perf_counter()
        episodes += trial.decode(actor, planner.decoding, setup.seed)
    else:  # it plans under the built-in rules, and the environment then judges its actions
        jobs = setup.jobs([trial.instance(index) for index in indices], trial.rules())
        started = time.perf_counter()
        for index, plan in enumerate(setup.outcomes(jobs)):
            episodes.append(_driven(trial, index, plan) if isinstance(plan, Plan) else None)
        if any(job.stop.is_set() for job in jobs):  # searches that were cut short are no result
            raise KeyboardInterrupt
    return Played(episodes, (time.perf_counter() - started) / len(trial))


def _driven(trial: Trial, index: int, plan: Plan) -> Episode | None:
    actions = iter(plan.actions)
    try:
        return trial.follow(index, lambda obs: next(actions, -1))
    except InvalidActionError:
        return None
