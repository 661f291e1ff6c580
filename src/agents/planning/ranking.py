"""Which of the episodes on an instance gives the best plan."""

from typing import NamedTuple

import numpy as np

from tcvrp_env import Instance, Rules
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.problem.geometry import Array


class Ranked(NamedTuple):
    """Lower is better."""

    missing: float  # customers left out who must be served
    cost: float
    actions: list[int]


def best_episode(
    instance: Instance, rules: Rules, actions: Array, missing: Array, cost: Array, dead_end: Array
) -> Ranked:
    """`actions` is (episodes, steps), padded with 0. The others are the episodes' outcomes.

    An episode that met a dead end counts as its plan does, which drops what was still on board.
    """
    is_dead = dead_end > 0
    found = [
        Ranked(missing[index], cost[index], actions[index].tolist())
        for index in np.lexsort((cost, missing, is_dead))[:1]
        if not is_dead[index]
    ]
    # Dropping stops can only add to those missing.
    for index in sorted(np.flatnonzero(is_dead), key=lambda index: missing[index]):
        if found and missing[index] > min(found).missing:
            break
        plan = plan_of_actions(instance, actions[index], rules)
        found.append(Ranked(len(plan.missing), plan.cost, actions[index].tolist()))
    return min(found)
