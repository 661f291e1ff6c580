"""A spreadsheet of orders saved as CSV: one row for the depot and one for each customer."""

import re

from tcvrp_env.files.contents import Contents, check_ids
from tcvrp_env.files.places import read_places
from tcvrp_env.files.sheet import Sheet, SheetOptions
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.files.times import Times
from tcvrp_env.files.unused_columns import report_unused_columns

_DEPOT_WORD = re.compile(r"(?<![a-z])(d[eé]p[oô]t|warehouse)(?![a-z])", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_AMOUNT = re.compile(r"[0.,]*")
_YES, _NO = ("1", "true", "yes", "y", "x"), ("", "0", "false", "no", "n")


def read_orders(
    file: TextFile, options: SheetOptions, *, has_matrix: bool, in_minutes: bool
) -> Contents:
    """`in_minutes` says that the travel times are, so that the sheet's must be as well."""
    sheet = Sheet(file, options)
    cells = sheet.cells
    ids = cells.get("id") or [str(row) for row in range(len(sheet.lines))]
    check_ids(file, ids, sheet.lines)
    if _TOTAL.fullmatch(ids[-1]):
        raise file.error(f"{quoted(ids[-1])} is no order: remove the row of sums", sheet.lines[-1])
    labelled = _labelled_depot(sheet)
    if labelled is not None and not cells["demand"][labelled]:
        cells["demand"][labelled] = "0"
    depot = labelled or 0

    report_unused_columns(sheet, depot)
    columns = {"demand": sheet.numbers("demand")}
    coords, geographic = read_places(sheet, ids, has_matrix=has_matrix)
    if coords is not None:
        columns["coords"] = coords
    times = Times(sheet, depot, in_minutes=in_minutes or geographic)
    columns |= times.columns
    return Contents(
        name=file.path.stem,
        ids=ids,
        depots=[depot],
        columns=columns,
        lines=dict.fromkeys(columns, sheet.lines),
        geographic=geographic,
        clock_times=times.clock_times,
        in_minutes=times.in_minutes,
        converted_from=next((unit for unit in times.units if unit in ("seconds", "hours")), None),
    )


def _labelled_depot(sheet: Sheet) -> int | None:
    file, header, marked = sheet.file, sheet.header, set()
    for row, (line, cell) in enumerate(sheet.column("depot")):
        if cell.casefold() in _YES:
            marked.add(row)
        elif cell.casefold() not in _NO:
            raise file.error(f"depot is {quoted(cell)}, but must be yes or no", line)
    for line, cell in sheet.column("type"):
        if re.fullmatch(r"pick[ -]?up|collection|backhaul", cell, re.IGNORECASE):
            raise file.error(f"the type {quoted(cell)} is not modelled", line)
    headings = enumerate(header.headings)
    naming = [position for position, text in headings if header.field_of(text) in ("id", "type")]
    for row, (_, cells) in enumerate(sheet.rows):
        labels = [cells[position] for position in naming]
        # "North depot" is one; a shop of that name that orders something is not.
        if any(label.casefold() == "depot" for label in labels) or (
            _NO_AMOUNT.fullmatch(sheet.cells["demand"][row])
            and any(map(_DEPOT_WORD.search, labels))
        ):
            marked.add(row)
    if len(marked) > 1:
        first, second = (sheet.lines[row] for row in sorted(marked)[:2])
        raise file.error(f"this is a second depot, after line {first}; a sheet has one", second)
    return marked.pop() if marked else None
