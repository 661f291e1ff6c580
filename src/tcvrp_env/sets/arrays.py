"""Instances of one size, stacked in an `.npz`: in RL4CO's layouts, or by `Instance`'s own names."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.columns import COLUMNS
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import VEHICLE_FIELDS, Instance
from tcvrp_env.problem.plan import split_routes
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets import own, rl4co, routefinder
from tcvrp_env.sets.known import KnownSet

_FIELDS = (
    *("coords", "distances", "durations", "speed", "scale", "depots", "shipments", *COLUMNS),
    *("capacity", "vehicles", "start", "end", "open_routes", "pickups_last", *VEHICLE_FIELDS),
)
_COSTS = ("best_cost", "costs_bks", "costs")
_MAX_BYTES = 2**31  # unpacked


def read_arrays(path: Path, count: int | None, rules: Rules | None) -> KnownSet:
    arrays = _load(path)
    is_rl4co = "locs" in arrays
    places = arrays.get("locs" if is_rl4co else "coords")
    if places is None or places.ndim != 3 or places.shape[2] != 2 or not len(places):
        raise InputError(f"{path} needs locs or coords, of shape (instances, nodes, 2)")
    total = len(places)
    names = rl4co.KEYS if is_rl4co else (*_FIELDS, "best_actions")
    columns = {key: _stacked(path, key, arrays[key], total) for key in names if key in arrays}
    actions = columns.pop("best_actions", None)

    instances = []
    for index in range(total)[:count]:
        row: dict[str, Any] = {key: values[index] for key, values in columns.items()}
        try:
            instances.append(rl4co.instance(row) if is_rl4co else Instance(**row))
        except ValueError as error:
            raise InputError(f"{path}, instance {index}: {error}") from None
    if rules is None and not is_rl4co:
        rules = (own.RULES | routefinder.RULES).get(path.stem.rstrip("0123456789"))
    rules = rules or Rules(pickups_last=all(each.pickups_last for each in instances))
    costs = _costs(path, arrays, total, count)
    routes = None if actions is None else [split_routes(row.flat) for row in actions[:count]]
    return KnownSet(str(path), instances, costs, rules, routes)


def _load(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > _MAX_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes, and the limit is {_MAX_BYTES:,}")
        with np.load(path) as arrays:
            return {key: np.asarray(values) for key, values in arrays.items()}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as NumPy's arrays: {error}") from None


def _stacked(path: Path, key: str, values: Array, total: int) -> Array:
    """With a row for each instance. A single number holds for all."""
    if values.dtype.kind not in "biuf" or values.shape[:1] not in ((), (total,)):
        found = f"{values.dtype} of shape {values.shape}"
        raise InputError(f"{path}: {key} must have numbers for {total} instances, not {found}")
    return np.broadcast_to(values, (total, *values.shape[1:])).astype(np.float64)


def _costs(path: Path, arrays: dict[str, Array], total: int, count: int | None) -> Array | None:
    """The file's own, else each instance's least in the files NAME_sol_SOLVER.npz beside it."""
    sources = {path: arrays}
    if not arrays.keys() & _COSTS:
        beside = sorted(path.parent.glob("*_sol*.npz"))
        sources = {file: _load(file) for file in beside if file.name.startswith(f"{path.stem}_sol")}
    if not sources:
        return None
    best = np.full(total, np.inf)
    for file, found in sources.items():
        key = next((key for key in _COSTS if key in found), None)
        if key is None or found[key].size != total:
            raise InputError(f"{file} needs {key or 'costs'} with one number for each of {total}")
        # RouteFinder's solvers give them as rewards, which are negative.
        best = np.fmin(best, np.abs(_stacked(file, key, found[key], total).ravel()))
    best = best[:count]
    if (unknown := np.flatnonzero(np.isinf(best) | (best == 0))).size:
        raise InputError(f"{path}: the cost of instance {unknown[0]} is zero or not finite")
    return best
