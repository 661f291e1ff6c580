"""What a sheet's orders carry: deliveries, pickups and shipments."""

import re
from collections import defaultdict

import numpy as np

from tcvrp_env.files.headers import column_flag
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted
from tcvrp_env.files.unused_columns import holds_times, words_of
from tcvrp_env.problem.geometry import Array

_PICKUP = re.compile(r"(pick[ -]?up|collect(ion)?|backhaul|return)s?|pu?", re.IGNORECASE)
_DELIVERY = re.compile(
    r"(deliver(y|ie)?|drop[ -]?(off)?|customer|client|order|stop)s?|d|", re.IGNORECASE
)
_AMOUNT = re.compile(r"(?!0\d)\d{1,6}([.,]\d+)*")
_BEGINS_WITH_AMOUNT = re.compile(r"\d{1,6}([.,]\d+)*(\s*[^\W\d]+)?")
_NO_LOAD = re.compile(
    r"""zip|post|plz|phone|house|floor|street|code|invoice|account|year|date|price|value|cost
        |\b(id|no|nr|number|ref|tel|mobile|eur|usd|gbp|zone|route|seq|rank|day|pin)\b(?!\sof)|^$""",
    re.VERBOSE,
)


def guess_load(sheet: Sheet, *, has_capacity: bool) -> str | None:
    """Where no heading is known for the demand, take the only column that could be it."""
    if "demand" in sheet.cells:
        return None
    header, sure, possible = sheet.header, [], []
    for position in header.unused():
        heading, cells = header.headings[position], sheet.cells_at(position)
        filled = [cell for cell in cells if cell]
        if filled and not _NO_LOAD.search(words_of(heading)) and not holds_times(heading, cells):
            if all(map(_AMOUNT.fullmatch, filled)):
                sure.append(position)
            if any(map(_BEGINS_WITH_AMOUNT.fullmatch, filled)):
                possible.append(heading)
    if len(sure) == len(possible) == 1:
        header.positions["demand"], sheet.cells["demand"] = sure[0], sheet.cells_at(sure[0])
        return possible[0]
    if has_capacity and possible:
        remedy = f"name it, as in {column_flag(possible[0], 'demand')}, or ignore them"
        raise header.error(f"the load could be in {' or '.join(map(quoted, possible))}: {remedy}")
    if has_capacity and "pickup" not in sheet.cells:
        sheet.file.warn("no column holds a load, so the capacity limits nothing")
    return None


def read_amounts(sheet: Sheet, depot: int) -> tuple[dict[str, Array], list[tuple[int, int, float]]]:
    """The columns `demand` and `pickup`, and the shipments, whose amounts are in neither."""
    # An order has one amount or the other, so beside pickups an empty cell is no oversight.
    has_other = sheet.cells.keys() & {"pickup", "shipment"} or "demand" not in sheet.cells
    demand = sheet.numbers("demand", empty=0.0 if has_other else None)
    pickup = sheet.numbers("pickup", empty=0.0)
    is_typed = np.array([bool(_PICKUP.fullmatch(cell)) for _, cell in sheet.column("type")])
    check_same_unit(sheet, "pickup", sheet.header.unit("demand"))
    _name_unknown_types(sheet, depot, is_typed)
    moves = is_typed & (pickup == 0)
    pickup[moves], demand[moves] = demand[moves], 0

    ends, shipments = defaultdict(list), []
    for row, (_, label) in enumerate(sheet.column("shipment")):
        ends[label].append(row)
    for label, rows in ends.items():
        origins = [row for row in rows if is_typed[row] or pickup[row] > 0]
        if not label or not origins:  # a number for deliveries from the depot, which ties nothing
            continue
        name, line = f"the shipment {quoted(label)}", sheet.lines[rows[-1]]
        if (len(rows), len(origins)) != (2, 1):
            found = f"{len(origins)} pickup and {len(rows) - len(origins)} delivery rows"
            raise sheet.file.error(f"{name} has {found}, and needs one of each", line)
        [origin], [target] = origins, set(rows) - set(origins)
        if (delivered := abs(demand[target])) not in (0, amount := pickup[origin] or delivered):
            raise sheet.file.error(f"{name} picks up {amount:g}, but delivers {delivered:g}", line)
        shipments.append((origin, target, float(amount)))
        pickup[origin] = demand[target] = 0
    return {"demand": demand, "pickup": pickup}, shipments


def check_same_unit(sheet: Sheet, field: str, expected: str) -> None:
    """Refuse a heading whose unit is not the `expected` one. A unit not stated fits any."""
    stated = sheet.header.unit(field)
    if stated and expected and stated.strip(" s.") != expected.strip(" s."):
        remedy = f"convert it to {expected}"
        raise sheet.header.error(f"{field} is in {stated}, but the orders in {expected}: {remedy}")


def _name_unknown_types(sheet: Sheet, depot: int, is_pickup: Array) -> None:
    """A type may be anything, such as "Business". In a shipment it must say which end this is."""
    if "pickup" in sheet.cells:  # the amounts say it
        return
    unknown = []
    for row, ((line, cell), (_, shipment)) in enumerate(
        zip(sheet.column("type"), sheet.column("shipment"), strict=True)
    ):
        if row != depot and not is_pickup[row] and not _DELIVERY.fullmatch(cell):
            unknown.append(quoted(cell))
            if shipment:
                raise sheet.file.error(f"the type {quoted(cell)} is not pickup or delivery", line)
    if unknown:
        sheet.file.warn(f"planned as deliveries: {', '.join([*dict.fromkeys(unknown)][:10])}")
