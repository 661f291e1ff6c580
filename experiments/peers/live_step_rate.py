"""MAENVS4VRP's DVRPTW in steps per second, at 50 customers and 13 vehicles, as JSON."""

import json
import time

import torch
from maenvs4vrp.environments.dvrptw.env import Environment
from maenvs4vrp.environments.dvrptw.env_agent_reward import DenseReward
from maenvs4vrp.environments.dvrptw.env_agent_selector import SmallestTimeAgentSelector
from maenvs4vrp.environments.dvrptw.instances_generator import InstanceGenerator
from maenvs4vrp.environments.dvrptw.observations import Observations


@torch.inference_mode()
def rate(envs):
    """The best of five episodes, with its default observation. Choosing actions is not timed."""
    parts = (InstanceGenerator(), Observations(), SmallestTimeAgentSelector(), DenseReward())
    env, rates = Environment(*parts), []
    for _ in range(5):
        started = time.perf_counter()
        state = env.reset_agent_select_observe(num_agents=13, num_nodes=51, batch_size=envs)
        spent, steps = time.perf_counter() - started, 0
        while not state["done"].all():
            state = env.sample_action(state)
            started = time.perf_counter()
            state = env.step_agent_select_observe(state)
            spent, steps = spent + time.perf_counter() - started, steps + envs
        rates.append(steps / spent)
    return max(rates)


print(json.dumps({f"MAENVS4VRP, {envs}": rate(envs) for envs in (1, 1024)}))
