"""Columns that planning does not use are named, and refused if they may hold times."""

import re

from tcvrp_env.files.clock import parse_clock, split_window
from tcvrp_env.files.headers import IGNORE, column_flag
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
_DATE = re.compile(r"^\d{1,4}([-/.])\d\d?\1\d{1,4}[T\s]+|(Z|\+\d\d:?\d\d)$")  # and a time zone


def report_unused_columns(sheet: Sheet, depot: int) -> None:
    header, unused = sheet.header, []
    columns = {position: sheet.cells_at(position) for position in header.unused()}
    for position, cells in columns.items():
        if not any(cells):
            continue
        heading = header.headings[position]
        name = quoted(heading) if heading else f"number {position + 1}"
        if _holds_times(heading, cells) or _are_windows(cells, columns.get(position + 1), depot):
            read, ignore = column_flag(heading, "FIELD"), column_flag(heading, IGNORE)
            remedy = f"give {read} (early, late, window or service), or {ignore}"
            raise header.error(f"the column {name} holds times: {remedy}")
        unused.append(name)
    if unused:
        sheet.file.warn(f"columns not used: {', '.join(unused)}")


def _holds_times(heading: str, cells: list[str]) -> bool:
    """Whether most cells are clock times, or numbers under a heading that speaks of time."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    timely = bool(_TIME_WORD.search(words))

    def is_time(cell: str) -> bool:
        ends = split_window(_DATE.sub("", cell))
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
