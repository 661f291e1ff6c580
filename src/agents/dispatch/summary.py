"""The table that a run on `Dispatch-v0` ends with."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from agents.dispatch import start
from agents.dispatch.agent import DispatchAgent
from agents.dispatch.comparison import DayComparison
from agents.dispatch.playing import run_day
from agents.training.settings import Settings
from tcvrp_env.tasks import DISPATCH

DAYS = 12
# For each wave. The last two solve far larger problems, and would look poor with less.
SECONDS = {"policy": 0.2, "greedy": 0.2, "lazy": 0.2, "scenarios": 1.0, "hindsight": 0.5}


def summary_lines(settings: Settings, agent: DispatchAgent) -> Iterator[str]:
    [env], costs = start.environments(settings), {}
    cities, seeds = zip(*env.validation_days(min(DAYS, settings.validation_instances)), strict=True)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for method, seconds in SECONDS.items():
            yield f"Comparing: {method}, with {seconds:g} s a wave ..."
            own = agent if method == "policy" else None
            play = functools.partial(run_day, agent=own, method=method, seconds=seconds)
            costs[method] = np.array([day.cost for day in pool.map(play, cities, seeds)])
    yield f"\n{DISPATCH}, on {len(seeds)} days in {env.kind_of_cities()}:\n"
    yield f"{DayComparison(costs, ['greedy', 'hindsight'])}\n"
    yield "Less is better, and ± is the 95% interval of the paired gap. Hindsight sees the future."
