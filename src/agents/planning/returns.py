"""Planners side by side in a user's own environment, compared by its return."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.planning.comparison import Stepwise, paired_difference, setup_of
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
    results: dict[str, Played]
    reference: str

    def difference(self, name: str) -> tuple[float, float]:
        """Mean return less the reference's, and half the width of its paired 95% interval."""
        return paired_difference(self.results[name].returns - self.results[self.reference].returns)

    def table(self) -> Table:
        keys = [
            key
            for key in ("cost", *COST_PARTS, "served")
            if any(np.nan_to_num(result.mean(key)) for result in self.results.values())
        ]
        columns, against = {key.replace("_", " "): key for key in keys}, f"against {self.reference}"
        rows = []
        for name, result in self.results.items():
            row: dict[str, Cell] = {"planner": name, "return": Number(result.returns.mean())}
            if result.failures:
                row[against] = f"{result.failures} of {len(result.episodes)} not playable"
            elif name != self.reference:
                difference, margin = self.difference(name)
                row[against] = Number(difference, "+.3f", margin)
            for column, key in columns.items():
                row[column] = Number(result.mean(key), ".1f" if key == "served" else ".3f")
            rows.append(row | {"s each": Number(result.seconds)})
        return Table(["planner", "return", against, *columns, "s each"], rows)


def compare_returns(
    trial: Trial, planners: Mapping[str, Any], reference: str | None = None
) -> ReturnComparison:
    """Differences are to `reference`, by default the last planner."""
    if not len(trial) or not planners:
        raise InputError("a comparison needs at least one instance and one planner")
    check_choice("reference", reference := reference or [*planners][-1], planners)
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
