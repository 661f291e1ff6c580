"""Travel times and distances from an array, a labelled CSV or an OSRM table reply."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files import osrm
from tcvrp_env.files.clock import UNITS, to_minutes
from tcvrp_env.files.contents import Contents, square
from tcvrp_env.files.numerals import Numerals
from tcvrp_env.files.text import MAX_TITLE_ROWS, FilePath, Row, Table, TextFile, quoted
from tcvrp_env.problem.geometry import Array, great_circle
from tcvrp_env.problem.instance import MAX_MATRIX_CUSTOMERS

type MatrixSource = ArrayLike | FilePath

_NOT_TEXT = "a matrix must be a CSV labelled with ids, or a reply of OSRM's table service"
_PLAUSIBLE_KM_H = (2, 300)  # in a straight line; seconds or hours read as minutes fall outside


class Matrices:
    """The "durations" and "distances" that the caller gives, and the unit of the first."""

    def __init__(self, durations_unit: str | None, **sources: MatrixSource | None) -> None:
        self.sources = {
            kind: TextFile(source, _NOT_TEXT) if isinstance(source, str | PathLike) else source
            for kind, source in sources.items()
            if source is not None
        }
        self._unit = durations_unit
        self._replies = {
            kind: source
            for kind, source in self.sources.items()
            if isinstance(source, TextFile) and source.is_json
        }
        self._has_plain_durations = "durations" in self.sources.keys() - self._replies.keys()
        if durations_unit is not None:
            check_choice("durations_unit", durations_unit, UNITS)
            if not self._has_plain_durations:
                raise InputError("--durations-unit is for --durations given as a CSV or an array")

    @property
    def in_minutes(self) -> bool:
        return self._unit is not None or (bool(self._replies) and not self._has_plain_durations)

    def read(self, orders: Table, contents: Contents) -> dict[str, Array]:
        """In the order of `contents.ids`. Infinity means that there is no road."""
        if self.sources and (customers := len(contents.ids) - 1) > MAX_MATRIX_CUSTOMERS:
            limit = f"the limit with a matrix is {MAX_MATRIX_CUSTOMERS:,}"
            raise InputError(f"there are {customers:,} customers; {limit}")
        matrices: dict[str, Array] = {}
        for kind, source in self.sources.items():
            if kind in self._replies:
                # A reply has both kinds if both were asked for, and neither should go unused.
                reply = osrm.read_reply(self._replies[kind], contents, needed=kind)
                matrices |= {k: reply[k] for k in reply if k == kind or k not in self.sources}
            elif isinstance(source, TextFile):
                matrices[kind] = _labelled(source, contents.ids)
            else:
                matrices[kind] = square(kind, source, len(contents.ids))
        if self._unit is not None:
            matrices["durations"] = to_minutes(matrices["durations"], self._unit)
        elif self._has_plain_durations and (doubt := _doubt(contents, matrices["durations"])):
            raise orders.error(f"{doubt}: give --durations-unit ({', '.join(UNITS)})")
        return matrices


def _doubt(contents: Contents, durations: Array) -> str | None:
    """Why travel times may not be the minutes that they are taken for."""
    if contents.converted_from:
        return f"the travel times could be minutes, or {contents.converted_from} as the windows are"
    if not contents.geographic:
        return None
    lat, lon = contents.columns["coords"].T
    km, minutes = great_circle(lat[0], lon[0], lat, lon), durations[0]
    if (usable := (km > 1) & (minutes > 0) & np.isfinite(minutes)).any():
        slowest, fastest = _PLAUSIBLE_KM_H
        speeds = 60 * km[usable] / minutes[usable]
        if speeds.max() < slowest or speeds.min() > fastest:
            return f"as minutes, the travel times mean {np.median(speeds):,.1f} km/h"
    return None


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
    for header, first in pairwise(islice(file.rows(), MAX_TITLE_ROWS)):
        if len(set(map(node_of, header.cells)) - {None}) > 1:
            if len(first.cells) == len(header.cells) + 1 and first.cells[-1]:
                header.cells.insert(0, "")  # R writes no corner cell
            filled = [position for position, cell in enumerate(first.cells) if cell]
            corners = [p for p in filled if header.cells[p:][:1] == [""]]
            return header, (corners or filled)[0]
    examples = ", ".join(map(quoted, ids[:3]))
    raise file.error(f"a matrix needs the ids ({examples}) in its top row and its first column")
