"""Reading an instance: the format is told from the content, and arguments override the file."""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_choice, check_number
from tcvrp_env.files import tables, text_tables, vrplib, vrplib_syntax
from tcvrp_env.files.contents import Contents, check_values
from tcvrp_env.files.fields import IGNORE
from tcvrp_env.files.fleet_sheet import read_fleet, vehicle_fields
from tcvrp_env.files.headers import column_flag, has_header
from tcvrp_env.files.matrices import Matrices, MatrixSource
from tcvrp_env.files.orders import read_orders
from tcvrp_env.files.sheet import SHEET_OPTIONS, Sheet, SheetOptions
from tcvrp_env.files.text import FilePath, Table, TextFile, quoted
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

INSTANCE_SUFFIXES = (".vrp", ".vrptw", ".txt", ".csv", ".tsv", ".xlsx")
_OTHER_FORMAT = (
    "its format is not one that tcvrp reads: those are Solomon's, Li and Lim's, VRPLIB's, "
    "and a sheet of orders saved as CSV or .xlsx with a header row"
)


def read(
    path: FilePath,
    *,
    rounding: str | None = None,
    capacity: float | None = None,
    vehicles: int | None = None,
    speed: float | None = None,
    durations: MatrixSource | None = None,
    distances: MatrixSource | None = None,
    scale: float | None = None,
    fleet: FilePath | None = None,
    fixed_cost: float | None = None,
    hour_cost: float | None = None,
    max_shift: float | None = None,
    max_distance: float | None = None,
    open_routes: bool | None = None,
    loading: float | None = None,
    durations_unit: str | None = None,
    **sheet_options: Any,
) -> Instance:
    """The instance in a sheet of orders, or in Solomon's, Li and Lim's or VRPLIB's format.

    Each argument overrides the file, and is the flag of its name in `tcvrp solve`.

    Args:
        rounding: of every leg: "exact", "dimacs" (truncated to 0.1) or "nearest".
        capacity, vehicles: where neither they nor the file give a fleet, it has no limit.
        speed: km/h with latitude and longitude, where times are minutes (so the instance's own
            `speed` is km a minute); otherwise length per unit of time.
        durations, distances: an array in the order of the file's rows, or the path of a CSV
            labelled with ids or of an OSRM table reply.
        scale: see `Instance`.
        fleet: a sheet of vehicles.
        fixed_cost, hour_cost: of each vehicle that leaves, and of each hour that it is out, as a
            distance.
        max_shift: in hours, loading included.
        max_distance, open_routes: see `Instance`.
        loading: the time at the depot before each route.

    The rest settle what a sheet leaves open.
        columns: for some headings, the field that they hold or "ignore" (`--column`).
        worksheet: its title, if several in a workbook could be the orders.
        depot: its latitude and longitude, or x and y, as a pair or as "52.09,5.08".
        day: the depot's hours, as "06:00-20:00".
        time_unit: of windows in plain numbers: "seconds", "minutes", "hours", "days" or "hhmm".
        service_unit, durations_unit: one of the first four.
        coordinates: what x and y are: "lon-lat", "lat-lon" or "plane".
        far_places: accept places hundreds of kilometres from the rest.
    """
    for name in sheet_options:
        check_choice("argument of read", name, SHEET_OPTIONS)
    options = SheetOptions(**{k: value for k, value in sheet_options.items() if value is not None})
    given = Matrices(durations_unit, durations=durations, distances=distances)
    sheets = [] if fleet is None else [tables.fleet_sheet(fleet, options)]
    has_capacity = capacity is not None or any("capacity" in each.cells for each in sheets)
    file, contents = _read_contents(path, options, given, sheets, has_capacity)
    if loading is not None:
        service = contents.columns.setdefault("service", np.zeros(len(contents.ids)))
        service[contents.depots] = check_number("loading", loading)
    check_values(file, contents)
    matrices = {} if contents.distances is None else {"distances": contents.distances}
    matrices |= given.read(file, contents)

    limits = {"capacity": capacity, "max_shift": max_shift, "max_distance": max_distance}
    others = {"fixed_cost": fixed_cost, "hour_cost": hour_cost, "open_routes": open_routes}
    overrides = vehicle_fields(limits | others, contents)
    contents.fleet = ({} if contents.has_loads else {"capacity": 1.0}) | contents.fleet | overrides
    _ask_for_missing(file, contents, matrices, speed, needs_capacity=not sheets)
    if sheets and vehicles is not None:
        raise InputError("--fleet lists the vehicles: leave --vehicles out")
    listed = read_fleet(sheets[0], contents, overrides) if sheets else None
    if speed is not None and contents.geographic:
        speed = check_number("speed", speed, positive=True) / 60
    try:
        instance = Instance(
            **_depots_first(contents, matrices),
            **({"fleet": listed} if listed else _fleet(contents, vehicles)),
            speed=contents.speed if speed is None else speed,
            scale=scale,
            rounding=rounding or contents.rounding,
            pickups_last=contents.pickups_last,
            geographic=contents.geographic,
            clock_times=contents.clock_times,
            load_unit=contents.load_unit,
            name=contents.name,
        )
    except InputError as error:
        raise file.error(str(error)) from None
    if contents.guessed_load:
        file.warn(f"the load is taken from the column {quoted(contents.guessed_load)}")
    return instance


def read_folder(folder: FilePath, **options: Any) -> list[Instance]:
    """The instances in the files with an instance's suffix, by name. `options` go to `read`."""
    return [read(path, **options) for path in instance_paths(folder)]


def instance_paths(folder: FilePath) -> list[Path]:
    paths = [
        path
        for path in sorted(Path(folder).iterdir())
        if path.suffix.lower() in INSTANCE_SUFFIXES and path.name[0] not in ".~" and path.is_file()
    ]
    if not paths:
        raise InputError(f"{folder}: it has no file ending in {', '.join(INSTANCE_SUFFIXES)}")
    return paths


def _read_contents(
    path: FilePath, options: SheetOptions, given: Matrices, others: list[Sheet], has_capacity: bool
) -> tuple[Table, Contents]:
    """`others` are the further sheets that `options.columns` may speak of."""
    file = None if tables.is_workbook(path) else TextFile(path, if_binary=_OTHER_FORMAT)
    if file and file.is_json:
        raise file.error(_OTHER_FORMAT)
    if file and file.path.suffix.lower() not in (".csv", ".tsv"):
        if reader := _benchmark_reader(file):
            for name, value in vars(options).items():
                if value and not (name == "columns" and others):
                    raise file.error(f"{name} is a setting for sheets of orders, and this is none")
            tables.check_chosen(others, options)
            return file, reader(file)
        if not has_header(file, options.columns):
            raise file.error(_OTHER_FORMAT)
    sheet = tables.orders_sheet(path, file, options)
    tables.check_chosen([sheet, *others], options)
    return sheet.file, read_orders(
        sheet,
        has_matrix=bool(given.sources),
        has_capacity=has_capacity,
        in_minutes=given.in_minutes,
    )


def _benchmark_reader(file: TextFile) -> Callable[[TextFile], Contents] | None:
    if text_tables.SOLOMON.search(file.text):
        return text_tables.read_solomon
    if text_tables.SOLOMON_TABLE.search(file.text):
        return text_tables.read_solomon_table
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
        "details": {k: [cells[node] for node in order] for k, cells in contents.details.items()},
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
    return fields | {"vehicles": contents.vehicles if vehicles is None else vehicles}


def _ask_for_missing(
    file: Table,
    contents: Contents,
    matrices: dict[str, Array],
    speed: float | None,
    *,
    needs_capacity: bool,
) -> None:
    missing = []
    if needs_capacity and "capacity" not in contents.fleet:
        missing.append("a vehicle's capacity (--capacity)")
        if heading := contents.guessed_load:
            missing[-1] += f", unless {quoted(heading)} is no load ({column_flag(heading, IGNORE)})"
    if speed is None and "durations" not in matrices:
        if contents.geographic:
            missing.append("the speed in km/h (--speed) or travel times (--durations)")
        elif contents.in_minutes:
            missing.append("the speed in length per minute (--speed) or travel times (--durations)")
    if missing:
        raise file.error(f"it also needs {', and '.join(missing)}")
