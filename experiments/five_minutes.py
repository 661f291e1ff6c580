"""What `make train` reaches with default settings: the gap on a set, for several seeds."""

import resource
from pathlib import Path

import numpy as np
import typer

import agents
from experiments.common import RUNS, policy, trained
from experiments.test_sets import read_set


def main(
    env: str, test_set: Path, seconds: float = 300, seeds: int = 3, count: int | None = None
) -> None:
    runs = [
        trained(RUNS / f"{env}-{seconds:g}s-seed{seed}", env=env, seconds=seconds, seed=seed)
        for seed in range(seeds)
    ]
    whose = {"leader": resource.RUSAGE_SELF, "each other process": resource.RUSAGE_CHILDREN}
    for name, who in whose.items():
        print(f"Peak memory, {name}: {resource.getrusage(who).ru_maxrss / 1024:.0f} MB")

    known, gaps = read_set(test_set, count), []
    for seed, agent in enumerate(runs):
        result = agents.compare(known.instances, {"ours": policy(agent)}, known.rules).results[
            "ours"
        ]
        gaps.append(result.costs.mean() / known.costs.mean() - 1)
        print(f"seed {seed}: {known.gap(result)}", flush=True)
    print(f"Mean gap on {len(known.instances)} of {known.name}: {np.mean(gaps):.2%}")


if __name__ == "__main__":
    typer.run(main)
