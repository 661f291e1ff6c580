"""A spreadsheet of orders saved as CSV: one row for the depot and one for each customer."""

import re
from itertools import islice

import numpy as np

from tcvrp_env.files.clock import parse_clock
from tcvrp_env.files.contents import TOO_MANY_CUSTOMERS, Contents, check_ids
from tcvrp_env.files.headers import field_of, find_header, is_in_other_unit_than_minutes
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS

_NUMERIC = ("x", "y", "lat", "lon", "demand", "early", "late", "service")
_DEPOT_WORD = re.compile(r"(?<![a-z])(d[eé]p[oô]t|warehouse)(?![a-z])", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_AMOUNT = re.compile(r"[0.,]*")
_YES, _NO = ("1", "true", "yes", "y", "x"), ("", "0", "false", "no", "n")
_RANGE = re.compile(r"\s*(?:[-–—]|\bto\b)\s*")
_MINUTES = re.compile(r"\s*min(s|utes?)?\.?$", re.IGNORECASE)
_SERVICE_AS_CLOCK = re.compile(r"0?0:\d\d|\d\d?:\d\d:\d\d")  # 5:00 could be hours or minutes
_FOUR_DIGIT_CLOCK = re.compile(r"0[1-9][0-5]\d")
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-4])[.,][0-5]\d")


def read_orders(file: TextFile) -> Contents:
    table = _Table(file)
    cells = table.cells
    ids = cells.get("id") or [str(row) for row in range(len(table.lines))]
    check_ids(file, ids, table.lines)
    if _TOTAL.fullmatch(ids[-1]):
        raise file.error(f"{quoted(ids[-1])} is no order: remove the row of sums", table.lines[-1])
    labelled = table.labelled_depot()
    if labelled is not None and not cells["demand"][labelled]:
        cells["demand"][labelled] = "0"
    depot = labelled or 0

    geographic, clock_times = "lat" in cells, table.has_clock_times()
    columns = {"demand": table.numbers("demand")}
    if axes := [axis for axis in ("x", "y", "lat", "lon") if axis in cells]:
        columns["coords"] = np.stack([table.numbers(axis) for axis in axes], axis=1)
    early = table.times("early", clock_times, empty=-np.inf)
    opening = early[depot] if np.isfinite(early[depot]) else 0.0
    columns["early"] = np.where(np.isfinite(early), early, min(opening, 0.0))
    columns["late"] = table.times("late", clock_times, empty=np.inf)
    columns["service"] = table.service()
    if geographic or clock_times:
        table.require_minutes("service", *(() if clock_times else ("early", "late")))
    table.report_unused_columns()
    return Contents(
        name=file.path.stem,
        ids=ids,
        depot=depot,
        columns=columns,
        lines=dict.fromkeys(columns, table.lines),
        geographic=geographic,
        clock_times=clock_times,
    )


class _Table:
    """The cells under the header, by field."""

    def __init__(self, file: TextFile) -> None:
        self.file, rows = file, file.rows()
        self.header, self.positions = find_header(file, rows)
        self.rows = list(islice(rows, MAX_CUSTOMERS + 2))
        if len(self.rows) > MAX_CUSTOMERS + 1:
            raise file.error(TOO_MANY_CUSTOMERS)
        if len(self.rows) < 2:
            raise file.error("the header must be followed by a depot and at least one customer")
        self._check_widths()
        self.lines = [row.line for row in self.rows]
        self.cells = {
            field: [row.cells[position] for row in self.rows]
            for field, position in self.positions.items()
        }
        if "window" in self.cells:
            self._split_windows()
        numeric = [self.cells[field] for field in _NUMERIC if field in self.cells]
        self.numerals = Numerals(file, lambda: (cell for column in numeric for cell in column))

    def _check_widths(self) -> None:
        """A cell too many or too few shifts its neighbours into the wrong columns."""
        named = max(position for position, cell in enumerate(self.header.cells) if cell) + 1
        widths = (named, len(self.header.cells), min(len(row.cells) for row in self.rows))
        for line, cells in self.rows:
            # Commas also turn up inside numbers and names, so even an empty extra cell is suspect.
            uneven = self.file.delimiter == "," and len(cells) not in widths
            if len(cells) < named or any(cells[named:]) or uneven:
                row = quoted(self.file.delimiter.join(cells))
                message = f"the header has {named} columns, but {row} has {len(cells)}"
                raise self.file.error(message, line)

    def _split_windows(self) -> None:
        ends = [_RANGE.split(cell or "-") for cell in self.cells["window"]]
        for line, cell, pair in zip(self.lines, self.cells["window"], ends, strict=True):
            if len(pair) != 2:
                raise self.file.error(f"the window {quoted(cell)} is not like 8:00-12:00", line)
        self.cells["early"], self.cells["late"] = map(list, zip(*ends, strict=True))

    def _column(self, field: str) -> list[tuple[int, str]]:
        """Lines and cells. A column that is not there is a column of empty cells."""
        return list(zip(self.lines, self.cells.get(field, [""] * len(self.lines)), strict=True))

    def labelled_depot(self) -> int | None:
        marked = set()
        for row, (line, cell) in enumerate(self._column("depot")):
            if cell.casefold() in _YES:
                marked.add(row)
            elif cell.casefold() not in _NO:
                raise self.file.error(f"depot is {quoted(cell)}, but must be yes or no", line)
        for line, cell in self._column("type"):
            if re.fullmatch(r"pick[ -]?up|collection|backhaul", cell, re.IGNORECASE):
                raise self.file.error(f"the type {quoted(cell)} is not modelled", line)
        headings = enumerate(self.header.cells)
        naming = [position for position, text in headings if field_of(text) in ("id", "type")]
        for row, (_, cells) in enumerate(self.rows):
            labels = [cells[position] for position in naming]
            # "North depot" is one; a shop of that name that orders something is not.
            if any(label.casefold() == "depot" for label in labels) or (
                _NO_AMOUNT.fullmatch(self.cells["demand"][row])
                and any(map(_DEPOT_WORD.search, labels))
            ):
                marked.add(row)
        if len(marked) > 1:
            first, second = (self.lines[row] for row in sorted(marked)[:2])
            message = f"this is a second depot, after line {first}; only one is supported"
            raise self.file.error(message, second)
        return marked.pop() if marked else None

    def numbers(self, field: str) -> Array:
        degrees = field in ("lat", "lon")
        return np.array(
            [
                self.numerals.read(line, field, cell, below_thousand=degrees)
                for line, cell in self._column(field)
            ]
        )

    def has_clock_times(self) -> bool:
        given = [entry for end in ("early", "late") for entry in self._column(end) if entry[1]]
        if any(parse_clock(cell) is not None for _, cell in given):
            return True
        doubtful = [entry for entry in given if _FOUR_DIGIT_CLOCK.fullmatch(entry[1])]
        if "lat" in self.cells and all(_DOTTED_CLOCK.fullmatch(cell) for _, cell in given):
            doubtful = given
        for line, cell in doubtful:
            message = f"{quoted(cell)} could be a number or a clock time: write times as 8:30"
            raise self.file.error(message, line)
        return False

    def times(self, field: str, clock_times: bool, empty: float) -> Array:
        def time(line: int, cell: str) -> float:
            if not cell or (field == "late" and cell.casefold() in ("inf", "infinity")):
                return empty
            if not clock_times and ":" not in cell:
                return self.numerals.read(line, field, cell)
            if (minutes := 0.0 if cell == "0" else parse_clock(cell)) is None:
                expected = "a time of day such as 8:30 or 2:15 PM, without a date"
                raise self.file.error(f"{field} is {quoted(cell)}, not {expected}", line)
            return minutes

        return np.array([time(line, cell) for line, cell in self._column(field)])

    def service(self) -> Array:
        def duration(line: int, cell: str) -> float:
            if _SERVICE_AS_CLOCK.fullmatch(cell) and (minutes := parse_clock(cell)) is not None:
                return minutes
            return self.numerals.read(line, "service", _MINUTES.sub("", cell)) if cell else 0.0

        return np.array([duration(line, cell) for line, cell in self._column("service")])

    def require_minutes(self, *fields: str) -> None:
        for heading in (
            self.header.cells[self.positions[f]] for f in fields if f in self.positions
        ):
            if is_in_other_unit_than_minutes(heading):
                message = f"the column {quoted(heading)} must be in minutes"
                raise self.file.error(message, self.header.line)

    def report_unused_columns(self) -> None:
        unused = []
        for position, heading in enumerate(self.header.cells):
            if position in self.positions.values():
                continue
            filled = [cell for _, cells in self.rows for cell in cells[position:][:1] if cell]
            if not filled:
                continue
            name = quoted(heading) if heading else f"number {position + 1}"
            has_windows = "early" in self.cells and "late" in self.cells
            if not has_windows and all(parse_clock(cell) is not None for cell in filled):
                message = f"the column {name} holds times: name it early or late, or remove it"
                raise self.file.error(message, self.header.line)
            unused.append(name)
        if unused:
            self.file.warn(f"columns not used: {', '.join(unused)}")
