"""The worksheets of an .xlsx file, as rows of text like those of a CSV."""

import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from tcvrp_env.errors import InputError
from tcvrp_env.files.clock import format_clock
from tcvrp_env.files.text import MAX_TITLE_ROWS, FilePath, Row, Table

SUFFIXES = (".xlsx", ".xlsm")
MAX_PACKED_MEGABYTES, MAX_UNPACKED_MEGABYTES = 20, 64
MAX_COLUMNS, _MAX_ROWS, _MAX_CELLS = 200, 2**20, 5_000_000
_MERGED = re.compile(rb'mergeCell ref="(\w+:\w+)"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_DAY_ZERO = datetime(1899, 12, 31)  # 25:00 in a cell formatted as a time of day is a day after this


def worksheets(path: FilePath) -> list["Worksheet"]:
    """Those that are not hidden."""
    from openpyxl.reader.excel import ExcelReader

    if (size := Path(path).stat().st_size / 1e6) > MAX_PACKED_MEGABYTES:
        raise InputError(f"{path}: it has {size:,.0f} MB; the limit is {MAX_PACKED_MEGABYTES} MB")
    data = Path(path).read_bytes()
    with _parsing(path):
        archive = zipfile.ZipFile(io.BytesIO(data))  # which never unpacks more than it declares
        size = sum(each.file_size for each in archive.infolist()) / 1e6
        if size > MAX_UNPACKED_MEGABYTES:
            limit = f"the limit is {MAX_UNPACKED_MEGABYTES} MB"
            raise InputError(f"{path}: unpacked, it has {size:,.0f} MB; {limit}")
        # As `load_workbook`, but the reader also knows which member holds each worksheet.
        reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
        reader.read()
        members = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return [
            Worksheet(path, each, zipfile.Path(archive, members[each.title]))
            for each in reader.wb
            if each.sheet_state == "visible"
        ]


class Worksheet(Table):
    """openpyxl gives the values. Merged cells and formulas without a value are only in the XML."""

    delimiter, line_word, is_grid = ",", "row", True  # numbers are written with a point

    def __init__(self, path: FilePath, sheet: Any, xml: zipfile.Path) -> None:
        self.path, self.title, self._sheet, self._xml = Path(path), sheet.title, sheet, xml
        sheet.reset_dimensions()  # programs often state them wrongly

    def first_rows(self) -> list[Row]:
        """Those that may hold the header, unchecked: this may not be the worksheet that is read."""
        with _parsing(self.path):
            return list(islice(self._filled_rows(), MAX_TITLE_ROWS))

    def rows(self) -> Iterator[Row]:
        with _parsing(self.path):
            xml = self._xml.read_bytes()
            if b"<f" in xml and (formula := _UNCALCULATED.search(xml)):
                remedy = "open the workbook in a spreadsheet and save it"
                raise self.error(f"the formula in {formula[1].decode()} has no value yet: {remedy}")
            merged, rows = _merged_down(xml), self._filled_rows()
        carried = dict[int, tuple[int, str]]()  # by column: a merged cell's last row, and its text
        while True:
            # Not across a `yield`, where it would hide the caller's warnings.
            with _parsing(self.path):
                row = next(rows, None)
            if row is None:
                return
            if any(row.cells[MAX_COLUMNS:]):
                raise self.error(f"it has more than {MAX_COLUMNS} columns, the limit", row.line)
            texts = row.cells[:MAX_COLUMNS]
            for column, last in merged.get(row.line, ()):
                carried[column] = last, "".join(texts[column:][:1])
            for column, (last, text) in carried.items():
                if row.line <= last and text:
                    texts += [""] * (column + 1 - len(texts))
                    texts[column] = text
            yield Row(row.line, texts)

    def _filled_rows(self) -> Iterator[Row]:
        count = 0
        for number, cells in enumerate(self._sheet.iter_rows(), 1):
            if (count := count + len(cells)) > _MAX_CELLS or number > _MAX_ROWS:
                raise self.error(f"it has more than {_MAX_CELLS:,} cells, which is the limit")
            if any(texts := ["" if cell.value is None else _text(cell) for cell in cells]):
                yield Row(number, texts)


def _merged_down(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """By their first row, the column and last row of cells whose value stands for several rows."""
    from openpyxl.worksheet.cell_range import CellRange

    found: dict[int, list[tuple[int, int]]] = {}
    for span in (CellRange(each.decode()) for each in _MERGED.findall(xml)):
        if span.max_row > span.min_row:
            found.setdefault(span.min_row, []).append((span.min_col - 1, span.max_row))
    return found


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.replace("_x000D_", "")).strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):  # an id such as 007 is a 7 with the format 000
        zeros = cell.number_format if not cell.number_format.strip("0") else ""
        return f"{value:.15g}".zfill(len(zeros))
    if isinstance(value, time):
        value = datetime.combine(_DAY_ZERO, value)
    if isinstance(value, datetime) and value.year <= 1900:
        value -= _DAY_ZERO
    if isinstance(value, timedelta):
        return format_clock(value / timedelta(minutes=1), seconds=True)
    if isinstance(value, datetime) and (
        value.time() != time() or "h" in cell.number_format.lower()
    ):
        return f"{value + timedelta(seconds=0.5):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    return f"{value:%Y-%m-%d}" if isinstance(value, date) else str(value)


@contextmanager
def _parsing(path: FilePath) -> Iterator[None]:
    """Around calls to openpyxl: name any damage, and hide its warnings of styles that it drops."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # of the archive, the XML or openpyxl, which has no type of its own
        cause = str(error).partition("\n")[0][:80]
        raise InputError(f"{path}: it is damaged, locked or no .xlsx workbook: {cause}") from None
