"""Seconds and peak memory of each thing that users call, from 20 to 10,000 customers."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer

import agents
import tcvrp_env
from agents.comparison import markdown_table
from agents.decoding import DECODINGS
from experiments.common import TEST_SEED
from tcvrp_env.drawing import draw_plan

Case = tuple[str, int, Callable[[], object]]  # name, most customers, call


def stepper(reset: Callable[[], dict], step: Callable[[np.ndarray], dict]) -> Callable[[], None]:
    def twenty_steps() -> None:
        obs = reset()
        for _ in range(20):
            obs = step(obs["action_mask"].argmax(-1))

    return twenty_steps


def cases(size: int, folder: Path) -> Iterator[Case]:
    options = {"generator": "broad", "num_customers": size, "num_vehicles": size}
    instance = tcvrp_env.Task.of("VRPTW-v0", **options).sample(1, TEST_SEED)[0]
    plan = agents.solve(instance, method="insertion")
    env, envs = (
        gym.make("VRPTW-v0", render_mode="rgb_array", **options),
        gym.make_vec("VRPTW-v0", 64, **options),
    )
    yield (
        "gym.make, reset and 20 steps",
        10_000,
        stepper(lambda: env.reset()[0], lambda a: env.step(a)[0]),
    )
    yield (
        "make_vec of 64, the same",
        10_000,
        stepper(lambda: envs.reset()[0], lambda a: envs.step(a)[0]),
    )
    yield "render", 10_000, lambda: (env.reset(), env.render())
    yield "evaluate", 10_000, lambda: tcvrp_env.evaluate(instance, plan.routes)

    orders = folder / "orders.csv"
    columns = np.c_[
        instance.coords, instance.demand, instance.early, instance.late, instance.service
    ]
    np.savetxt(orders, columns, "%.6f", ",", header="x,y,demand,early,late,service", comments="")
    yield "read", 10_000, lambda: tcvrp_env.read(orders, capacity=instance.capacity, speed=1)
    for suffix in (".json", ".csv", ".sol", ".html"):
        yield (
            f"write {suffix}",
            10_000,
            lambda s=suffix: tcvrp_env.write_plan(plan, folder / f"plan{s}"),
        )
    yield "draw_plan", 10_000, lambda: draw_plan(plan, folder / "plan.png")

    yield "insertion", 10_000, lambda: agents.solve(instance, method="insertion")
    for method in ("search", "hybrid", "pyvrp", "ortools"):
        most = 10_000 if method in ("search", "hybrid") else 1_000
        yield (
            f"{method}, 0.5 s",
            most,
            lambda m=method: agents.solve(instance, method=m, seconds=0.5),
        )
    for decoding in DECODINGS:
        yield (
            f"policy, {decoding}",
            1_000,
            lambda d=decoding: agents.solve(instance, method="policy", decoding=d),
        )


def timed(size: int, name: str) -> str:
    """In a process of its own, so that the peak memory is this case's."""
    with tempfile.TemporaryDirectory() as folder:
        for customers in (20, size):  # the first round imports and compiles
            call = next(call for each, _, call in cases(customers, Path(folder)) if each == name)
            started = time.perf_counter()
            try:
                call()
            except agents.SolverError:
                return "no plan"
            seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return f"{seconds:.2g} s, {peak:,.0f} MB"


def main(sizes: Annotated[list[int] | None, typer.Argument()] = None) -> None:
    sizes = sizes or [20, 100, 1_000, 10_000]
    with tempfile.TemporaryDirectory() as folder:
        limits = {name: most for name, most, _ in cases(20, Path(folder))}
    rows = [["", *(f"{size:,}" for size in sizes)]]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name, most in limits.items():
            cells = [pool.apply(timed, (size, name)) if size <= most else "" for size in sizes]
            rows.append([name, *cells])
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
