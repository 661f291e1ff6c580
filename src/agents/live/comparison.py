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
from tcvrp_env.errors import check_choice
from tcvrp_env.generators.sources import CollectionSource
from tcvrp_env.live.task import LiveTask
from tcvrp_env.tasks import LIVE, READ_OPTIONS

DAYS = 32
BASELINES = ("nearest", "insertion", "replanning", "steered", "hindsight")
NOTE = "Less is better, and ± is the 95% interval of the paired gap. Hindsight sees the future."
type Day = dict[str, Any]  # keywords of `run_live_day`, like a planner


def days_of(options: Mapping[str, Any], count: int, seed: int) -> list[Day]:
    """New days, or the user's own, each once."""
    source = LiveTask.of(**options).source
    if not isinstance(source, CollectionSource):
        return [{**options, "seed": seed + number} for number in range(count)]
    own = enumerate(source.instances[:count], seed)
    return [_without_days(options) | {"instance": day, "seed": number} for number, day in own]


def compare_days(
    days: Sequence[Day], agents: Mapping[str, Agent], methods: Sequence[str] = BASELINES
) -> DayComparison:
    """Gaps are to replanning, if it is among the methods."""
    for method in methods:
        check_choice("method", method, (*BASELINES, "scenarios"))
    planners: dict[str, Day] = {k: {"method": "policy", "agent": own} for k, own in agents.items()}
    planners |= {method: {"method": method} for method in methods}
    costs = {
        name: np.array([run_live_day(**planner, **day)["cost"] for day in days])
        for name, planner in planners.items()
    }
    return DayComparison(costs, [name for name in methods if name == "replanning"], "cost")


def unseen_options(settings: Settings) -> tuple[dict[str, Any], str]:
    """The keywords that give days like a run's, and what kind of days those are."""
    env, options = environments(settings)[0], settings.env_keywords()[0]
    if own := held_out_or_all(env):
        options = _without_days(options) | {"instances": own}
    return options, kind_of_instances(env)


def summary_lines(settings: Settings, agent: Agent) -> Iterator[str]:
    """The table that a run ends with."""
    options, kind = unseen_options(settings)
    days = days_of(options, min(DAYS, settings.validation_instances), SEED)
    yield f"Comparing on {len(days)} days ..."
    table = compare_days(days, {"policy": agent})
    yield f"\n{LIVE}, on {len(days)} {kind}:\n\n{table}\n\n{NOTE}"


def _without_days(options: Mapping[str, Any]) -> dict[str, Any]:
    reading = {*READ_OPTIONS, "instance", "instances", "num_customers"}
    return {name: value for name, value in options.items() if name not in reading}
