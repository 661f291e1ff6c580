"""What the reduction keeps, and what that costs, over the generators' settings."""

from unittest import mock

import numpy as np
import typer

from agents.planning.tables import markdown_table
from agents.reduction import customers_to_consider
from agents.search import search
from experiments.common import TEST_SEED
from tcvrp_env import Instance, Plan, Rules, Task

SETTINGS = [
    {},
    {"num_customers": 1000},
    {"num_vehicles": 1},
    {"num_vehicles": 12, "num_customers": 500},
    {"max_demand": 40, "num_vehicles": 2},
    {"max_demand": 40},
    {"max_demand": 1000, "capacity": 1500, "num_vehicles": 2},
    {"max_demand": 1, "num_vehicles": 1},
    {"capacity": 10},
    {"capacity": 120, "num_vehicles": 2},
    {"deadline_range": (10, 400)},
    {"deadline_range": (10, 100), "clock": "vehicle"},
    {"speed": 0.001},
    {"capacity_penalty": 0.5},
    {"capacity_penalty": 100, "max_demand": 25},
    {"generator": "broad", "num_vehicles": 2},
]


def unreduced(instance: Instance, rules: Rules, **options) -> Plan:
    everyone = np.arange(1, instance.num_customers + 1)
    with mock.patch("agents.reduction.customers_to_consider", return_value=everyone):
        return search(instance, rules, **options)


def loss(instance: Instance, rules: Rules, iterations: int) -> float:
    """By how much a search among everyone beats one among the kept, using someone left out."""
    kept = set(customers_to_consider(instance, rules).tolist())
    if len(kept) == instance.num_customers:
        return 0.0
    best = unreduced(instance, rules, iterations=iterations)
    if all(kept.issuperset(route) for route in best.routes):
        return 0.0
    start = [route for route in best.routes if kept.issuperset(route)]
    reduced = min(
        search(instance, rules, iterations=iterations, start=each).cost for each in (start, None)
    )
    return max(reduced / best.cost - 1, 0.0)


def main(count: int = 30, iterations: int = 20_000) -> None:
    rows = [["setting of TCVRP-v0, rules tcvrp", "customers", "kept", "mean loss", "worst"]]
    for setting in SETTINGS:
        task = Task.of("TCVRP-v0", **{"num_customers": 200} | setting)
        instances = task.sample(count, TEST_SEED)
        kept = np.mean([len(customers_to_consider(each, task.rules)) for each in instances])
        losses = [loss(each, task.rules, iterations) for each in instances]
        name = ", ".join(f"{key}={value}" for key, value in setting.items()) or "the paper's"
        sizes = [str(task.num_customers), f"{kept:.0f}"]
        rows.append([name, *sizes, f"{np.mean(losses):.2%}", f"{max(losses):.2%}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
