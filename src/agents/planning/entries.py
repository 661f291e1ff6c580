"""What `compare` takes as a planner, and how it is run."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agents.planning.planner import Job, Planner
from agents.planning.solving import Setup
from agents.stepwise import Act, play_stepwise
from tcvrp_env import InputError, Instance, Plan, Rules


def runs_of(
    planners: Mapping[str, Any], taken: Sequence[str] = ()
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Each run as a planner of its own, and the names of each list's runs."""
    entries, groups = {}, {}
    for name, entry in planners.items():
        if not isinstance(entry, list | tuple):
            entries[name] = entry
            continue
        if not entry:
            raise InputError(f"the planner {name!r} is a list without runs")
        groups[name] = [f"{name}, run {number}" for number in range(1, len(entry) + 1)]
        entries |= zip(groups[name], entry, strict=True)
    names = [*planners, *taken, *(run for runs in groups.values() for run in runs)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two rows would be named {twice[0]!r}: rename the planner")
    return entries, groups


def row_names(planners: Iterable[str], groups: Mapping[str, list[str]]) -> list[str]:
    """Each group follows the last of its runs."""
    after = {runs[-1]: name for name, runs in groups.items()}
    return [each for run in planners for each in (run, after.get(run)) if each is not None]


@dataclass
class Stepwise(Planner):
    """A function from an observation to an action."""

    act: Act
    pairs: bool

    def plan(self, job: Job) -> Plan:
        return play_stepwise(self.act, [job.instance], job.rules, self.pairs)[0]


def setup_of(entry: Any, pairs: bool) -> Setup:
    if isinstance(entry, Mapping):
        return Setup.of(**entry)
    if isinstance(entry, Planner):
        return Setup.of(entry)
    if callable(entry):
        return Setup(Stepwise(entry, pairs))
    sb3 = sys.modules.get("stable_baselines3.common.base_class")  # an optional dependency
    if sb3 and isinstance(entry, sb3.BaseAlgorithm):
        from agents.sb3.models import as_function

        return Setup(Stepwise(as_function(entry), pairs))
    return Setup.of("policy", agent=entry)


def timed_plans(
    setup: Setup, instances: Sequence[Instance], rules: Rules
) -> tuple[list[Plan | None], float]:
    """Each instance's plan, None where the planner failed, and the mean seconds for one."""
    jobs = setup.jobs(instances, rules)
    started = time.perf_counter()
    plans = [each if isinstance(each, Plan) else None for each in setup.outcomes(jobs)]
    if any(job.stop.is_set() for job in jobs):  # searches that were cut short are no result
        raise KeyboardInterrupt
    return plans, (time.perf_counter() - started) / len(jobs)
