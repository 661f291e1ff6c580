"""Public benchmarks of fleets, depots, prizes, backhauls and shipments, on one core."""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from scipy import stats

import agents
from agents.planning.tables import format_gap, markdown_table
from tcvrp_env import Instance, load_set, read
from tcvrp_env.generators.variants import VARIANTS

# The least distances known. SINTEF's tables put the fewest vehicles first, and so differ.
LI_LIM = {
    "lc103": 827.87, "lc203": 591.17, "lr103": 1292.67,
    "lr203": 949.39, "lrc103": 1258.74, "lrc203": 1089.07,
}  # fmt: skip
app = typer.Typer()


def costs(
    instances: list[Instance], method: str, seconds: float, seeds: int, **options: Any
) -> Any:
    """(seeds, instances); infinite where a plan is not feasible."""
    runs = (
        agents.solve_many(instances, method=method, seconds=seconds, seed=seed, **options)
        for seed in range(seeds)
    )
    return np.array([[plan.cost if plan.feasible else np.inf for plan in run] for run in runs])


def mean_gap(gaps: Any) -> str:
    """With its 95% interval over all runs."""
    if gaps.size == 1:
        return format_gap(gaps.mean(), np.nan)
    margin = stats.t.ppf(0.975, gaps.size - 1) * stats.sem(gaps, axis=None)
    return format_gap(gaps.mean(), margin)


@app.command()
def families(folders: list[Path], seconds: float = 1.0, runs: int = 8) -> None:
    """Against PyVRP in twice the time. A folder's files get enough seeds to make up the `runs`."""
    rows = [["family", "files", "seeds", "search", "PyVRP, twice as long", "search against PyVRP"]]
    for folder in folders:
        known = load_set(folder)
        seeds = -(-runs // len(known.instances))
        ours = costs(known.instances, "search", seconds, seeds)
        theirs = costs(known.instances, "pyvrp", 2 * seconds, seeds)
        gaps = [
            "" if known.costs is None else mean_gap(c / known.costs - 1) for c in (ours, theirs)
        ]
        rows.append(
            [folder.name, str(ours.shape[1]), str(seeds), *gaps, mean_gap(ours / theirs - 1)]
        )
    print(markdown_table(rows))


@app.command()
def li_lim(folder: Path, seconds: float = 0.25, seeds: int = 20, method: str = "search") -> None:
    instances = [read(folder / f"{name}.txt") for name in LI_LIM]
    gaps = costs(instances, method, seconds, seeds) / list(LI_LIM.values()) - 1
    rows = [[name, mean_gap(own)] for name, own in zip(LI_LIM, gaps.T, strict=True)]
    print(markdown_table([["file", "gap"], *rows, ["all", mean_gap(gaps)]]))


@app.command()
def routefinder(
    customers: int = 100, seconds: float = 1.0, count: int = 20, agent: str | None = None
) -> None:
    """With --agent, that policy alone instead of search."""
    rows, gaps = [["variant", "gap"]], []
    for variant in VARIANTS:
        known = load_set(f"{variant}{customers}", count)
        method = "policy" if agent else "search"
        found = costs(known.instances, method, seconds, 1, rules=known.rules, agent=agent)[0]
        gaps.append((found - known.costs) / known.costs.mean())
        rows.append([variant, mean_gap(gaps[-1])])
    print(markdown_table([*rows, ["all", mean_gap(np.array(gaps))]]))


if __name__ == "__main__":
    app()
