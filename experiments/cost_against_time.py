"""Gap against time for each method, one core each, as a table and as curves."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from matplotlib.figure import Figure

import agents
from agents.planning.comparison import markdown_table
from experiments.common import RESULTS, policy, save_figure
from experiments.test_sets import read_set

CURVES = RESULTS / "curves"
app = typer.Typer()


@app.command()
def measure(
    test_set: Path,
    points: Annotated[list[str], typer.Argument(help="Such as pyvrp:0.1,2 or policy:greedy,best")],
    count: int | None = None,
) -> None:
    torch.set_num_threads(1)
    known, planners = read_set(test_set, count), {}
    for method, efforts in (point.split(":") for point in points):
        for effort in efforts.split(","):
            timed = method != "policy"
            planner = (
                {"method": method, "seconds": float(effort)} if timed else policy(None, effort)
            )
            planners[f"{method} {effort}"] = planner

    rows, curves = [["method", "gap", "mean cost", "s each"]], {}
    for name, result in agents.compare(known.instances, planners, known.rules).results.items():
        rows.append(
            [name, known.gap(result), f"{result.mean('cost'):.4f}", f"{result.seconds:.3f}"]
        )
        if not result.failures:
            gap = 100 * known.gap_and_margin(result)[0]
            curves.setdefault(name.split()[0], []).append([result.seconds, gap])
    print(f"\n{known.name}, {len(known.instances)} instances\n\n{markdown_table(rows)}", flush=True)
    CURVES.mkdir(parents=True, exist_ok=True)
    file = CURVES / f"{known.name.replace('*', '')}.json"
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
