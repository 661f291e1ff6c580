"""Several planners on the same live days, with the same luck."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from agents.dispatch.comparison import DayComparison
from agents.live.playing import run_live_day
from agents.policy.agent import Agent
from agents.training.settings import Settings
from agents.training.start import environments
from agents.training.validation import SEED, held_out_or_all, kind_of_instances
from tcvrp_env.tasks import LIVE, READ_OPTIONS

DAYS = 32


def compare_days(
    seeds: Sequence[int], planners: Mapping[str, Mapping[str, Any]], **options: Any
) -> DayComparison:
    """Each planner is `run_live_day`'s keywords. Gaps are to the one named "replanning"."""
    costs = {
        name: np.array([run_live_day(seed, **planner, **options)["cost"] for seed in seeds])
        for name, planner in planners.items()
    }
    return DayComparison(costs, [name for name in planners if name == "replanning"], "cost")


def summary_lines(settings: Settings, agent: Agent) -> Iterator[str]:
    """The table that a run ends with."""
    env, options = environments(settings)[0], settings.env_keywords()[0]
    if own := held_out_or_all(env):
        reading = {*READ_OPTIONS, "instance"}
        options = {k: v for k, v in options.items() if k not in reading} | {"instances": own}
    methods = ("nearest", "insertion", "replanning", "steered", "hindsight")
    planners: dict[str, dict[str, Any]] = {"policy": {"method": "policy", "agent": agent}}
    planners |= {method: {"method": method} for method in methods}
    seeds = range(SEED, SEED + min(DAYS, settings.validation_instances))
    yield f"Comparing on {len(seeds)} days ..."
    table = compare_days(seeds, planners, **options)
    yield f"\n{LIVE}, on {len(seeds)} {kind_of_instances(env)}:\n"
    yield f"{table}\n"
    yield "Less is better, and ± is the 95% interval of the paired gap. Hindsight sees the future."
