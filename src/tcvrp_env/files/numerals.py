"""Numbers as people and spreadsheets write them, with either decimal mark."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np

from tcvrp_env.files.text import Table, quoted
from tcvrp_env.problem.geometry import Array

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 is one or a thousand
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DIGITS_AND_MARKS, _THREE_PLACES = re.compile(r"[0-9., ]*"), re.compile(r"[.,]\d{3}\b")
_USUAL_MARK = {",": ".", ";": ","}  # by delimiter


def is_infinity(text: str) -> bool:
    return text.casefold() in ("inf", "+inf", "infinity", "∞")


def plain_number(file: Table, line: int, name: str, text: str) -> float:
    """A number of a benchmark format, which knows only the decimal point."""
    if "," in text or not _PLAIN.fullmatch(text) or not math.isfinite(value := float(text)):
        raise file.error(f"{name} is {quoted(text)}, which is not a number such as 12.5", line)
    return value


class Numerals:
    """Reads one table's numbers. `cells` gives them all, and is asked only to settle a doubt."""

    def __init__(self, file: Table, cells: Callable[[], Iterable[str]]) -> None:
        self._file, self._cells = file, cells

    def read(self, line: int, name: str, cell: str, *, below_thousand: bool = False) -> float:
        text = cell.replace("−", "-")
        doubtful = None if below_thousand else _EITHER_WAY.fullmatch(text)
        if doubtful and not self._is_decimal(doubtful[1], line, name, cell):
            value = float(text.replace(doubtful[1], ""))
        elif _PLAIN.fullmatch(text):
            value = float(text.replace(",", "."))
        elif grouped := _GROUPED.fullmatch(text):
            value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
        else:
            value = math.nan
        if not math.isfinite(value):
            found = f"{quoted(cell)}, which is not a number" if cell else "empty"
            raise self._file.error(f"{name} is {found}", line)
        return value

    def read_row(self, line: int, name: Callable[[int], str], cells: list[str]) -> Array:
        """A matrix's cells, in bulk if none is in doubt. `name` names a cell by its position."""
        joined = " ".join(cells)
        only_points = self._file.delimiter == "," and "," not in joined
        if _DIGITS_AND_MARKS.fullmatch(joined) and (
            only_points or not _THREE_PLACES.search(joined)
        ):
            with suppress(ValueError):
                values = np.array(joined.replace(",", ".").split(" "), dtype=np.float64)
                if len(values) == len(cells):
                    return values
        return np.array(
            [
                math.inf if is_infinity(cell) else self.read(line, name(index), cell)
                for index, cell in enumerate(cells)
            ]
        )

    def _is_decimal(self, mark: str, line: int, name: str, cell: str) -> bool:
        delimiter = self._file.delimiter
        if (mark, delimiter) == (".", ",") or self._proven_marks == {mark}:
            return True
        if self._proven_marks == {_USUAL_MARK.get(delimiter)}:
            return False
        readings = f"{cell}0 for a decimal, or {cell.replace(mark, '')}"
        raise self._file.error(
            f"{name} is {quoted(cell)}, which is ambiguous: write {readings}", line
        )

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The marks that some cell uses in a way that cannot be a thousands separator."""
        return {
            mark
            for cell in self._cells()
            for mark in ".,"
            if mark in cell and _PLAIN.fullmatch(cell) and not _EITHER_WAY.fullmatch(cell)
        }
