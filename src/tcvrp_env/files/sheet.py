"""The cells of a sheet, by field, and what its user says about how to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import islice

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.contents import TOO_MANY_CUSTOMERS
from tcvrp_env.files.fields import FLEET, IGNORE, ORDERS, Vocabulary
from tcvrp_env.files.headers import Header
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import Row, Table, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS

_LABELS = ("id", "name", "type", "shipment", "window", "shift")  # the fields that hold no number
_YES, _NO = ("1", "true", "yes", "y", "x"), ("", "0", "false", "no", "n")


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """The arguments of `read` that only a sheet needs."""

    columns: Mapping[str, str] = field(default_factory=dict)
    worksheet: str | None = None
    depot: str | tuple[float, float] | None = None
    day: str | None = None
    time_unit: str | None = None
    service_unit: str | None = None
    coordinates: str | None = None
    far_places: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise InputError("columns must map headings to fields, such as {'boxes': 'demand'}")
        for name in self.columns.values():
            check_choice("field", name, (*ORDERS.spellings, *FLEET.spellings, IGNORE))


SHEET_OPTIONS = tuple(option.name for option in fields(SheetOptions))


class Sheet:
    """The rows under the header."""

    def __init__(self, file: Table, options: SheetOptions, vocabulary: Vocabulary) -> None:
        self.file, self.options, rows = file, options, file.rows()
        self.header = Header(file, rows, vocabulary, options.columns)
        self.rows = list(islice(rows, MAX_CUSTOMERS + 2))
        if len(self.rows) > MAX_CUSTOMERS + 1:
            raise file.error(TOO_MANY_CUSTOMERS)
        if not self.rows:
            raise self.header.error("nothing follows the header")
        if file.is_grid:
            widest = max(len(row.cells) for row in self.rows)
            self.header.headings += [""] * (widest - len(self.header.headings))
        else:
            self._check_widths()
        self.lines = [row.line for row in self.rows]
        self.cells = {name: self.cells_at(at) for name, at in self.header.positions.items()}
        self.numerals = Numerals(
            file,
            lambda: (cell for k, own in self.cells.items() if k not in _LABELS for cell in own),
        )

    def cells_at(self, position: int) -> list[str]:
        return [cells[position] if position < len(cells) else "" for _, cells in self.rows]

    def column(self, name: str) -> list[tuple[int, str]]:
        """Lines and cells. A column that is not there is a column of empty cells."""
        return list(zip(self.lines, self.cells.get(name, [""] * len(self.lines)), strict=True))

    def numbers(
        self, name: str, *, below_thousand: bool = False, empty: float | None = None
    ) -> Array:
        """An empty cell is refused, unless `empty` says what it means."""
        return np.array(
            [
                self.numerals.read(line, name, cell, below_thousand=below_thousand)
                if cell or empty is None
                else empty
                for line, cell in self.column(name)
            ]
        )

    def flags(self, name: str) -> list[bool]:
        for line, cell in self.column(name):
            if cell.casefold() not in (*_YES, *_NO):
                raise self.file.error(f"{name} is {quoted(cell)}, but must be yes or no", line)
        return [cell.casefold() in _YES for _, cell in self.column(name)]

    def add_first_row(self) -> None:
        """An empty one, which messages place at the header."""
        self.rows.insert(0, Row(self.header.line, []))
        self.lines.insert(0, self.header.line)
        for cells in self.cells.values():
            cells.insert(0, "")

    def _check_widths(self) -> None:
        """A cell too many or too few shifts its neighbours into the wrong columns."""
        headings = self.header.headings
        named = max(position for position, cell in enumerate(headings) if cell) + 1
        widths = (named, len(headings), min(len(row.cells) for row in self.rows))
        for line, cells in self.rows:
            # Commas also turn up inside numbers and names, so even an empty extra cell is suspect.
            uneven = self.file.delimiter == "," and len(cells) not in widths
            if len(cells) < named or any(cells[named:]) or uneven:
                row = quoted(self.file.delimiter.join(cells))
                message = f"the header has {named} columns, but {row} has {len(cells)}"
                raise self.file.error(message, line)
