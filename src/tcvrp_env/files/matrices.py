"""Travel times and distances from an array, a labelled CSV or an OSRM table reply."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError
from tcvrp_env.files.contents import Contents
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import MOST_TITLE_ROWS, FilePath, Row, TextFile, quoted
from tcvrp_env.problem.geometry import Array, great_circle
from tcvrp_env.problem.instance import MAX_MATRIX_CUSTOMERS

MatrixSource: TypeAlias = ArrayLike | FilePath

_OSRM_UNITS = {"durations": 60.0, "distances": 1000.0}  # seconds a minute, metres a kilometre
_OSRM_SLACK_KM = 0.25  # beyond the distance to the road that the reply itself reports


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
    """Ids run along the top and down the side. Places that are not in `ids` are skipped."""
    node_of = _node_finder(ids)
    header, side = _header(file, node_of, ids)
    column_of: dict[int, int] = {}
    for position, label in enumerate(header.cells):
        node = None if position == side else node_of(label)
        if node is not None and column_of.setdefault(node, position) != position:
            raise file.error(f"there are two columns for {quoted(label)}", header.line)
    if missing := [label for node, label in enumerate(ids) if node not in column_of]:
        raise file.error(f"there is no column for the id {quoted(missing[0])}", header.line)
    width = max(side, *(position for position, label in enumerate(header.cells) if label)) + 1

    def body() -> Iterator[tuple[int, int, list[str]]]:
        """The line, node and legs of each row that is wanted."""
        for line, cells in file.rows():
            if line > header.line and (node := node_of("".join(cells[side:][:1]))) is not None:
                if len(cells) < width or any(cells[width:]):
                    found = f"the row for {quoted(ids[node])} has {len(cells)} cells"
                    raise file.error(f"{found}, but the header has {width}", line)
                cells[column_of[node]] = "0"  # people leave the diagonal empty, or put a dash
                yield line, node, [cells[column_of[target]] for target in range(len(ids))]

    def leg(origin: int, target: int) -> str:
        return f"the leg from {quoted(ids[origin])} to {quoted(ids[target])}"

    numerals = Numerals(file, lambda: (cell for _, _, cells in body() for cell in cells))
    matrix, line_of = np.zeros((len(ids), len(ids))), dict[int, int]()
    for line, node, cells in body():
        if line_of.setdefault(node, line) != line:
            repeated = f"the row for {quoted(ids[node])} is also on line {line_of[node]}"
            raise file.error(repeated, line)
        matrix[node] = numerals.read_row(line, partial(leg, node), cells)
        for target in np.flatnonzero(matrix[node] < 0):
            raise file.error(f"{leg(node, int(target))} is negative, {cells[target]}", line)
    if missing := [label for node, label in enumerate(ids) if node not in line_of]:
        raise file.error(f"there is no row for the id {quoted(missing[0])}")
    return matrix


def _node_finder(ids: list[str]) -> Callable[[str], int | None]:
    """Case is ignored, unless it is all that tells two ids apart."""
    spell = str.casefold if len(set(map(str.casefold, ids))) == len(ids) else str
    nodes = {spell(label): node for node, label in enumerate(ids)}
    return lambda label: nodes.get(spell(label))


def _header(
    file: TextFile, node_of: Callable[[str], int | None], ids: list[str]
) -> tuple[Row, int]:
    """The row of ids, in line with the rows below it, and the position of the column of ids."""
    for header, first in pairwise(islice(file.rows(), MOST_TITLE_ROWS)):
        if len(set(map(node_of, header.cells)) - {None}) > 1:
            if len(first.cells) == len(header.cells) + 1 and first.cells[-1]:
                header.cells.insert(0, "")  # R writes no corner cell
            filled = [position for position, cell in enumerate(first.cells) if cell]
            corners = [p for p in filled if header.cells[p:][:1] == [""]]
            return header, (corners or filled)[0]
    examples = ", ".join(map(quoted, ids[:3]))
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
