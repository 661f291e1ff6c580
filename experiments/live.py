"""`LiveVRPTW-v0`: its table, its steps per second, and learning to steer the replanning."""

import itertools
import json
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch
import typer

from agents.live.comparison import BASELINES, compare_days, days_of
from agents.live.playing import live_agent
from agents.live.steering import learn_steering
from agents.live.stepping import play
from agents.planning.comparison import paired_gap
from agents.planning.tables import format_gap, markdown_table
from experiments import step_rate
from experiments.common import RUNS, TEST_SEED
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.tasks import LIVE

app = typer.Typer()
DEFAULT = (0.5, 0.0, False)
SETTINGS = list(itertools.product((0.25, 0.5, 0.9), (0.0, 0.2), (False, True)))


def _row(setting: tuple, days: int, default_days: int, agent: str | None) -> list[str]:
    torch.set_num_threads(1)
    count = default_days if setting == DEFAULT else days
    options = dict(zip(("dynamism", "travel_noise", "shipments"), setting, strict=True))
    costs = dict(
        compare_days(days_of(options, count, TEST_SEED), {"policy": live_agent(agent)}).costs
    )
    base = costs.pop("replanning")
    gaps = [format_gap(*paired_gap(each, base)) for each in costs.values()]
    return [*map(str, setting), str(count), f"{base.mean():,.0f}", *gaps]


@app.command()
def table(days: int = 200, default_days: int = 200, agent: str | None = None, workers: int = 1):
    """Gaps are to replanning."""
    row = partial(_row, days=days, default_days=default_days, agent=agent)
    others = ["policy", *(method for method in BASELINES if method != "replanning")]
    with ProcessPoolExecutor(workers) as pool:
        rows = [*pool.map(row, SETTINGS)]
    print(
        markdown_table([["dynamism", "noise", "shipments", "days", "replanning", *others], *rows])
    )


@app.command()
def scenarios(days: int = 200) -> None:
    """On the default days alone, since it takes ten times as long as replanning."""
    print(compare_days(days_of({}, days, TEST_SEED), {}, ["replanning", "steered", "scenarios"]))


@app.command()
def speed(peer: Path | None = None, agent: str | None = None) -> None:
    """--peer is the python of another environment, which has maenvs4vrp."""
    rates = {"gym.make": step_rate.single(LIVE), "make_vec, 1024": step_rate.vector(1024, LIVE)}
    if peer:
        script = Path(__file__).parent / "peers/live_step_rate.py"
        rates |= json.loads(subprocess.check_output([peer, script]).splitlines()[-1])
    for name, steps_per_second in rates.items():
        print(f"{name:20} {steps_per_second:12,.0f}")

    policy, times = live_agent(agent), []

    def act(obs):
        started = time.perf_counter()
        action = policy.predict(obs)
        times.append(time.perf_counter() - started)
        return action

    for seed in range(11):
        if seed == 1:  # the first day has loaded the kernels
            times.clear()
        play(LiveEnv(), seed, act)
    print(f"A decision of the policy takes {1000 * sum(times) / len(times):.2f} ms")


@app.command()
def steer(updates: int = 80, out: Path = RUNS / "steering.json") -> None:
    """As the shipped weights were learnt."""
    env = LiveEnv(dynamism=(0.2, 0.95), shipments=0.35, travel_noise=(0, 0.25))
    for number, update in enumerate(learn_steering(env, updates), 1):
        update.steering.save(out)
        print(f"{number}: {update.cost:,.0f}", flush=True)


if __name__ == "__main__":
    app()
