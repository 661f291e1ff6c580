"""The simplest way to play a live day."""

import numpy as np

from tcvrp_env.live.observation import VEHICLE
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import Observation


def nearest_neighbour(obs: Observation) -> int:
    """The legal customer whose service can start soonest; else home; else it waits."""
    mask, clock = obs["action_mask"], obs["vehicle"][VEHICLE.index("clock")]
    if len(customers := 1 + np.flatnonzero(mask[1:-1])):
        start = np.maximum(clock + obs["distance"], obs["early"])
        return int(customers[start[customers].argmin()])
    return DEPOT if mask[DEPOT] else len(mask) - 1
