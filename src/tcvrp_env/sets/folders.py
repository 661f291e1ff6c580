"""A folder of instance files, each beside the `.sol` file of the best plan known."""

import functools
import inspect
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files import FileWarning, read, read_plan
from tcvrp_env.files.instances import instance_paths
from tcvrp_env.files.stated_cost import read_stated_cost
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.geometry import ROUNDINGS
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets.known import KnownSet


def read_solved_folder(path: Path, count: int | None, rules: Rules, **options: Any) -> KnownSet:
    """`path` is a folder, or a pattern for files in one."""
    for option in options:
        check_choice("option", option, list(inspect.signature(read).parameters)[1:])
    folder, pattern = (path, "*") if path.is_dir() else (path.parent, path.name)
    files = [file for file in instance_paths(folder) if file == path or file.match(pattern)]
    if not files:
        raise InputError(f"{path} is no folder, and matches no instance file")
    solved = [file for file in files if file.with_suffix(".sol").is_file()]
    if not solved:
        instances = [read(file, **options) for file in files[:count]]
        return KnownSet(str(path), instances, None, rules, mean_of_gaps=True)
    if unsolved := [file.name for file in files if file not in solved]:
        note = f"{folder}: left out for want of a .sol file: {', '.join(unsolved)}"
        warnings.warn(note, FileWarning, stacklevel=3)
    plans, routes = zip(*(_best_plan(f, rules, options) for f in solved[:count]), strict=True)
    instances, costs = [plan.instance for plan in plans], np.array([plan.cost for plan in plans])
    return KnownSet(str(path), instances, costs, rules, list(routes), mean_of_gaps=True)


def _best_plan(file: Path, rules: Rules, options: dict[str, Any]) -> tuple[Plan, list[list[int]]]:
    """Under the rounding given, else the one that gives the stated cost, in whatever unit."""
    solution, instance = file.with_suffix(".sol"), read(file, **options)
    routes = read_plan(solution, instance)

    @functools.cache
    def judge(rounding: str) -> Plan:
        return evaluate(instance.replace(rounding=rounding), routes, rules)

    rounding = instance.rounding
    if "rounding" not in options and (stated := read_stated_cost(solution)):
        if not (match := stated.match(judge, ROUNDINGS)):
            problem = f"states a cost of {stated.text}, which no rounding gives under these rules"
            raise InputError(f"{solution} {problem}: give the rules or the rounding")
        rounding, _ = match
    plan = judge(rounding)
    if not plan.feasible:
        fault = plan.violations[0] if plan.violations else f"{len(plan.missing)} are not served"
        raise InputError(f"{solution} is not feasible under {rounding} rounding: {fault}")
    return plan, routes
