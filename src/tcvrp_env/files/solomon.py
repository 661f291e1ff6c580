"""Solomon's text format: a name, the fleet, and a table with the depot in its first row."""

import re

import numpy as np

from tcvrp_env.files.contents import TOO_MANY_CUSTOMERS, Contents, check_ids
from tcvrp_env.files.numerals import plain_number
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.instance import MAX_CUSTOMERS

SIGNATURE = re.compile(r"^[^\S\n]*NUMBER[^\S\n]+CAPACITY[^\S\n]*$", re.MULTILINE | re.IGNORECASE)
_FIELDS = ("the id", "x", "y", "demand", "ready time", "due date", "service time")


def read_solomon(file: TextFile) -> Contents:
    lines = file.lines()
    titles = []
    for _, text in lines:
        if SIGNATURE.match(text):
            break
        titles.append(text)
    line, text = next(lines, (0, ""))
    fleet = [plain_number(file, line, "the fleet", word) for word in text.split()]
    if len(fleet) != 2 or not fleet[0].is_integer():
        raise file.error(f"expected the vehicles' number and capacity, not {quoted(text)}", line)

    ids: list[str] = []
    row_lines, rows = [], []
    for line, text in lines:
        if (not ids and text.upper().startswith("CUST")) or text == "EOF":
            continue
        if len(words := text.split()) != len(_FIELDS):
            raise file.error(f"expected {', '.join(_FIELDS)}, not {quoted(text)}", line)
        if len(ids) > MAX_CUSTOMERS:
            raise file.error(TOO_MANY_CUSTOMERS, line)
        rows.append([plain_number(file, line, *pair) for pair in zip(_FIELDS, words, strict=True)])
        ids.append(words[0])
        row_lines.append(line)
    if len(ids) < 2:
        raise file.error("it lists no customers")
    check_ids(file, ids, row_lines)

    table = np.array(rows)
    columns = dict(zip(("demand", "early", "late", "service"), table[:, 3:].T, strict=True))
    columns["coords"] = table[:, 1:3]
    return Contents(
        name=titles[0] if len(titles) > 1 else file.path.stem,
        ids=ids,
        depot=ids.index("0") if "0" in ids else 0,
        columns=columns,
        lines=dict.fromkeys(columns, row_lines),
        vehicles=int(fleet[0]),
        capacity=fleet[1],
    )
