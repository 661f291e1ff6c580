"""Reading an instance: the format is told from the content, and arguments override the file."""

from collections.abc import Callable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_number
from tcvrp_env.files import text_tables, vrplib, vrplib_syntax
from tcvrp_env.files.contents import Contents, check_values
from tcvrp_env.files.headers import has_header
from tcvrp_env.files.matrices import Matrices, MatrixSource
from tcvrp_env.files.orders import read_orders
from tcvrp_env.files.sheet import SheetOptions
from tcvrp_env.files.text import FilePath, TextFile
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

INSTANCE_SUFFIXES = (".vrp", ".vrptw", ".txt", ".csv", ".tsv")
_OTHER_FORMAT = (
    "its format is not one that tcvrp reads: those are Solomon's, Li and Lim's, VRPLIB's, "
    "and a sheet of orders saved as CSV with a header row"
)


def read(
    path: FilePath,
    *,
    rounding: str = "exact",
    capacity: float | None = None,
    vehicles: int | None = None,
    speed: float | None = None,
    durations: MatrixSource | None = None,
    distances: MatrixSource | None = None,
    scale: float | None = None,
    columns: Mapping[str, str] | None = None,
    day: str | None = None,
    time_unit: str | None = None,
    service_unit: str | None = None,
    durations_unit: str | None = None,
    coordinates: str | None = None,
    far_places: bool = False,
) -> Instance:
    """The instance in a file of Solomon's, Li and Lim's or VRPLIB's format, or a CSV of orders.

    Args:
        rounding: of every leg: "exact", "dimacs" (truncated to 0.1) or "nearest".
        capacity, vehicles: replace the file's. Where neither gives a fleet, it has no limit.
        speed: km/h with latitude and longitude, where times are minutes (so the instance's own
            `speed` is km a minute); otherwise length per unit of time.
        durations, distances: an array in the order of the file's rows, or the path of a CSV
            labelled with ids or of an OSRM table reply.
        scale: see `Instance`.

    The rest settle what a sheet leaves open. Each is the flag of its name in `tcvrp solve`.
        columns: for some headings, the field that they hold or "ignore" (`--column`).
        day: the depot's hours, as "06:00-20:00".
        time_unit: of windows in plain numbers: "seconds", "minutes", "hours", "days" or "hhmm".
        service_unit, durations_unit: one of the first four.
        coordinates: what x and y are: "lon-lat", "lat-lon" or "plane".
        far_places: accept places hundreds of kilometres from the rest.
    """
    options = SheetOptions(
        columns=columns or {},
        day=day,
        time_unit=time_unit,
        service_unit=service_unit,
        coordinates=coordinates,
        far_places=far_places,
    )
    file = TextFile(path, if_binary=_OTHER_FORMAT)
    given = Matrices(durations_unit, durations=durations, distances=distances)
    contents = _read_contents(file, options, given)
    check_values(file, contents)
    matrices = {} if contents.distances is None else {"distances": contents.distances}
    matrices |= given.read(file, contents)
    if capacity is not None:
        contents.fleet["capacity"] = capacity
    _ask_for_missing(file, contents, matrices, speed)
    if speed is not None and contents.geographic:
        speed = check_number("speed", speed, positive=True) / 60
    try:
        return Instance(
            **_depots_first(contents, matrices),
            **_fleet(contents, vehicles),
            speed=contents.speed if speed is None else speed,
            scale=scale,
            rounding=rounding,
            pickups_last=contents.pickups_last,
            geographic=contents.geographic,
            clock_times=contents.clock_times,
            name=contents.name,
        )
    except InputError as error:
        raise file.error(str(error)) from None


def read_folder(folder: FilePath, **options: Any) -> list[Instance]:
    """The instances in the files with an instance's suffix, by name. `options` go to `read`."""
    return [read(path, **options) for path in instance_paths(folder)]


def instance_paths(folder: FilePath) -> list[Path]:
    paths = [
        path
        for path in sorted(Path(folder).iterdir())
        if path.suffix.lower() in INSTANCE_SUFFIXES and path.name[0] != "." and path.is_file()
    ]
    if not paths:
        raise InputError(f"{folder}: it has no file ending in {', '.join(INSTANCE_SUFFIXES)}")
    return paths


def _read_contents(file: TextFile, options: SheetOptions, given: Matrices) -> Contents:
    suffix = file.path.suffix.lower()
    if file.is_json:
        raise file.error(_OTHER_FORMAT)
    if suffix not in (".csv", ".tsv"):
        if reader := _benchmark_reader(file):
            for name in (name for name, value in vars(options).items() if value):
                raise file.error(f"{name} is a setting for sheets of orders, and this is none")
            return reader(file)
        if not has_header(file, options.columns):
            raise file.error(_OTHER_FORMAT)
    return read_orders(file, options, has_matrix=bool(given.sources), in_minutes=given.in_minutes)


def _benchmark_reader(file: TextFile) -> Callable[[TextFile], Contents] | None:
    if text_tables.SOLOMON.search(file.text):
        return text_tables.read_solomon
    if vrplib_syntax.SIGNATURE.search(file.text):
        return vrplib.read_vrplib
    return text_tables.read_li_lim if text_tables.is_li_lim(file) else None


def _depots_first(contents: Contents, matrices: dict[str, Array]) -> dict[str, Any]:
    """`Instance`'s arguments that speak of nodes."""
    order = np.append(contents.depots, np.delete(np.arange(len(contents.ids)), contents.depots))
    rows = np.argsort(order)
    return {
        **{name: values[order] for name, values in contents.columns.items()},
        **{name: matrix[np.ix_(order, order)] for name, matrix in matrices.items()},
        "shipments": [(rows[a], rows[b], amount) for a, b, amount in contents.shipments],
        "ids": [contents.ids[node] for node in order],
        "depots": len(contents.depots),
    }


def _fleet(contents: Contents, vehicles: int | None) -> dict[str, Any]:
    """`Instance`'s arguments that speak of vehicles. These keep their order and their numbers."""
    shared = dict(contents.fleet)
    own = {name: shared.pop(name) for name in contents.fleet if isinstance(shared[name], list)}
    kinds = [
        (shared | dict(zip(own, values, strict=True)), len(list(alike)))
        for values, alike in groupby(zip(*own.values(), strict=True))
    ]
    if len(kinds) > 1:
        if vehicles not in (None, contents.vehicles):
            raise InputError(f"it lists {contents.vehicles} unlike vehicles: leave --vehicles out")
        return {"fleet": [Vehicle(**fields, count=count) for fields, count in kinds]}
    fields = kinds[0][0] if kinds else shared
    if fields.get("end", 0) is None:
        fields["open_routes"] = True
    return fields | {"vehicles": contents.vehicles if vehicles is None else vehicles}


def _ask_for_missing(
    file: TextFile, contents: Contents, matrices: dict[str, Array], speed: float | None
) -> None:
    missing = []
    if "coords" not in contents.columns and not matrices:
        missing.append("columns x, y or lat, lon, or else a matrix (--durations)")
    if "capacity" not in contents.fleet:
        missing.append("a vehicle's capacity (--capacity)")
    if speed is None and "durations" not in matrices:
        if contents.geographic:
            missing.append("the speed in km/h (--speed) or travel times (--durations)")
        elif contents.in_minutes:
            missing.append("the speed in length per minute (--speed) or travel times (--durations)")
    if missing:
        raise file.error(f"it also needs {', and '.join(missing)}")
