"""An agent is any function from an observation to an action. This one is compared with PyVRP.

python examples/nearest_neighbour.py
"""

import numpy as np

import agents
from tcvrp_env import Task


def nearest(obs):
    """The nearest legal customer, or the depot when there is none."""
    customers = 1 + np.flatnonzero(obs["action_mask"][1:])
    return min(customers, key=lambda customer: obs["distance"][customer], default=0)


if __name__ == "__main__":
    task = Task.of("TCVRP-v0")
    planners = {"nearest": nearest, "PyVRP": {"method": "pyvrp", "seconds": 0.1}}
    print(agents.compare(task.sample(8), planners, task.rules))
