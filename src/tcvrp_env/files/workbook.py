"""The worksheets of an .xlsx file, as rows of text like those of a CSV."""

import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from tcvrp_env.errors import InputError
from tcvrp_env.files.clock import format_clock
from tcvrp_env.files.text import FilePath, Row, Table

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
    import openpyxl

    if (size := Path(path).stat().st_size / 1e6) > MAX_PACKED_MEGABYTES:
        raise InputError(f"{path}: it has {size:,.0f} MB; the limit is {MAX_PACKED_MEGABYTES} MB")
    data = Path(path).read_bytes()
    with _damage_named(path):
        archive = zipfile.ZipFile(io.BytesIO(data))  # which never unpacks more than it declares
        if (
            size := sum(each.file_size for each in archive.infolist()) / 1e6
        ) > MAX_UNPACKED_MEGABYTES:
            limit = f"the limit is {MAX_UNPACKED_MEGABYTES} MB"
            raise InputError(f"{path}: unpacked, it has {size:,.0f} MB; {limit}")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    return [Worksheet(path, archive, each) for each in book if each.sheet_state == "visible"]


class Worksheet(Table):
    delimiter, line_word, is_grid = ",", "row", True  # numbers are written with a point

    def __init__(self, path: FilePath, archive: zipfile.ZipFile, sheet: Any) -> None:
        self.path, self.title, self._archive, self._sheet = Path(path), sheet.title, archive, sheet
        sheet.reset_dimensions()  # programs often state them wrongly

    def rows(self) -> Iterator[Row]:
        with _damage_named(self.path):
            xml = self._archive.read(self._sheet._worksheet_path)
            if b"<f" in xml and (formula := _UNCALCULATED.search(xml)):
                remedy = "open the workbook in a spreadsheet and save it"
                raise self.error(f"the formula in {formula[1].decode()} has no value yet: {remedy}")
            yield from self._rows(_merged_down(xml))

    def _rows(self, merged: dict[int, list[tuple[int, int]]]) -> Iterator[Row]:
        count, carried = 0, dict[int, tuple[int, str]]()
        for number, cells in enumerate(self._sheet.iter_rows(), 1):
            if (count := count + len(cells)) > _MAX_CELLS or number > _MAX_ROWS:
                raise self.error(f"it has more than {_MAX_CELLS:,} cells, which is the limit")
            texts = ["" if cell.value is None else _text(cell) for cell in cells]
            if any(texts[MAX_COLUMNS:]):
                raise self.error(f"it has more than {MAX_COLUMNS} columns, the limit", number)
            if not any(texts):
                continue
            texts = texts[:MAX_COLUMNS]
            for column, last in merged.get(number, ()):
                carried[column] = last, "".join(texts[column:][:1])
            for column, (last, text) in carried.items():
                if number <= last and text:
                    texts += [""] * (column + 1 - len(texts))
                    texts[column] = text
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
def _damage_named(path: FilePath) -> Iterator[None]:
    try:
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and charts that it drops
        yield
    except InputError:
        raise
    except Exception as error:  # of the archive, the XML or openpyxl, which has no type of its own
        cause = str(error).partition("\n")[0][:80]
        raise InputError(f"{path}: it is damaged, locked or no .xlsx workbook: {cause}") from None
