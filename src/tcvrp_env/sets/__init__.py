"""Test sets: instances with the best costs known, from the package or from a user's files."""

from pathlib import Path
from typing import Any

from tcvrp_env.errors import InputError, check_choice, check_count
from tcvrp_env.files.text import FilePath
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets import own, routefinder
from tcvrp_env.sets.arrays import read_arrays
from tcvrp_env.sets.folders import read_solved_folder
from tcvrp_env.sets.known import KnownSet

__all__ = ["SET_NAMES", "KnownSet", "load_set"]

SET_NAMES = (*routefinder.SETS, *own.SETS)


def load_set(
    name: FilePath, /, count: int | None = None, *, rules: str | Rules | None = None, **options: Any
) -> KnownSet:
    """A test set, or no more than its first `count` instances.

    Args:
        name: one of `SET_NAMES`, such as "cvrp100"; an `.npz`; or a folder of instance files with
            their `.sol` files. A folder may end in a pattern, such as "R1*".
        rules: those under which the files' costs hold; by default "vrptw".
        options: for a folder, `read`'s keywords. By default each file gets the `rounding` that
            gives its stated cost.
    """
    if count is not None:
        count = check_count("count", count)
    path, given_rules = Path(name), None if rules is None else Rules.of(rules)
    if name in SET_NAMES:
        load = own.load if name in own.SETS else routefinder.load
        known = load(str(name), count)
        known.check_rules(given_rules)
    elif path.suffix.lower() == ".npz":
        known = read_arrays(path, count, given_rules)
    else:
        if str(name) == path.name and not path.exists() and "*" not in path.name:
            check_choice("set or folder", path.name, SET_NAMES)
        return read_solved_folder(path, count, given_rules or Rules(), **options)
    if options:
        raise InputError(f"{next(iter(options))} is a setting for a folder, and {name} is none")
    return known
