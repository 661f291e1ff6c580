"""A sheet of vehicles, with a row for each vehicle or for each kind, and limits given in hours."""

import re
from typing import Any

from tcvrp_env.errors import InputError, check_flag, check_number
from tcvrp_env.files.amounts import check_same_unit
from tcvrp_env.files.clock import DAY, parse_clock, split_window
from tcvrp_env.files.contents import Contents
from tcvrp_env.files.fields import IGNORE
from tcvrp_env.files.headers import column_flag
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted
from tcvrp_env.files.unused_columns import holds_times
from tcvrp_env.problem.fleet import MAX_KINDS, Vehicle

_NUMBERS = ("capacity", "count", "max_distance", "fixed_cost", "distance_cost", "hour_cost")
_LIKE_A_LIMIT = re.compile(r"[1-9]?\d{1,4}([.,:]\d+)*( ?[a-z]{1,3})?")  # a phone's is longer


def vehicle_fields(given: dict[str, Any], contents: Contents) -> dict[str, Any]:
    """By `Vehicle`'s names and in the instance's unit, from those of `read` that are not None."""
    fields = {name: value for name, value in given.items() if value is not None}
    if (in_hours := fields.keys() & {"max_shift", "hour_cost"}) and not contents.in_minutes:
        flag = min(in_hours).replace("_", "-")
        raise InputError(
            f"--{flag} is in hours, but the file's times have no unit: see --time-unit"
        )
    if "hour_cost" in fields:
        fields["duration_cost"] = check_number("hour_cost", fields.pop("hour_cost")) / 60
    if (hours := fields.pop("max_shift", None)) is not None:
        service = contents.columns.get("service")
        loading = 0.0 if service is None else service[contents.depots].max()
        minutes = 60 * check_number("max_shift", hours, positive=True)
        fields["max_duration"] = max(minutes - loading, 0.0)  # which counts from leaving
    if check_flag("open_routes", fields.pop("open_routes", False)):
        fields["end"] = None
    return fields


def read_fleet(sheet: Sheet, contents: Contents, overrides: dict[str, Any]) -> list[Vehicle]:
    """An empty cell is no limit and no cost. `overrides` are `Vehicle`'s fields, for every row."""
    if len(contents.depots) > 1 or len(sheet.rows) > MAX_KINDS:
        raise sheet.file.error(f"a sheet of vehicles has up to {MAX_KINDS:,} rows, and one depot")
    _check_unused(sheet)
    check_same_unit(sheet, "capacity", "" if contents.guessed_load else contents.load_unit)
    check_same_unit(sheet, "max_distance", "km" if contents.geographic else "")
    fleet, is_open, is_available = [], sheet.flags("open_route"), sheet.flags("available")
    shared = {name: each for name, each in contents.fleet.items() if not isinstance(each, list)}
    for row, line in enumerate(sheet.lines):
        cells = {name: column[row] for name, column in sheet.cells.items() if column[row]}
        fields: dict[str, Any] = {
            name: sheet.numerals.read(line, name, cells[name]) for name in _NUMBERS if name in cells
        }
        fields |= _times(sheet, line, cells, contents) | {"open_routes": is_open[row]}
        if fields.get("count") == 0 or ("available" in cells and not is_available[row]):
            continue
        try:
            fields = shared | vehicle_fields(fields, contents) | overrides
            if "capacity" not in fields:
                raise InputError(
                    "the vehicle has no capacity: fill that column, or give --capacity"
                )
            fleet.append(Vehicle(**fields, name=cells.get("name", "")))
        except InputError as error:
            raise sheet.file.error(str(error), line) from None
    if not fleet:
        raise sheet.file.error("no vehicle is available: each row says no, or has a count of 0")
    return fleet


def _times(sheet: Sheet, line: int, cells: dict[str, str], contents: Contents) -> dict[str, float]:
    found = {}
    if "shift" in cells:
        if len(ends := split_window(cells["shift"])) != 2:
            raise sheet.file.error(
                f"the shift {quoted(cells['shift'])} is not like 8:00-16:00", line
            )
        cells = dict(zip(("shift_start", "shift_end"), ends, strict=True)) | cells
    for name, field in (("shift_start", "early"), ("shift_end", "late")):
        if name in cells:
            if (minutes := parse_clock(cells[name])) is None and not contents.clock_times:
                minutes = sheet.numerals.read(line, name, cells[name])
            elif minutes is None or not contents.clock_times:
                like = "8:30" if contents.clock_times else "plain numbers, without --day"
                message = f"{name} is {quoted(cells[name])}, but the orders' times are like {like}"
                raise sheet.file.error(message, line)
            found[field] = minutes
    if contents.clock_times and found.get("late", DAY) < found.get("early", 0):
        found["late"] += DAY  # a night shift
    if text := cells.get("max_shift"):
        per_hour = {"minutes": 60, "seconds": 3600}.get(
            sheet.header.time_unit("max_shift") or "", 1
        )
        clock = parse_clock(text) if ":" in text else None
        number = clock or sheet.numerals.read(line, "max_shift", text.removesuffix("h").strip())
        found["max_shift"] = hours = number / (60 if clock else per_hour)
        if hours > 48:
            remedy = "write hours, or put (min) in the heading"
            raise sheet.file.error(f"max_shift is {quoted(text)}, over two days: {remedy}", line)
    return found


def _check_unused(sheet: Sheet) -> None:
    """A column of numbers or times is likely a limit or a cost, which a plan must not pass over."""
    unused = []
    for position in sheet.header.unused():
        heading, cells = sheet.header.headings[position], sheet.cells_at(position)
        if not (filled := [cell for cell in cells if cell]):
            continue
        unused.append(quoted(heading))
        if holds_times(heading, cells) or all(map(_LIKE_A_LIMIT.fullmatch, filled)):
            fields = ", ".join(sheet.header.vocabulary.spellings)
            read, ignore = column_flag(heading, "FIELD"), column_flag(heading, IGNORE)
            remedy = f"give {read} ({fields}), or {ignore}"
            raise sheet.header.error(f"the column {quoted(heading)} is not known: {remedy}")
    if unused:
        sheet.file.warn(f"columns not used: {', '.join(unused)}")
