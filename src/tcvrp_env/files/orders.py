"""A sheet of orders: a row for each customer and, unless a flag places it, one for the depot."""

import re

import numpy as np

from tcvrp_env.files.amounts import guess_load, read_amounts
from tcvrp_env.files.contents import Contents, check_ids
from tcvrp_env.files.places import read_places
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted
from tcvrp_env.files.times import Times
from tcvrp_env.files.unused_columns import details_of

_DEPOT_WORD = re.compile(r"(?<![a-z])(d[eé]p[oô]t|warehouse)(?![a-z])", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_AMOUNT = re.compile(r"[0.,]*")


def read_orders(
    sheet: Sheet, *, has_matrix: bool, has_capacity: bool, in_minutes: bool
) -> Contents:
    """`in_minutes` says that the travel times are, so that the sheet's must be as well."""
    file, cells = sheet.file, sheet.cells
    guessed = guess_load(sheet, has_capacity=has_capacity)
    depot = _depot(sheet)
    if len(sheet.rows) < 2:
        raise file.error("the header must be followed by a depot and at least one customer")
    ids = cells.get("id") or [str(row) for row in range(len(sheet.lines))]
    check_ids(file, ids, sheet.lines)
    if _TOTAL.fullmatch(ids[-1]):
        raise file.error(f"{quoted(ids[-1])} is no order: remove the row of sums", sheet.lines[-1])

    details = details_of(sheet, depot)
    columns, shipments = read_amounts(sheet, depot)
    coords, geographic = read_places(sheet, ids, depot, has_matrix=has_matrix)
    if coords is not None:
        columns["coords"] = coords
    if "prize" in cells:
        columns["prize"] = sheet.numbers("prize", empty=np.inf)
    times = Times(sheet, depot, in_minutes=in_minutes or geographic)
    columns |= times.columns
    return Contents(
        name=file.path.stem,
        ids=ids,
        depots=[depot],
        columns=columns,
        lines=dict.fromkeys(columns, sheet.lines),
        shipments=shipments,
        details=details,
        load_unit=sheet.header.unit("demand") or sheet.header.unit("pickup") or guessed or "",
        guessed_load=guessed,
        has_loads=bool(cells.keys() & {"demand", "pickup"}),
        geographic=geographic,
        clock_times=times.clock_times,
        in_minutes=times.in_minutes,
        converted_from=next((unit for unit in times.units if unit in ("seconds", "hours")), None),
    )


def _depot(sheet: Sheet) -> int:
    """Its row, which is added if only a flag has it."""
    cells, depot = sheet.cells, _labelled_depot(sheet)
    if depot is None and sheet.options.depot is not None:
        sheet.add_first_row()
        depot = 0
        if "id" in cells:
            cells["id"][depot] = "depot"
    if depot is not None:
        if "demand" in cells and not cells["demand"][depot]:
            cells["demand"][depot] = "0"
        return depot
    # Else it is the first row, as long as something shows that this is no order.
    amounts = [cells[name][0] for name in ("demand", "pickup") if name in cells]
    is_first = (
        all(map(_NO_AMOUNT.fullmatch, amounts)) if amounts else cells.get("id", "0")[0] == "0"
    )
    if not is_first or not (amounts or "id" in cells):
        remedy = "give --depot LAT,LON, or give its row the id depot"
        raise sheet.file.error(
            f"no row is the depot, as the first may be an order: {remedy}", sheet.lines[0]
        )
    return 0


def _labelled_depot(sheet: Sheet) -> int | None:
    header, marked = sheet.header, set(np.flatnonzero(sheet.flags("depot")).tolist())
    headings = enumerate(header.headings)
    naming = [
        sheet.cells_at(at) for at, text in headings if header.field_of(text) in ("id", "type")
    ]
    amounts = zip(sheet.column("demand"), sheet.column("pickup"), strict=True)
    places = [cell for _, cell in sheet.column("lat" if "lat" in sheet.cells else "x")]
    for row, ((_, demand), (_, pickup)) in enumerate(amounts):
        labels = [cells[row] for cells in naming]
        if any(label.casefold() == "depot" for label in labels):
            marked.add(row)
        # "North depot" may be one; a shop of that name that orders something is not.
        elif _NO_AMOUNT.fullmatch(demand + pickup) and any(map(_DEPOT_WORD.search, labels)):
            is_likely = "demand" in sheet.cells if sheet.options.depot is None else not places[row]
            if is_likely or any(map(_DEPOT_WORD.fullmatch, labels)):
                marked.add(row)
    if len(marked) > 1:
        first, second = (sheet.lines[row] for row in sorted(marked)[:2])
        raise sheet.file.error(
            f"this is a second depot, after line {first}; a sheet has one", second
        )
    return marked.pop() if marked else None
