"""From paths to sheets: the orders, and the vehicles if a sheet lists them."""

from collections.abc import Sequence
from pathlib import Path

from tcvrp_env.errors import InputError
from tcvrp_env.files import workbook
from tcvrp_env.files.fields import FLEET, ORDERS, Vocabulary
from tcvrp_env.files.headers import is_header
from tcvrp_env.files.sheet import Sheet, SheetOptions
from tcvrp_env.files.text import FilePath, Table, TextFile, quoted


def is_workbook(path: FilePath) -> bool:
    return Path(path).suffix.lower() in workbook.SUFFIXES


def orders_sheet(path: FilePath, text: TextFile | None, options: SheetOptions) -> Sheet:
    if text and options.worksheet is not None:
        raise text.error("--worksheet is for an .xlsx workbook, and this is none")
    return Sheet(text or _worksheet(path, options, ORDERS, options.worksheet), options, ORDERS)


def fleet_sheet(path: FilePath, options: SheetOptions) -> Sheet:
    table = _worksheet(path, options, FLEET, None) if is_workbook(path) else TextFile(path)
    return Sheet(table, options, FLEET)


def check_chosen(sheets: Sequence[Sheet], options: SheetOptions) -> None:
    """Each heading that `columns` names must be in a sheet that has its field."""
    for heading, field in options.columns.items():
        if not any(sheet.header.takes(heading) for sheet in sheets):
            header = next(
                (s for s in sheets if field in s.header.vocabulary.spellings), sheets[0]
            ).header
            if field in FLEET.spellings and header.vocabulary is ORDERS:
                raise header.error(f"{field} is a field of a sheet of vehicles (--fleet)")
            raise header.error(f"there is no column {quoted(heading)} among {header.listed()}")


def _worksheet(
    path: FilePath, options: SheetOptions, vocabulary: Vocabulary, title: str | None
) -> Table:
    """The one of that title, or else the only one that has such a header."""
    sheets = workbook.worksheets(path)
    if title is not None:
        found = [each for each in sheets if each.title.casefold() == str(title).casefold()]
    elif len(found := sheets) > 1:
        found = [
            each
            for each in sheets
            if any(
                is_header(cells, vocabulary, options.columns, surely=True)
                for _, cells in each.first_rows()
            )
        ]
    if len(found) != 1:
        titles = ", ".join(quoted(each.title) for each in found or sheets)
        remedy = (
            "choose one with --worksheet" if vocabulary is ORDERS else "keep one for the vehicles"
        )
        raise InputError(f"{path}: it has the worksheets {titles}: {remedy}")
    return found[0]
