"""The cells of a sheet of orders, by field, and what its user says about how to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import islice

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.contents import TOO_MANY_CUSTOMERS
from tcvrp_env.files.headers import FIELDS, IGNORE, Header
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS

_NUMERIC = ("x", "y", "lat", "lon", "demand", "early", "late", "service")


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """The arguments of `read` that only a sheet needs."""

    columns: Mapping[str, str] = field(default_factory=dict)
    day: str | None = None
    time_unit: str | None = None
    service_unit: str | None = None
    coordinates: str | None = None
    far_places: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise InputError("columns must map headings to fields, such as {'boxes': 'demand'}")
        for name in self.columns.values():
            check_choice("field", name, (*FIELDS, IGNORE))


SHEET_OPTIONS = tuple(option.name for option in fields(SheetOptions))


class Sheet:
    """The rows under the header."""

    def __init__(self, file: TextFile, options: SheetOptions) -> None:
        self.file, self.options, rows = file, options, file.rows()
        self.header = Header(file, rows, options.columns)
        self.rows = list(islice(rows, MAX_CUSTOMERS + 2))
        if len(self.rows) > MAX_CUSTOMERS + 1:
            raise file.error(TOO_MANY_CUSTOMERS)
        if len(self.rows) < 2:
            raise file.error("the header must be followed by a depot and at least one customer")
        self._check_widths()
        self.lines = [row.line for row in self.rows]
        self.cells = {name: self.cells_at(at) for name, at in self.header.positions.items()}
        self.numerals = Numerals(
            file, lambda: (cell for name in _NUMERIC for cell in self.cells.get(name, ()))
        )

    def cells_at(self, position: int) -> list[str]:
        return ["".join(row.cells[position:][:1]) for row in self.rows]

    def column(self, name: str) -> list[tuple[int, str]]:
        """Lines and cells. A column that is not there is a column of empty cells."""
        return list(zip(self.lines, self.cells.get(name, [""] * len(self.lines)), strict=True))

    def numbers(self, name: str, *, below_thousand: bool = False) -> Array:
        return np.array(
            [
                self.numerals.read(line, name, cell, below_thousand=below_thousand)
                for line, cell in self.column(name)
            ]
        )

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
