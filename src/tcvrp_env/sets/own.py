"""Our own test sets, for the environments that RouteFinder's do not cover."""

import json
from pathlib import Path
from typing import TypedDict

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets.known import DATA, KnownSet
from tcvrp_env.tasks import Task

_KINDS = {  # environment, rules
    "tcvrp": ("TCVRP-v0", "tcvrp"),
    "soft": ("SoftVRPTW-v0", "soft"),
    "soft-wait": ("SoftVRPTW-v0", "soft-wait"),
    "pdptw": ("PDPTW-v0", "vrptw"),
}
SETS = {f"{kind}{size}": (kind, size) for kind in _KINDS for size in (50, 100)}
RULES = {kind: Rules.of(rules) for kind, (_, rules) in _KINDS.items()}
_SEED = 4_000_037  # plus the size; nothing trains or validates on it


class Record(TypedDict):
    """The best plan known for one instance: a line of a set's file."""

    cost: float
    checksum: float
    routes: list[list[int]]


def load(name: str, count: int | None) -> KnownSet:
    records = read_records(name)[:count]
    instances = draw(name, len(records))
    check_draws(name, instances, records)
    costs, routes = [each["cost"] for each in records], [each["routes"] for each in records]
    return KnownSet(name, instances, np.array(costs), RULES[SETS[name][0]], routes)


def draw(name: str, count: int) -> list[Instance]:
    kind, size = SETS[name]
    return Task.of(_KINDS[kind][0], num_customers=size).sample(count, _SEED + size)


def records_path(name: str) -> Path:
    return DATA / f"{name}.jsonl"


def read_records(name: str) -> list[Record]:
    return [json.loads(line) for line in records_path(name).read_text().splitlines()]


def check_draws(name: str, instances: list[Instance], records: list[Record]) -> None:
    """NumPy does not promise that a seed draws the same numbers in every version."""
    for instance, record in zip(instances, records, strict=False):
        if abs(checksum(instance) - record["checksum"]) > 1e-6:
            cause = f"its generator, or NumPy {np.__version__}, draws other numbers"
            raise InputError(f"the stored costs of {name} are not those of its instances: {cause}")


def checksum(instance: Instance) -> float:
    """A weighted sum, since a hash would change with the last bit of a platform's `exp`."""
    nodes = (instance.coords, instance.demand, instance.early, instance.late, instance.service)
    others = (instance.shipments, instance.capacity, instance.vehicles, instance.speed)
    values = np.concatenate([np.ravel(np.array(each, float)) for each in (*nodes, *others)])
    return float(np.nan_to_num(values, posinf=-1) @ np.cos(np.arange(len(values))))
