"""The yardstick for a live day: one search that knows every order and the luck of every leg.

It has a vehicle for every trip, which may even set out for an order before it appears, so no
planner could drive its plan.
"""

from dataclasses import replace

import numpy as np

from agents.search import search
from tcvrp_env import Plan
from tcvrp_env.jit import kernel
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.rules import travel_factor
from tcvrp_env.problem.geometry import Array
from tcvrp_env.records import Record


def hindsight(env: LiveEnv, iterations: int) -> Plan:
    """Of the day that `env` was reset to."""
    instance, luck = env.instance, env.day.luck
    early = np.maximum(instance.early, np.minimum(instance.release, instance.late))
    loads = {"demand": 0.0, "pickup": instance.demand + instance.pickup}
    fleet = [replace(instance.fleet[0], count=instance.num_customers)]
    known = instance.replace(
        early=early, release=-np.inf, scale=instance.scale, fleet=fleet, **loads
    )
    if luck["noise"]:
        distances, durations = instance.matrices()
        _add_luck(luck, durations)
        known = known.replace(distances=distances, durations=durations, speed=instance.speed)
    return search(known, env.rules, iterations=iterations)


@kernel
def _add_luck(luck: Record, durations: Array) -> None:
    for origin in range(len(durations)):
        for target in range(len(durations)):
            durations[origin, target] *= travel_factor(luck, origin, target)
