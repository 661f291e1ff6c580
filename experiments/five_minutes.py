"""What `make train` reaches with default settings: the gap on a set, for several seeds."""

import resource

import typer

import agents
from experiments.common import default_run
from tcvrp_env import load_set


def main(
    env: str,
    test_set: str,
    seconds: float = 300,
    seeds: int = 3,
    count: int | None = None,
    algo: str = "ppo",
) -> None:
    known = load_set(test_set, count)
    runs = [default_run(seconds, env, algo, seed) for seed in range(seeds)]
    whose = {"leader": resource.RUSAGE_SELF, "each other process": resource.RUSAGE_CHILDREN}
    for name, who in whose.items():
        print(f"Peak memory, {name}: {resource.getrusage(who).ru_maxrss / 1024:.0f} MB")

    print(agents.compare(known, {"ours": runs}))


if __name__ == "__main__":
    typer.run(main)
