"""Playing a live day with any function of the observation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.observation import OWN_AT
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import Observation


def play(env: LiveEnv, seed: int, act: Callable[[Observation], Any]) -> dict[str, Any]:
    """The last step's `info`."""
    (obs, info), is_over = env.reset(seed=seed), False
    while not is_over:
        obs, _, is_over, _, info = env.step(act(obs))
    return info


def nearest_neighbour(obs: Observation) -> int:
    """The legal customer whose service can start soonest; else home; else it waits."""
    mask = obs["action_mask"]
    if len(customers := 1 + np.flatnonzero(mask[1:-1])):
        start = np.maximum(obs["vehicle"][OWN_AT.clock] + obs["distance"], obs["early"])
        return int(customers[start[customers].argmin()])
    return DEPOT if mask[DEPOT] else len(mask) - 1
