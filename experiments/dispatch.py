"""Dispatch in waves on the cities of the EURO Meets NeurIPS 2022 competition."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import torch
import typer
from PIL import Image

import agents
from agents.dispatch.comparison import DayComparison
from agents.dispatch.playing import METHODS
from agents.dispatch.start import environments
from agents.training.settings import Settings
from experiments.common import RESULTS
from tcvrp_env import read

Planners = Annotated[list[str], typer.Argument(help="Methods of run_day, runs, or `dispatch`.")]
app = typer.Typer()


def keywords(planner: str, policy: str | None = None) -> dict[str, Any]:
    return {"method": planner} if planner in METHODS else {"agent": agents.load(planner, policy)}


@app.command()
def final(
    folder: Annotated[Path, typer.Argument(help="The competition's instances/final.")],
    table: Annotated[Path, typer.Argument(help="A CSV: run, file, seed, then published costs.")],
    planners: Planners,
    seconds: float = 1.0,
    days: int = 100,
    workers: Annotated[int, typer.Option(help="Days side by side, with a core each.")] = 1,
    policy: Annotated[str | None, typer.Option(help="The runs' class, if your own.")] = None,
) -> None:
    """Against the published costs. Each day is kept in results/dispatch, so it can be resumed."""
    torch.set_num_threads(1)
    with table.open() as file:
        rows = list(csv.DictReader(file))[:days]
    published = [name for name in rows[0] if name not in ("run", "file", "seed")]
    costs = {f"published {n}": np.array([float(row[n]) for row in rows]) for n in published}
    references = ["published kleopatra"]
    for planner in planners:
        kept = RESULTS / f"dispatch/{Path(planner).name}-{seconds:g}s"
        chosen = keywords(planner, policy)
        kept.mkdir(parents=True, exist_ok=True)

        def cost(row: dict[str, str], kept: Path = kept, chosen: Any = chosen) -> float:
            if not (path := kept / f"{row['run']}.json").exists():
                city = read(folder / row["file"])
                day = agents.run_day(city, int(row["seed"]), seconds=seconds, **chosen)
                path.write_text(json.dumps({"cost": day.cost, "waves": day.waves}))
            return json.loads(path.read_text())["cost"]

        with ThreadPoolExecutor(workers) as pool:
            costs[planner] = np.array(list(pool.map(cost, rows)))
        references += [f"published {n}" for n in published if n.startswith(planner)]
    print(DayComparison(costs, references))


@app.command()
def held_out(
    folder: Annotated[Path, typer.Argument(help="The cities that the runs trained on.")],
    planners: Planners,
    iterations: int = 10_000,
    days: int = 120,
    policy: Annotated[str | None, typer.Option(help="The class of the last planner.")] = None,
) -> None:
    """Against the first planner, on days in the cities that training held out."""
    torch.set_num_threads(1)
    [env] = environments(Settings.of({"env": "Dispatch-v0", "env_options": {"instances": folder}}))
    played, costs = env.validation_days(days), {}
    for planner in planners:
        chosen = keywords(planner, policy if planner == planners[-1] else None)
        costs[planner] = np.array(
            [agents.run_day(*day, iterations=iterations, **chosen).cost for day in played]
        )
    print(DayComparison(costs, planners[:1]))


@app.command()
def animate(seed: int = 0) -> None:
    """A day of the shipped model in a generated city."""
    env = gym.make("Dispatch-v0", render_mode="rgb_array", iterations=50_000)
    (obs, _), over, agent = env.reset(seed=seed), False, agents.load("dispatch")
    frames = [Image.fromarray(env.render())]
    while not over:
        obs, _, over, _, _ = env.step(agent.predict(obs))
        frames.append(Image.fromarray(env.render()))
    RESULTS.mkdir(exist_ok=True)
    frames[0].save(RESULTS / "day.gif", append_images=frames[1:], duration=1500, loop=0)


if __name__ == "__main__":
    app()
