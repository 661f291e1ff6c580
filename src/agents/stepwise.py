"""Plans from any function of the observation, by stepping the Gymnasium environment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tcvrp_env import Instance, Plan, Rules
from tcvrp_env.envs.single import RoutingEnv
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import PROBLEM, VEHICLE, Observation

Act = Callable[[Observation], Any]


def nearest_neighbour(obs: Observation) -> int:
    """The legal customer whose service can start soonest; home when there is none."""
    clock, waits = obs["vehicle"][VEHICLE.index("clock")], obs["problem"][PROBLEM.index("wait")]
    start = np.maximum(clock + obs["travel_time"], obs["early"] * waits)
    start = np.where(obs["action_mask"], start, np.inf)
    start[DEPOT] = np.finfo(start.dtype).max
    return int(start.argmin())


def play_stepwise(act: Act, instances: Sequence[Instance], rules: Rules, pairs: bool) -> list[Plan]:
    """A masked action raises: cutting the episode short would pass a fault off as a cost."""
    plans = []
    for instance in instances:
        env = RoutingEnv(instance=instance, rules=rules, pairs=pairs, on_invalid="raise")
        (obs, _), done, actions = env.reset(), False, []
        while not done:
            actions.append(int(act(obs)))
            obs, _, done, _, _ = env.step(actions[-1])
        plans.append(plan_of_actions(instance, actions, rules))
    return plans
