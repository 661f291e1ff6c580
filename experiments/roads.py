"""Road-like matrices: quickest paths on a street grid with one-way streets and mixed speeds."""

import numpy as np
import torch
import typer
from scipy.sparse import csgraph, csr_array

import agents
from experiments.common import TEST_SEED, policy
from tcvrp_env import Instance

SIDE, BLOCK_KM = 60, 0.25  # crossings along the town's side, and the way between two


def streets(rng: np.random.Generator) -> csr_array:
    """Minutes from crossing to crossing. Main streets, the border among them, run both ways."""
    crossings, origins, targets, minutes = np.arange(SIDE**2).reshape(SIDE, SIDE), [], [], []
    for index, street in enumerate([*crossings, *crossings.T]):
        is_main = index % SIDE in (*range(0, SIDE, 10), SIDE - 1)
        speed = rng.uniform(45, 60) if is_main else rng.uniform(15, 35)
        ways = [street, street[::-1]]
        for way in ways if is_main or rng.random() < 0.5 else [ways[index % 2]]:
            origins += [*way[:-1]]
            targets += [*way[1:]]
            minutes += [*(60 * BLOCK_KM / speed * rng.uniform(0.8, 1.4, SIDE - 1))]
    return csr_array((minutes, (origins, targets)))


def road_instance(rng: np.random.Generator, customers: int) -> Instance:
    """A ten-hour day with two-hour windows for most, given by durations alone."""
    places = rng.choice(SIDE**2, customers + 1, replace=False)
    durations = csgraph.dijkstra(streets(rng), indices=places)[:, places]
    has_window = rng.random(customers + 1) < 0.7
    early = 480 + has_window * 60 * rng.integers(0, 8, customers + 1)
    late = np.where(has_window, early + 120, 1080)
    demand, service = rng.integers(1, 10, customers + 1), rng.integers(3, 11, customers + 1)
    early[0], late[0], demand[0], service[0] = 480, 1080, 0, 0
    return Instance(None, demand, early, late, service, capacity=100, durations=durations)


def main(count: int = 6, agent: str | None = None) -> None:
    torch.set_num_threads(1)
    rng = np.random.default_rng(TEST_SEED)
    instances = [road_instance(rng, round(size)) for size in np.linspace(200, 500, count)]
    planners = {
        "policy": policy(agent),
        "hybrid, 5 s": {"method": "hybrid", "agent": agent, "seconds": 5},
        "PyVRP, 10 s": {"method": "pyvrp", "seconds": 10},
    }
    print(agents.compare(instances, planners))


if __name__ == "__main__":
    typer.run(main)
