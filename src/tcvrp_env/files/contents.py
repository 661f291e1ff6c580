"""What any instance file holds, before the caller's arguments are applied."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.files.clock import DAY, format_clock
from tcvrp_env.files.text import Table, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS

TOO_MANY_CUSTOMERS = f"there are more than {MAX_CUSTOMERS:,} customers, which is the limit"


@dataclass(kw_only=True)
class Contents:
    """Nodes are in the file's order, so the depots may be anywhere."""

    name: str
    ids: list[str]
    depots: list[int]
    columns: dict[str, Array] = field(default_factory=dict)  # as `Instance` names them
    lines: dict[str, list[int]] = field(default_factory=dict)  # of each column's values
    distances: Array | None = None
    shipments: list[tuple[int, int, float]] = field(default_factory=list)
    details: dict[str, list[str]] = field(default_factory=dict)  # columns that are only passed on
    load_unit: str = ""
    guessed_load: str | None = None  # the heading that was taken for the demand's
    has_loads: bool = True
    rounding: str = "exact"
    pickups_last: bool = False
    vehicles: int | None = None
    # By `Vehicle`'s names: a value for all the vehicles, or a list with one for each.
    fleet: dict[str, Any] = field(default_factory=dict)
    speed: float | None = None
    geographic: bool = False
    clock_times: bool = False
    in_minutes: bool = False  # else times are in any one unit
    converted_from: str | None = None  # the windows' unit, if travel times might share it


def square(kind: str, values: Any, nodes: int) -> Array:
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{kind} must be rows of numbers, all of one length") from None
    if matrix.shape != (nodes, nodes):
        raise InputError(f"{kind} has shape {matrix.shape}, but there are {nodes} nodes")
    return matrix


def check_ids(file: Table, ids: list[str], lines: list[int]) -> None:
    first_lines: dict[str, int] = {}
    for label, line in zip(ids, lines, strict=True):
        if not label:
            raise file.error("the id is empty", line)
        if "\n" in label:
            raise file.error(f"the id {quoted(label)} runs over lines: check its quotes", line)
        if label in first_lines:
            raise file.error(f"the id {quoted(label)} is also on line {first_lines[label]}", line)
        first_lines[label] = line


def check_values(file: Table, contents: Contents) -> None:
    """Refuse what `Instance` would, while the line can still be named."""
    columns = contents.columns

    def refuse(name: str, node: int, fault: str) -> None:
        label = quoted(contents.ids[node])
        raise file.error(f"{label} has {fault}", contents.lines[name][node])

    for name in sorted(columns.keys() & {"demand", "pickup", "service", "prize"}):
        for node in np.flatnonzero(columns[name] < 0):
            refuse(name, int(node), f"a negative {name}, {columns[name][node]:g}")
        for depot in contents.depots if name in ("demand", "pickup") else ():
            if amount := columns[name][depot]:
                reason = "it is a depot (a node marked so, else the first), which has none"
                refuse(name, depot, f"a {name} of {amount:g}, but {reason}")
    if "late" in columns:
        for node in np.flatnonzero(columns["late"] < columns["early"]):
            early, late = columns["early"][node], columns["late"][node]
            window = f"{early:g} to {late:g}"
            if contents.clock_times:
                window = f"{format_clock(early)} to {format_clock(late)}; if it runs across "
                window += f"midnight, write its end as {format_clock(late + DAY)}"
            refuse("late", int(node), f"a window that ends before it begins, {window}")
    if contents.geographic:
        for node, axis in np.argwhere(np.abs(columns["coords"]) > (90, 180)):
            name, limit = (("latitude", 90), ("longitude", 180))[axis]
            refuse("coords", node, f"{name} {columns['coords'][node, axis]:g}, beyond ±{limit}")
