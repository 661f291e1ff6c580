"""Seconds and peak memory of each thing that users call, from 20 to 10,000 customers."""

import functools
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import numpy as np
import openpyxl
import typer

import agents
import tcvrp_env
from agents.planning.tables import markdown_table
from experiments.common import TEST_SEED
from tcvrp_env.dispatch import City
from tcvrp_env.generators.cities import random_city
from tcvrp_env.tasks import LIVE

SIZES, STATIC = (20, 100, 1_000, 10_000), "VRPTW-v0"
MY_POLICY = f"{Path(__file__).parents[1] / 'examples/custom_policy.py'}:MyPolicy"

Call = Callable[[], object]


class Case:
    """Inputs of one size, which nothing was tuned to. Each method prepares a call to be timed."""

    def __init__(self, size: int, folder: Path) -> None:
        self.folder = folder
        self.options = {"generator": "broad", "num_customers": size, "num_vehicles": size}
        self.instances = tcvrp_env.Task.of("VRPTW-v0", **self.options).sample(4, TEST_SEED)
        self.instance, self.orders = self.instances[0], folder / "orders.csv"
        self.fleet = {"capacity": self.instance.capacity, "speed": 60}  # a kilometre a minute
        self.fleet["time_unit"] = "minutes"
        names = ("coords", "demand", "early", "late", "service")
        columns = np.column_stack([getattr(self.instance, name) for name in names])
        header = "lat,lon,demand,early,late,service"
        columns[:, :2] /= 112  # degrees, so that GeoJSON can be written; a side is a kilometre
        np.savetxt(self.orders, columns, "%.9f", ",", header=header, comments="")

    @functools.cached_property
    def plan(self) -> tcvrp_env.Plan:
        return agents.solve(self.read()(), method="insertion")

    def keywords(self, env_id: str) -> dict[str, object]:
        return self.options if env_id == STATIC else {"num_customers": self.instance.num_customers}

    def single(self, env_id: str = STATIC, agent: str | None = None) -> Call:
        env = gym.make(env_id, **self.keywords(env_id))
        act = agents.load(agent).predict if agent else _last_legal
        return _twenty_steps(lambda: env.reset(seed=0)[0], env.step, act)

    def vector(self, env_id: str = STATIC, agent: str | None = None) -> Call:
        envs = gym.make_vec(env_id, 64, **self.keywords(env_id))
        act = agents.load(agent).predict if agent else _last_legal
        return _twenty_steps(lambda: envs.reset(seed=0)[0], envs.step, act)

    def sb3(self) -> Call:
        from agents.sb3 import RoutingVecEnv

        envs = RoutingVecEnv("VRPTW-v0", 64, **self.options)
        return _twenty_steps(envs.reset, envs.step, _last_legal)

    def render(self) -> Call:
        env = gym.make("VRPTW-v0", render_mode="rgb_array", **self.options)
        env.reset(seed=0)
        return env.render

    def read(self) -> Callable[[], tcvrp_env.Instance]:
        return functools.partial(tcvrp_env.read, self.orders, **self.fleet)

    def read_workbook(self) -> Call:
        book, (header, *rows) = openpyxl.Workbook(), self.orders.read_text().splitlines()
        book.active.append(header.split(","))
        for row in rows:
            book.active.append([*map(float, row.split(","))])
        book.save(path := self.folder / "orders.xlsx")
        return functools.partial(tcvrp_env.read, path, **self.fleet)

    def replan(self, **options: object) -> Call:
        """With one more order, a quarter of the way through the day."""
        whole = self.read()()
        plan = agents.solve(whole.subset(whole.customers[:-1]), method="search", seconds=0.2)
        return functools.partial(agents.replan, plan, whole, whole.late[0] / 4, **options)

    def live_day(self, method: str) -> Call:
        return functools.partial(agents.run_live_day, TEST_SEED, method, **self.keywords(LIVE))

    def evaluate(self) -> Call:
        return functools.partial(tcvrp_env.evaluate, self.plan.instance, self.plan.routes)

    def export(self, suffix: str) -> Call:
        from tcvrp_env.drawing import draw_plan

        write = draw_plan if suffix == ".png" else tcvrp_env.write_plan
        return functools.partial(write, self.plan, self.folder / f"plan{suffix}")

    def solve(self, **options: object) -> Call:
        return functools.partial(agents.solve, self.instance, **options)

    def solve_many(self, **options: object) -> Call:
        return functools.partial(agents.solve_many, self.instances, **options)

    def train(self, **settings: object) -> Call:
        small = {"updates": 1, "batch_size": 4, "minibatches": 2, "validation_instances": 1}
        settings |= small | {"env": "VRPTW-v0", "env_options": self.options}
        return lambda: agents.train(tempfile.mkdtemp(dir=self.folder), **settings)

    def day(self, **options: object) -> Call:
        city = City(
            random_city(np.random.default_rng(TEST_SEED)), None, self.instance.num_customers
        )
        return functools.partial(agents.run_day, city, **options)

    def python(self, code: str) -> Call:
        return _process("-c", code.format(**self.options))

    def command(self, line: str) -> Call:
        fleet = " ".join(
            f"--{name.replace('_', '-')} {value}" for name, value in self.fleet.items()
        )
        if "{plan}" in line:
            self.export(".json")()
        names = {"orders": f"{self.orders} {fleet}", "plan": self.folder / "plan.json"}
        names["city"] = self.orders
        return _process("-m", "agents", *line.format(**names, **self.options).split())


FIRST_EPISODE = """
import gymnasium as gym, tcvrp_env
env = gym.make("VRPTW-v0", num_customers={num_customers})
obs, over = env.reset()[0], False
while not over:
    obs, _, over, _, _ = env.step(env.action_space.sample(mask=obs["action_mask"]))
"""


def _cases() -> dict[str, tuple[int, Callable[[Case], Call]]]:
    """By name: the most customers, and how to prepare the call."""
    cases = {}

    def add(name: str, most: int, prepare: Callable[..., Call], **arguments: object) -> None:
        cases[name] = (most, functools.partial(prepare, **arguments))

    add("`gym.make`, a reset and 20 steps", 10_000, Case.single)
    add("`make_vec` of 64, the same", 10_000, Case.vector)
    add("SB3 `VecEnv` of 64, the same", 10_000, Case.sb3)
    add("`predict` for 20 steps", 1_000, Case.single, agent="vrptw")
    add("`predict` on 64, the same", 100, Case.vector, agent="vrptw")
    for env_id, most in {"MTVRP-v0": 10_000, "PDPTW-v0": 10_000, LIVE: 1_000}.items():
        add(f"`{env_id}`, a reset and 20 steps", most, Case.single, env_id=env_id)
        add(f"`{env_id}`, 64 of them", most, Case.vector, env_id=env_id)
    add(f"`{LIVE}`, `predict` for 20 steps", 1_000, Case.single, env_id=LIVE, agent="live")
    for name in ("policy", "steered"):
        add(f"`{LIVE}`, a whole day, {name}", 1_000, Case.live_day, method=name)
    add("`read`, a workbook", 10_000, Case.read_workbook)
    add("`replan` for 0.1 s", 1_000, Case.replan, seconds=0.1)
    for method in (Case.render, Case.read, Case.evaluate):
        add(f"`{method.__name__}`", 10_000, method)
    for suffix in (".json", ".csv", ".geojson", ".sol", ".html", ".png"):
        add(f"write `{suffix}`", 10_000, Case.export, suffix=suffix)
    add("`solve`, insertion", 10_000, Case.solve, method="insertion")
    for name, most in {"search": 10_000, "hybrid": 10_000, "pyvrp": 1000, "ortools": 1000}.items():
        add(f"`solve`, {name} for 0.5 s", most, Case.solve, method=name, seconds=0.5)
    for name in ("greedy", "sampling", "multistart", "best"):
        add(f"`solve`, policy, {name}", 1_000, Case.solve, method="policy", decoding=name)
    add("`solve`, redecode for 2 s", 1_000, Case.solve, method="redecode", seconds=2)
    add("`solve_many` of 4, greedy", 1_000, Case.solve_many, method="policy", decoding="greedy")
    add("`solve_many` of 4, 0.5 s, 2 workers", 10_000, Case.solve_many, seconds=0.5, workers=2)
    for name in ("ppo", "imitation", "actor-critic", "reinforce", "maskable-ppo"):
        add(f"`train`, {name}", 1_000, Case.train, algo=name)
    add("`train`, your own policy", 1_000, Case.train, policy=MY_POLICY)
    add("`run_day` at 0.1 s, with so many orders a wave", 100, Case.day, seconds=0.1)
    add("new process: `import tcvrp_env`", 20, Case.python, code="import tcvrp_env")
    add("new process: a first episode", 10_000, Case.python, code=FIRST_EPISODE)
    add("`tcvrp --help`", 20, Case.command, line="--help")
    add("`tcvrp solve --seconds 1`", 10_000, Case.command, line="solve {orders} --seconds 1")
    add("`tcvrp check`", 10_000, Case.command, line="check {orders} {plan}")
    add("`tcvrp replan --seconds 1`", 1_000, Case.command, line="replan {orders} {plan} --now 1")
    line = "dispatch {orders} --city {city} --now 0 --interval 1 --seconds 1"
    add("`tcvrp dispatch --seconds 1`", 1_000, Case.command, line=line)
    line = "benchmark --customers {num_customers} --count 1 --seconds 0.5"
    add("`tcvrp benchmark`, one instance", 1_000, Case.command, line=line)
    return cases


def _last_legal(obs: dict) -> np.ndarray:
    mask = obs["action_mask"]
    return mask.shape[-1] - 1 - mask[..., ::-1].argmax(-1)


def _twenty_steps(reset: Callable[[], dict], step: Callable, act: Callable) -> Call:
    def call() -> None:
        obs = reset()
        for _ in range(20):
            obs = step(act(obs))[0]

    return call


def _process(*arguments: str) -> Call:
    command = [sys.executable, *arguments]
    return functools.partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def row(name: str, sizes: list[int]) -> list[str]:
    """Sizes rise in a process of its own, so the peak so far is each one's."""
    (most, prepare), cells = _cases()[name], []
    is_process = name.startswith(("new process", "`tcvrp"))
    for size in (20, *(size for size in sizes if size <= most)):  # the first imports and compiles
        with tempfile.TemporaryDirectory() as folder:
            call, started = prepare(Case(size, Path(folder))), time.perf_counter()
            try:
                call()
            except agents.SolverError:
                cells.append("no plan")
                continue
            seconds = time.perf_counter() - started
        usage = resource.getrusage(resource.RUSAGE_CHILDREN if is_process else resource.RUSAGE_SELF)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        took = f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.2g} s"
        cells.append(f"{took}, {megabytes:,.0f} MB")
    return [name, *cells[1:], *[""] * (len(sizes) + 1 - len(cells))]


def main(sizes: Annotated[list[int] | None, typer.Argument()] = None, only: str = "") -> None:
    """--only keeps the rows whose names hold that text."""
    sizes = sorted(sizes or SIZES)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(row, (name, sizes)) for name in _cases() if only in name]
    print(markdown_table([["", *(f"{size:,}" for size in sizes)], *rows]))


if __name__ == "__main__":
    typer.run(main)
