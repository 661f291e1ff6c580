"""Gap against time for each method, one core each, as a table and as curves."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from matplotlib.figure import Figure

import agents
from experiments.common import RESULTS, policy, save_figure
from tcvrp_env import load_set

CURVES = RESULTS / "curves"
app = typer.Typer()


@app.command()
def measure(
    test_set: str,
    points: Annotated[list[str], typer.Argument(help="Such as pyvrp:0.1,2 or policy:greedy,best")],
    count: int | None = None,
) -> None:
    torch.set_num_threads(1)
    known, planners = load_set(test_set, count), {}
    for method, efforts in (point.split(":") for point in points):
        for effort in efforts.split(","):
            timed = method != "policy"
            planner = (
                {"method": method, "seconds": float(effort)} if timed else policy(None, effort)
            )
            planners[f"{method} {effort}"] = planner

    comparison, curves = agents.compare(known, planners), {}
    print(f"\n{comparison}", flush=True)
    for name, result in comparison.results.items():
        if not result.failures:
            gap = 100 * comparison.gap(name)[0]
            curves.setdefault(name.split()[0], []).append([result.seconds, gap])
    CURVES.mkdir(parents=True, exist_ok=True)
    parts = Path(test_set).parts[-2 if "*" in test_set else -1 :]
    file = CURVES / f"{' '.join(parts).replace('*', '')}.json"
    other_methods = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(other_methods | curves))


@app.command()
def draw(columns: int = 4) -> None:
    """One panel for each set measured so far."""
    files = sorted(CURVES.glob("*.json"))
    rows = -(-len(files) // columns)
    figure = Figure(figsize=(3.4 * columns, 2.8 * rows), layout="constrained")
    colours = {
        name: f"C{i}" for i, name in enumerate(["hybrid", "search", "policy", "pyvrp", "ortools"])
    }
    for index, file in enumerate(files, 1):
        axes = figure.add_subplot(rows, columns, index)
        for method, points in json.loads(file.read_text()).items():
            axes.plot(*np.transpose(points), "o-", label=method, color=colours.get(method), ms=4)
        axes.set(title=file.stem, xscale="log", xlabel="seconds", ylabel="gap, %")
        axes.set_yscale("symlog", linthresh=1)
        axes.set_ylim(-1, 30)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(fontsize=8)
    save_figure(figure, "cost-against-time.png")


if __name__ == "__main__":
    app()
