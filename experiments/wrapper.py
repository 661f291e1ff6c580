"""A rule as a wrapper: what it reaches against the same rule built in, and how fast it trains."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import typer
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

import agents
from agents.planning.comparison import paired_gap
from agents.planning.tables import format_gap, markdown_table
from agents.sb3 import MaskableAttentionPolicy, TrajectoryBuffer
from agents.training.settings import Settings
from examples.range_limit import LIMIT, OPTIONS, make
from experiments.common import RUNS, TEST_SEED, trained
from tcvrp_env import Task

WRAPPER = "examples/range_limit.py:make"
app = typer.Typer()

# Environments, and MaskablePPO's keywords.
MASKABLE: dict[str, tuple[int, dict[str, Any]]] = {
    "MaskablePPO, its defaults": (1, {"policy": "MultiInputPolicy"}),
    "MaskablePPO, MLP as in `trainers`": (
        256,
        {
            "policy": "MultiInputPolicy", "n_steps": 32, "batch_size": 512, "n_epochs": 3,
            "policy_kwargs": {"net_arch": [128, 128]},
        },
    ),
    "MaskablePPO, our network as in `maskable-ppo`": (
        64,
        {
            "policy": MaskableAttentionPolicy, "n_steps": 100, "batch_size": 400, "n_epochs": 1,
            "rollout_buffer_class": TrajectoryBuffer,
        },
    ),
}  # fmt: skip


@app.command()
def cost(seconds: float = 300, seeds: int = 1, count: int = 128) -> None:
    """Each policy plays the environment that it was trained on, on the same instances."""
    built_in = OPTIONS | {"max_distance": LIMIT}
    plain, limited = (
        Task.of("VRPTW-v0", **options).sample(count, TEST_SEED) for options in (OPTIONS, built_in)
    )
    assert all(np.array_equal(a.coords, b.coords) for a, b in zip(plain, limited, strict=True))
    rows = [["seed", "decoding", "wrapper", "built in", "gap"]]
    for seed in range(seeds):
        budget, name = {"seconds": seconds, "seed": seed}, f"{seconds:g}s-seed{seed}"
        wrapped = trained(RUNS / f"wrapper-{name}", env=WRAPPER, **budget)
        native = trained(RUNS / f"built-in-{name}", env="VRPTW-v0", env_options=built_in, **budget)
        for decoding in ("greedy", "best"):
            ours = -np.array([each.total_reward for each in wrapped.play(make, plain, decoding)])
            theirs = np.array([plan.cost for plan in native.plans(limited, decoding=decoding)])
            means = [f"{costs.mean():.3f}" for costs in (ours, theirs)]
            rows.append([str(seed), decoding, *means, format_gap(*paired_gap(ours, theirs))])
    print(markdown_table(rows))


@app.command()
def speed(updates: int = 4, all_cores: bool = False) -> None:
    """The wrapper's steps a second after a first update: of CPU time, or of the wall clock."""
    clock = time.perf_counter if all_cores else time.process_time
    if not all_cores:
        torch.set_num_threads(1)  # our trainer then takes one process too
    rates = {"our trainer": our_rate(updates, clock)}
    for name, (count, keywords) in MASKABLE.items():
        model = MaskablePPO(env=DummyVecEnv([make] * count), gamma=1.0, seed=0, **keywords).learn(1)
        steps, started = updates * count * model.n_steps, clock()
        model.learn(steps)
        rates[name] = steps / (clock() - started)
    rows = [
        [name, f"{rate:,.0f}", f"{rates['our trainer'] / rate:.1f}"] for name, rate in rates.items()
    ]
    print(markdown_table([["trainer", "steps a second", "ours is so many times that"], *rows]))


def our_rate(updates: int, clock: Callable[[], float]) -> float:
    marks = []

    def note(spent: float, row: dict[str, float]) -> bool:
        steps = row["steps_per_second"] / row["instances_per_second"] * Settings().batch_size
        marks.append((clock(), steps))
        return len(marks) > updates + 1

    with tempfile.TemporaryDirectory() as folder:
        agents.train(folder, env=WRAPPER, seconds=3600, on_update=note)
    times, steps = zip(*marks[1:], strict=True)  # the first update is followed by a save
    return sum(steps[1:]) / (times[-1] - times[0])


if __name__ == "__main__":
    app()
