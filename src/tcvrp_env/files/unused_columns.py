"""Columns that planning does not use are passed on, and refused if they may hold times."""

import re

from tcvrp_env.files.clock import parse_clock, split_window
from tcvrp_env.files.dates import split_dates, split_zone
from tcvrp_env.files.fields import IGNORE
from tcvrp_env.files.headers import column_flag
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted

_TIME_WORD = re.compile(
    r"""(?<![a-z])(tw|eta|from|to|until|by|end|due|min(s|utes?)?|sec(s|onds?)?|h(rs?|ours?))
        (?![a-z])
        |time|window|slot|open|clos|start|begin|finish|earl|late(st)?(?![a-z])|ready|deadline
        |arriv|before|after|service|duration|dwell|unload""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_DAY_OF_DELIVERY = re.compile(r"(delivery )?(date|day)")


def details_of(sheet: Sheet, depot: int) -> dict[str, list[str]]:
    """The cells of every column that is neither planned with nor ignored, by its heading."""
    header, unused = sheet.header, []
    columns = {position: sheet.cells_at(position) for position in header.unused()}
    for position, cells in columns.items():
        if not any(cells):
            continue
        heading = header.headings[position]
        name, ignore = quoted(heading or f"number {position + 1}"), column_flag(heading, IGNORE)
        if holds_times(heading, cells) or _are_windows(cells, columns.get(position + 1), depot):
            read = f"{column_flag(heading, 'FIELD')} (early, late, window, service or release)"
            raise header.error(f"the column {name} holds times: give {read}, or {ignore}")
        if _DAY_OF_DELIVERY.fullmatch(words_of(heading)) and len(set(cells) - {""}) > 1:
            remedy = f"plan one at a time, or give {ignore} to plan them as one"
            raise header.error(f"the column {name} has several days: {remedy}")
        unused.append(name)
    if unused:
        sheet.file.warn(f"columns not used: {', '.join(unused)}")

    details: dict[str, list[str]] = {}
    planned = {at for field, at in header.positions.items() if field not in ("shipment", "type")}
    for position, heading in enumerate(header.headings):
        if position in planned or header.field_of(heading) == IGNORE:
            continue
        if any(cells := sheet.cells_at(position)):
            is_own = heading and heading not in details
            details[heading if is_own else f"{heading} column {position + 1}".strip()] = cells
    return details


def words_of(heading: str) -> str:
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", heading)).casefold().strip()


def holds_times(heading: str, cells: list[str]) -> bool:
    """Whether most cells are clock times, or numbers under a heading that speaks of time."""
    timely = bool(_TIME_WORD.search(words_of(heading)))

    def is_time(cell: str) -> bool:
        ends = split_window(split_zone(split_dates(cell)[0])[0])
        clocks = any(parse_clock(end) is not None for end in ends)
        return clocks or (timely and len(ends) <= 2 and all(map(_NUMBER.fullmatch, ends)))

    filled = [cell.removesuffix("min").strip() for cell in cells if cell]
    return 2 * sum(map(is_time, filled)) >= len(filled)


def _are_windows(first: list[str], second: list[str] | None, depot: int) -> bool:
    """Whether two columns of numbers, in any language, are spans that lie within the depot's."""
    if second is None or not all(map(_NUMBER.fullmatch, (first[depot], second[depot]))):
        return False
    spans = {
        row: [float(cell.replace(",", ".")) for cell in pair]
        for row, pair in enumerate(zip(first, second, strict=True))
        if all(map(_NUMBER.fullmatch, pair))
    }
    opening, closing = spans[depot]
    return len(spans) > 1 and all(opening <= a < b <= closing for a, b in spans.values())
