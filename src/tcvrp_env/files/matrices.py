"""Travel times and distances from an array, a labelled CSV or an OSRM table reply."""

from collections.abc import Iterator
from itertools import islice
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError
from tcvrp_env.files.contents import Contents
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import FilePath, Row, TextFile, quoted
from tcvrp_env.geometry import Array, great_circle
from tcvrp_env.instance import MAX_MATRIX_CUSTOMERS

MatrixSource: TypeAlias = ArrayLike | FilePath

_OSRM_UNITS = {"durations": 60.0, "distances": 1000.0}  # seconds a minute, metres a kilometre
_OSRM_SLACK_KM = 0.25  # beyond the distance to the road that the reply itself reports
_MOST_TITLE_ROWS = 30


def read_matrices(contents: Contents, **sources: MatrixSource | None) -> dict[str, Array]:
    """The "durations" and "distances" that `sources` give, in the order of `contents.ids`."""
    given = {kind: source for kind, source in sources.items() if source is not None}
    if given and (customers := len(contents.ids) - 1) > MAX_MATRIX_CUSTOMERS:
        limit = f"the limit with a matrix is {MAX_MATRIX_CUSTOMERS:,}"
        raise InputError(f"there are {customers:,} customers; {limit}")
    matrices = {}
    for kind, source in given.items():
        if not isinstance(source, str | PathLike):
            matrices[kind] = _square(kind, source, len(contents.ids))
        elif (file := TextFile(source)).text.lstrip()[0] in "{[":
            reply = _checked_reply(file, contents)
            # A reply has both kinds if both were asked for, and neither should go unused.
            for wanted in [kind, *(k for k in _OSRM_UNITS if k in reply and k not in given)]:
                matrices[wanted] = _osrm_matrix(file, reply, wanted, contents.ids)
        else:
            matrices[kind] = _labelled(file, contents.ids)
    return matrices


def _square(kind: str, values: Any, nodes: int) -> Array:
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{kind} must be rows of numbers, all of one length") from None
    if matrix.shape != (nodes, nodes):
        raise InputError(f"{kind} has shape {matrix.shape}, but there are {nodes} nodes")
    return matrix


def _labelled(file: TextFile, ids: list[str]) -> Array:
    """Ids run along the top and down the left side. Places that are not in `ids` are skipped."""
    node_of = {label: node for node, label in enumerate(ids)}
    rows = file.rows()
    header = _header(file, rows, node_of)
    # The corner cell may be missing altogether, as R writes it; margins may be left empty.
    first = next(rows, None)
    if first is None:
        raise file.error("there are no rows under the ids", header.line)
    side = next(position for position, cell in enumerate(first.cells) if cell)
    labels = [""] * (len(first.cells) == len(header.cells) + 1 and bool(first.cells[-1]))
    labels += header.cells
    column_of: dict[str, int] = {}
    for position, label in enumerate(labels):
        if (
            position > side
            and label in node_of
            and column_of.setdefault(label, position) != position
        ):
            raise file.error(f"there are two columns for {quoted(label)}", header.line)
    if missing := [label for label in ids if label not in column_of]:
        raise file.error(f"there is no column for the id {quoted(missing[0])}", header.line)
    width = max(position for position, label in enumerate(labels) if label) + 1

    def body() -> Iterator[Row]:
        return (row for row in file.rows() if row.line > header.line)

    numerals = Numerals(file, lambda: (cell for row in body() for cell in row.cells[side + 1 :]))
    matrix, line_of = np.zeros((len(ids), len(ids))), dict[str, int]()
    targets = [(label, column_of[label], f"the leg to {quoted(label)}") for label in ids]
    for line, cells in body():
        if len(cells) <= side or (origin := cells[side]) not in node_of:
            continue
        if line_of.setdefault(origin, line) != line:
            raise file.error(
                f"the row for {quoted(origin)} is also on line {line_of[origin]}", line
            )
        if len(cells) < width or any(cells[width:]):
            found = f"the row for {quoted(origin)} has {len(cells)} cells"
            raise file.error(f"{found}, but the header has {width}", line)
        start = f" from {quoted(origin)}"
        legs = matrix[node_of[origin]]
        legs[:] = [
            0.0 if target == origin else numerals.read(line, name + start, cells[position])
            for target, position, name in targets
        ]
        if legs.min() < 0:
            name = targets[legs.argmin()][2] + start
            raise file.error(f"{name} is negative, {legs.min():g}", line)
    if missing := [label for label in ids if label not in line_of]:
        raise file.error(f"there is no row for the id {quoted(missing[0])}")
    return matrix


def _header(file: TextFile, rows: Iterator[Row], node_of: dict[str, int]) -> Row:
    for row in islice(rows, _MOST_TITLE_ROWS):
        if len(node_of.keys() & row.cells) > 1:
            return row
    examples = ", ".join(map(quoted, islice(node_of, 3)))
    raise file.error(f"a matrix needs the ids ({examples}) in its top row and its first column")


def _checked_reply(file: TextFile, contents: Contents) -> dict[str, Any]:
    """A reply carries no ids, so its places must be those of the orders, in the same order."""
    reply = file.json()
    if not isinstance(reply, dict):
        raise file.error("a matrix in JSON must be a reply of OSRM's table service")
    if reply.get("code", "Ok") != "Ok":
        raise file.error(f"OSRM answered {quoted(reply['code'])}, not with a table")
    for end in ("sources", "destinations"):
        if not contents.geographic or not reply.get(end):
            continue
        try:
            places = [(*place["location"], place.get("distance", 0)) for place in reply[end]]
            lon, lat, metres_to_road = np.array(places, dtype=np.float64).T
        except (TypeError, KeyError, ValueError, OverflowError):
            raise file.error(f"each of {end} must have a location, [lon, lat]") from None
        if len(places) != len(contents.ids):
            raise file.error(f"it has {len(places)} {end} for {len(contents.ids)} nodes")
        ordered = contents.columns["coords"]
        apart = great_circle(lat, lon, ordered[:, 0], ordered[:, 1])
        for node in np.flatnonzero(apart > metres_to_road / 1000 + _OSRM_SLACK_KM):
            raise file.error(
                f"{end}[{node}] is {apart[node]:.1f} km from {quoted(contents.ids[node])}: "
                "request the table in the order of the file's rows, each as lon,lat"
            )
    return reply


def _osrm_matrix(file: TextFile, reply: dict[str, Any], kind: str, ids: list[str]) -> Array:
    if kind not in reply:
        raise file.error(f"it has no {kind}: request annotations=duration,distance")
    try:
        matrix = _square(kind, reply[kind], len(ids))
    except InputError as error:
        raise file.error(str(error)) from None
    for origin, target in np.argwhere(~np.isfinite(matrix) | (matrix < 0)):
        leg = f"from {quoted(ids[origin])} to {quoted(ids[target])}"
        raise file.error(f"there is no route {leg}: {kind} has {reply[kind][origin][target]}")
    return matrix / _OSRM_UNITS[kind]
