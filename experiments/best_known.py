"""Make or improve the best plans of the package's own test sets. None ever gets worse."""

import json
from typing import Annotated

import numpy as np
import typer

import agents
from tcvrp_env.errors import check_choice
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.sets import own


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    method: str = "search",
    iterations: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    count: Annotated[int, typer.Option(help="A set grows to so many instances.")] = 32,
    from_best: Annotated[bool, typer.Option(help="Start from the best plan so far.")] = False,
) -> None:
    budget = {"iterations": iterations, "seconds": seconds, "seed": seed}
    for name in names or own.SETS:
        check_choice("set", name, own.SETS)
        improve(name, count, from_best, method=method, **budget)


def improve(name: str, count: int, from_best: bool, **options) -> None:
    path, rules = own.records_path(name), own.RULES[own.SETS[name][0]]
    records = own.read_records(name) if path.exists() else []
    instances, before = own.draw(name, max(count, len(records))), [r["cost"] for r in records]
    own.check_draws(name, instances, records)
    for index, instance in enumerate(instances):
        best = records[index] if index < len(records) else None
        start = best["routes"] if best and from_best else None
        plan = agents.solve(instance, rules, start=start, **options)
        if not plan.feasible and not best:
            raise SystemExit(f"no feasible plan was found for instance {index} of {name}")
        if plan.feasible and (not best or plan.cost < best["cost"] - 1e-9):
            found = {"cost": plan.cost, "checksum": own.checksum(instance), "routes": plan.routes}
            records[index : index + 1] = [found]
            lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
            write_atomically(path, "".join(lines))

    costs = np.array([record["cost"] for record in records])
    report = f"{name}: mean cost {costs.mean():.4f} on {len(costs)} instances"
    if before:
        gains = before - costs[: len(before)]
        report += (
            f"; {np.count_nonzero(gains)} improved, the mean by {gains.sum() / sum(before):.3%}"
        )
    print(report, flush=True)


if __name__ == "__main__":
    typer.run(main)
