"""The VRPLIB format's syntax: `KEY : value` lines, then sections of numbered rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.files.numerals import is_infinity, plain_number
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS, MAX_MATRIX_CUSTOMERS, MAX_VEHICLES

SIGNATURE = re.compile(
    r"^[^\S\n]*(DIMENSION[^\S\n]*:|[A-Z_]+_SECTION\b)", re.MULTILINE | re.IGNORECASE
)
_HEADING = re.compile(r"([A-Z_]+_SECTION)\s*:?|([A-Z]\w*)\s*:\s*(.*)", re.IGNORECASE)
_COUNTED = {"DIMENSION": "node", "VEHICLES": "vehicle"}
_TRIANGLES = {  # whether it is the lower one, and how far it keeps from the diagonal
    "LOWER_ROW": (True, 1),
    "LOWER_DIAG_ROW": (True, 0),
    "UPPER_ROW": (False, 1),
    "UPPER_DIAG_ROW": (False, 0),
}


@dataclass
class _Entry:
    """A key with its value, or a section with its numbered lines."""

    line: int
    value: str
    rows: list[tuple[int, str]] = field(default_factory=list)


class Document:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.entries: dict[str, _Entry] = {}
        section: _Entry | None = None
        ended = False
        for line, text in file.lines():
            if ended:
                raise file.error(f"{quoted(text)} comes after EOF", line)
            if text.upper() == "EOF":
                ended = True
            elif heading := _HEADING.fullmatch(text):
                key = (heading[1] or heading[2]).upper()
                if key in self.entries and key != "COMMENT":
                    raise file.error(f"{key} is also on line {self.entries[key].line}", line)
                self.entries[key] = _Entry(line, heading[3] or "")
                section = self.entries[key] if heading[1] else None
            elif section is not None:
                section.rows.append((line, text))
            else:
                raise file.error(f"expected KEY : value or a section, not {quoted(text)}", line)
        most = MAX_MATRIX_CUSTOMERS if "EDGE_WEIGHT_SECTION" in self.entries else MAX_CUSTOMERS
        self.nodes = self._count("DIMENSION", 2, most + 1)
        self.sizes = {"DIMENSION": self.nodes}
        if "VEHICLES" in self:
            self.sizes["VEHICLES"] = self._count("VEHICLES", 1, MAX_VEHICLES)

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def error(self, key: str, message: str) -> InputError:
        return self.file.error(message, self.entries[key].line)

    def refuse_both(self, first: str, second: str) -> None:
        if first in self and second in self:
            raise self.error(second, f"{second} says again what {first} does: keep one")

    def required(self, key: str) -> _Entry:
        if key not in self.entries:
            raise self.file.error(f"{key} is missing")
        return self.entries[key]

    def number(self, key: str) -> float:
        entry = self.required(key)
        return plain_number(self.file, entry.line, key, entry.value)

    def _count(self, key: str, least: int, most: int) -> int:
        value, entry = self.number(key), self.entries[key]
        if not value.is_integer() or not least <= value <= most:
            limit = f"the limit is a whole number from {least} to {most:,}"
            raise self.file.error(f"{key} is {entry.value}; {limit}", entry.line)
        return int(value)

    def choice(self, key: str, supported: Collection[str]) -> str:
        """The key's value, or "" if the file has none."""
        if (entry := self.entries.get(key)) is None:
            return ""
        if entry.value.upper() not in supported:
            message = f"{key} {quoted(entry.value)} is not supported, only {', '.join(supported)}"
            raise self.file.error(message, entry.line)
        return entry.value.upper()

    def depots(self) -> list[int]:
        rows = self.entries["DEPOT_SECTION"].rows if "DEPOT_SECTION" in self else []
        words = [(line, word) for line, text in rows for word in text.split() if word != "-1"]
        return list(dict.fromkeys(self._index(*word, "DIMENSION") for word in words)) or [0]

    def table(self, key: str, width: int, size: str = "DIMENSION") -> tuple[Array, list[int]]:
        """A section's values, (rows, width) in the order of the ids, and the line of each.

        `size` is the key that counts its rows: DIMENSION for nodes, VEHICLES for vehicles.
        """
        section, count = self.required(key), self.sizes[size]
        if len(section.rows) != count:
            stated = f"{size} on line {self.entries[size].line} is {count}"
            raise self.error(key, f"{key} has {len(section.rows)} rows, but {stated}")
        values, lines = np.empty((count, width)), [0] * count
        for line, text in section.rows:
            label, *words = text.split()
            if len(words) != width:
                expected = f"a row of {key} has an id and {width} more"
                raise self.file.error(f"{expected}, not {quoted(text)}", line)
            if lines[row := self._index(line, label, size)]:
                raise self.file.error(
                    f"{_COUNTED[size]} {label} is also on line {lines[row]}", line
                )
            values[row] = [plain_number(self.file, line, f"a value of {key}", w) for w in words]
            lines[row] = line
        return values, lines

    def weights(self) -> Array:
        """The explicit matrix. Its numbers may be broken into lines in any way."""
        section, nodes = self.required("EDGE_WEIGHT_SECTION"), self.nodes
        self.required("EDGE_WEIGHT_FORMAT")
        layout = self.choice("EDGE_WEIGHT_FORMAT", ("FULL_MATRIX", *_TRIANGLES))
        listed = np.ones((nodes, nodes), bool)
        if layout in _TRIANGLES:
            lower, gap = _TRIANGLES[layout]
            listed = np.tril(listed, -gap) if lower else np.triu(listed, gap)

        def weight(line: int, word: str) -> float:
            return np.inf if is_infinity(word) else plain_number(self.file, line, "a weight", word)

        rows = [np.array([weight(line, w) for w in text.split()]) for line, text in section.rows]
        if (found := sum(map(len, rows))) != listed.sum():
            needed = f"{layout} needs {listed.sum()} for DIMENSION {nodes}"
            raise self.file.error(f"there are {found} weights, but {needed}", section.line)
        matrix = np.zeros((nodes, nodes))
        matrix[listed] = np.concatenate(rows)
        return np.where(listed, matrix, matrix.T)

    def _index(self, line: int, label: str, size: str) -> int:
        number, count = plain_number(self.file, line, "an id", label), self.sizes[size]
        if not number.is_integer() or not 1 <= number <= count:
            raise self.file.error(
                f"{_COUNTED[size]} {label} is not in 1..{count}, the {size}", line
            )
        return int(number) - 1
