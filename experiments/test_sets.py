"""Instances with the best costs known: a stacked `.npz`, or a folder of `.vrp` and `.sol` files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tcvrp_env
from agents.planning.comparison import Result, format_gap, paired_gap
from tcvrp_env.problem.plan import split_routes


@dataclass(frozen=True)
class KnownSet:
    name: str
    rules: str
    instances: list[tcvrp_env.Instance]
    routes: list[list[list[int]]]
    costs: np.ndarray
    mean_of_gaps: bool  # as is usual for files; else the gap of the mean cost

    def gap_and_margin(self, result: Result) -> tuple[float, float]:
        units = self.costs if self.mean_of_gaps else 1
        return paired_gap(result.costs / units, self.costs / units)

    def gap(self, result: Result) -> str:
        if result.failures:
            return f"{result.failures} not feasible"
        return format_gap(*self.gap_and_margin(result))


def read_set(path: Path, count: int | None = None) -> KnownSet:
    """The first `count` instances. A file's name says its rules. A folder may end in a pattern."""
    if path.suffix == ".npz":
        arrays = {key: values[:count] for key, values in np.load(path).items() if values.ndim}
        fields = ("coords", "demand", "early", "late", "service", "capacity", "vehicles", "speed")
        instances = [
            tcvrp_env.Instance(**{field: arrays[field][row] for field in fields})
            for row in range(len(arrays["best_cost"]))
        ]
        rules = next((name for name in ("tcvrp", "soft") if name in path.stem), "vrptw")
        routes = [split_routes(actions) for actions in arrays["best_actions"]]
        return KnownSet(path.stem, rules, instances, routes, arrays["best_cost"], False)

    folder, pattern = (path, "*") if path.is_dir() else (path.parent, path.name)
    files = sorted(file for file in folder.glob(pattern) if file.suffix == ".vrp")[:count]
    if not files:
        raise SystemExit(f"there are no .vrp files in {path}")
    instances = [tcvrp_env.read(file, rounding="dimacs") for file in files]
    solutions = [file.with_suffix(".sol") for file in files]
    routes = list(map(tcvrp_env.read_plan, solutions, instances))
    costs = np.array([plan.cost for plan in map(tcvrp_env.evaluate, instances, routes)])
    return KnownSet(f"{folder.name} {pattern}".strip(" *"), "vrptw", instances, routes, costs, True)
