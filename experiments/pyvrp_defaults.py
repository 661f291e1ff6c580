"""Our set-up of PyVRP against `pyvrp.solve` with its own defaults, in the same time."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pyvrp
import typer

import tcvrp_env
from agents.baselines import solve_pyvrp
from agents.planning.budget import Budget
from agents.planning.comparison import paired_gap
from agents.planning.tables import format_gap, markdown_table
from experiments.common import TEST_SEED
from tcvrp_env import Instance, Task


def with_defaults(instance: Instance, seconds: float, seed: int) -> float:
    """The cost that a user of PyVRP gets: whole numbers as they are, any others times 10,000."""
    budget, (distances, durations) = Budget.of(seconds, None), instance.matrices()
    factor = 1 if np.array_equal(distances, np.rint(distances)) else 10_000
    has_windows = np.isfinite(instance.late).any()

    def times(node: int) -> dict[str, int]:
        early, late = np.ceil(instance.early[node] * factor), instance.late[node] * factor
        return {"tw_early": int(early), "tw_late": int(late)} if has_windows else {}

    clients = [
        pyvrp.Client(
            location=node,
            delivery=[int(instance.demand[node] * factor)],
            service_duration=int(np.ceil(instance.service[node] * factor)),
            **times(node),
        )
        for node in instance.customers
    ]
    data = pyvrp.ProblemData(
        [pyvrp.Location(0, 0)] * instance.num_nodes,
        clients,
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType(instance.vehicles, [int(instance.capacity * factor)], **times(0))],
        [np.rint(distances * factor).astype(int)],
        [np.ceil(durations * factor).astype(int)],
    )
    best = pyvrp.solve(data, lambda _: not budget.left(), seed, collect_stats=False).best
    routes = [[visit.idx + 1 for visit in route if visit.is_client()] for route in best.routes()]
    return tcvrp_env.evaluate(instance, routes).cost


def main(
    seconds: Annotated[list[float], typer.Argument()],
    folder: Annotated[Path | None, typer.Option(help="Files to use, such as ORTEC's.")] = None,
    customers: int = 100,
    windows: bool = True,
    count: int = 10,
) -> None:
    if folder:
        files = sorted(path for path in folder.iterdir() if path.suffix in (".txt", ".vrp"))
        instances = [tcvrp_env.read(path) for path in files[:count]]
    else:
        instances = Task.of("VRPTW-v0", num_customers=customers).sample(count, TEST_SEED)
    if not windows:
        instances = [each.replace(early=0, late=np.inf) for each in instances]
    instances = [each.replace(vehicles=each.num_customers) for each in instances]
    rows = [["seconds", "ours against the defaults", "ours is worse on"]]
    for each in seconds:
        ratios = np.array([
            solve_pyvrp(instance, "vrptw", seconds=each, seed=seed).cost
            / with_defaults(instance, each, seed)
            for seed, instance in enumerate(instances)
        ])  # fmt: skip
        gap = format_gap(*paired_gap(ratios, np.ones(len(ratios))))
        rows.append([f"{each:g}", gap, f"{(ratios > 1 + 1e-6).sum()} of {len(ratios)}"])
    print(f"Rules: vrptw\n\n{markdown_table(rows)}")


if __name__ == "__main__":
    typer.run(main)
