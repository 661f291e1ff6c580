"""A table of results as Markdown, CSV or LaTeX."""

import csv
import io
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tcvrp_env import InputError
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.files.plan_writing import one_line, spreadsheet_text
from tcvrp_env.files.text import FilePath

GAP = "+.2%"
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\, they would be its options
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


@dataclass(frozen=True)
class Number:
    """A value, its format, and half the width of its interval. NaN is none."""

    value: float
    spec: str = ".3f"
    margin: float = math.nan

    def __str__(self) -> str:
        if math.isnan(self.value):
            return ""
        margin = "" if math.isnan(self.margin) else f" ± {self.margin:{self.spec.lstrip('+')}}"
        return f"{self.value:{self.spec}}{margin.rstrip('%')}"


type Cell = str | Number


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[dict[str, Cell]]  # a cell that is left out is empty
    labels: dict[str, str] = field(default_factory=dict)  # what holds for every row

    def cells(self) -> list[list[Cell]]:
        """The header, then the rows."""
        return [
            [*self.columns],
            *([row.get(name, "") for name in self.columns] for row in self.rows),
        ]

    def headings(self) -> list[str]:
        return [f"{name.capitalize()}: {text}" for name, text in self.labels.items()]


class Tabular(ABC):
    """Prints as a Markdown table."""

    @abstractmethod
    def table(self) -> Table: ...

    def __str__(self) -> str:
        table = self.table()
        body = markdown_table([[*map(str, row)] for row in table.cells()])
        return "\n".join([*table.headings(), "", body]).lstrip()

    def to_csv(self) -> str:
        return _csv([self.table()])

    def to_latex(self) -> str:
        return _latex([self.table()])

    def write(self, path: FilePath) -> None:
        """Write a .csv or a .tex file, atomically."""
        write_tables([self.table()], path)


def write_tables(tables: Sequence[Table], path: FilePath) -> None:
    check_table_path(path)
    write_atomically(path, _WRITERS[Path(path).suffix.lower()](tables))


def check_table_path(path: FilePath) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: a table's file must end in {' or '.join(_WRITERS)}")


def format_gap(gap: float, margin: float) -> str:
    return str(Number(gap, GAP, margin)) or "n/a"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns are padded, so that it reads in a terminal too."""
    rows = [[one_line(cell).replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        for row in (rows[0], rule, *rows[1:])
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _csv(tables: Sequence[Table]) -> str:
    """Numbers in full, a share as a fraction, and each margin in a column of its own."""
    columns, records = dict[str, None](), []
    for table in tables:
        for name in (*table.labels, *table.columns):
            columns[name] = None
            cells = [row.get(name) for row in table.rows]
            if any(isinstance(cell, Number) and not math.isnan(cell.margin) for cell in cells):
                columns[f"{name} margin"] = None
        for row in table.rows:
            record: dict[str, str | float] = dict(table.labels)
            for name, cell in row.items():
                record |= {name: cell} if isinstance(cell, str) else _figures(name, cell)
            records.append(record)
    text = io.StringIO()
    # Quoting keeps "a;=1" one cell in a spreadsheet that splits at semicolons as well.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for line in (columns, *([record.get(name, "") for name in columns] for record in records)):
        writer.writerow(spreadsheet_text(each) if isinstance(each, str) else each for each in line)
    return text.getvalue()


def _figures(column: str, number: Number) -> dict[str, float]:
    figures = {column: number.value, f"{column} margin": number.margin}
    return {name: float(value) for name, value in figures.items() if not math.isnan(value)}


def _latex(tables: Sequence[Table]) -> str:
    """A `tabular` for each, with the rules of the package booktabs."""
    lines = []
    for table in tables:
        width = len(table.columns)
        header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in table.cells())
        lines.append(rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}")
        for heading in map(_latex_cell, table.headings()):
            lines.append(rf"\multicolumn{{{width}}}{{l}}{{{heading}}} \\")
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return re.sub(r"-(?=-)", "-{}", one_line(cell).translate(_LATEX))  # two would make a dash
    number = str(cell).replace("%", r"\%").replace("±", r"\pm")
    return number and f"${number}$"


_WRITERS: dict[str, Callable[[Sequence[Table]], str]] = {
    ".csv": lambda tables: "\ufeff" + _csv(tables),  # without the mark, Excel misreads UTF-8
    ".tex": _latex,
}
