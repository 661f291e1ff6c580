"""Solomon's format and Li and Lim's: the fleet, then a table with the depot in its first row."""

import re
from collections.abc import Iterable
from itertools import dropwhile, islice, takewhile

import numpy as np

from tcvrp_env.files.contents import TOO_MANY_CUSTOMERS, Contents, check_ids
from tcvrp_env.files.numerals import plain_number
from tcvrp_env.files.shipments import pair_shipments
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS

SOLOMON = re.compile(r"^[^\S\n]*NUMBER[^\S\n]+CAPACITY[^\S\n]*$", re.MULTILINE | re.IGNORECASE)
SOLOMON_TABLE = re.compile(
    r"^[^\S\n]*CUST +NO\.? +XCOORD\.? +YCOORD\b.*$", re.MULTILINE | re.IGNORECASE
)
_FIELDS = ("the id", "x", "y", "demand", "ready time", "due date", "service time")
_PARTNERS = ("the pickup's id", "the delivery's id")


def is_li_lim(file: TextFile) -> bool:
    """The format has no headings: it is known by a line of three numbers and then one of nine."""
    rows = [text.split() for _, text in islice(file.lines(), 2)]
    return list(map(len, rows)) == [3, 9] and all(word[0].isdigit() for word in rows[0])


def read_solomon(file: TextFile) -> Contents:
    lines = file.lines()
    titles = [text for _, text in takewhile(lambda row: not SOLOMON.match(row[1]), lines)]
    fleet = _fleet(file, *next(lines, (0, "")), "number", "capacity")
    rows = dropwhile(lambda row: row[1].upper().startswith("CUST"), lines)
    contents, _ = _nodes(file, rows, _FIELDS)
    contents.vehicles, contents.fleet["capacity"] = int(fleet[0]), fleet[1]
    if len(titles) > 1:
        contents.name = titles[0]
    return contents


def read_solomon_table(file: TextFile) -> Contents:
    """The table without the fleet above it."""
    lines = dropwhile(lambda row: not SOLOMON_TABLE.match(row[1]), file.lines())
    return _nodes(file, islice(lines, 1, None), _FIELDS)[0]


def read_li_lim(file: TextFile) -> Contents:
    lines = file.lines()
    vehicles, capacity, speed = _fleet(file, *next(lines), "number", "capacity", "speed")
    contents, partners = _nodes(file, lines, (*_FIELDS, *_PARTNERS))
    contents.vehicles, contents.fleet["capacity"] = int(vehicles), capacity
    contents.speed = speed or None  # some published files have 0, and mean 1
    pair_shipments(file, contents, partners)
    return contents


def _fleet(file: TextFile, line: int, text: str, *names: str) -> list[float]:
    fleet = [plain_number(file, line, "the fleet", word) for word in text.split()]
    if len(fleet) != len(names) or not fleet[0].is_integer():
        raise file.error(f"expected the vehicles' {' and '.join(names)}, not {quoted(text)}", line)
    return fleet


def _nodes(
    file: TextFile, lines: Iterable[tuple[int, str]], fields: tuple[str, ...]
) -> tuple[Contents, Array]:
    """What the table says in Solomon's columns, and its further columns."""
    ids: list[str] = []
    row_lines, rows = [], []
    for line, text in lines:
        if text == "EOF":
            continue
        if len(words := text.split()) != len(fields):
            raise file.error(f"expected {', '.join(fields)}, not {quoted(text)}", line)
        if len(ids) > MAX_CUSTOMERS:
            raise file.error(TOO_MANY_CUSTOMERS, line)
        rows.append([plain_number(file, line, *pair) for pair in zip(fields, words, strict=True)])
        ids.append(words[0])
        row_lines.append(line)
    if len(ids) < 2:
        raise file.error("it lists no customers")
    check_ids(file, ids, row_lines)

    table = np.array(rows)
    columns = dict(zip(("demand", "early", "late", "service"), table[:, 3:7].T, strict=True))
    columns["coords"] = table[:, 1:3]
    contents = Contents(
        name=file.path.stem,
        ids=ids,
        depots=[ids.index("0") if "0" in ids else 0],
        columns=columns,
        lines=dict.fromkeys(columns, row_lines),
    )
    return contents, table[:, len(_FIELDS) :]
