"""The VRPLIB format: `KEY : value` lines, then sections whose rows begin with a node's id."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from tcvrp_env.files.contents import Contents
from tcvrp_env.files.numerals import is_infinity, plain_number
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import MAX_CUSTOMERS, MAX_MATRIX_CUSTOMERS, MAX_VEHICLES

SIGNATURE = re.compile(
    r"^[^\S\n]*(DIMENSION[^\S\n]*:|[A-Z_]+_SECTION\b)", re.MULTILINE | re.IGNORECASE
)
_HEADING = re.compile(r"([A-Z_]+_SECTION)\s*:?|([A-Z]\w*)\s*:\s*(.*)", re.IGNORECASE)
_KNOWN = {
    "NAME",
    "COMMENT",
    "TYPE",
    "DIMENSION",
    "CAPACITY",
    "VEHICLES",
    "SERVICE_TIME",
    "EDGE_WEIGHT_TYPE",
    "EDGE_WEIGHT_FORMAT",
    "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
    "NODE_COORD_SECTION",
    "DISPLAY_DATA_SECTION",
    "DEMAND_SECTION",
    "TIME_WINDOW_SECTION",
    "SERVICE_TIME_SECTION",
    "EDGE_WEIGHT_SECTION",
    "DEPOT_SECTION",
}
_PROBLEM_TYPES = ("CVRP", "VRPTW", "CVRPTW", "ACVRP", "ACVRPTW", "VRP")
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


def read_vrplib(file: TextFile) -> Contents:
    document = _Document(file)
    depot = document.depot()
    document.refuse_unknown_entries()
    if document.choice("TYPE", _PROBLEM_TYPES).endswith("TW"):
        document.required("TIME_WINDOW_SECTION")
    entries = document.entries
    contents = Contents(
        name=entries["NAME"].value if "NAME" in entries else file.path.stem,
        ids=[str(node) for node in range(1, document.nodes + 1)],
        depot=depot,
        capacity=document.number("CAPACITY") if "CAPACITY" in entries else None,
        vehicles=document.count("VEHICLES", 1, MAX_VEHICLES) if "VEHICLES" in entries else None,
    )

    def take(section: str, *names: str, width: int = 1) -> None:
        table, lines = document.table(section, width * len(names))
        for index, name in enumerate(names):
            contents.columns[name] = table[:, index] if width == 1 else table
            contents.lines[name] = lines

    weight_type = document.choice("EDGE_WEIGHT_TYPE", ("EUC_2D", "EXACT_2D", "EXPLICIT"))
    if weight_type == "EXPLICIT" or "EDGE_WEIGHT_SECTION" in entries:
        contents.distances = document.weights()
    if "NODE_COORD_SECTION" in entries or contents.distances is None:
        take("NODE_COORD_SECTION", "coords", width=2)
    elif "DISPLAY_DATA_SECTION" in entries:
        take("DISPLAY_DATA_SECTION", "coords", width=2)
    take("DEMAND_SECTION", "demand")
    if "TIME_WINDOW_SECTION" in entries:
        take("TIME_WINDOW_SECTION", "early", "late")
    if "SERVICE_TIME_SECTION" in entries:
        take("SERVICE_TIME_SECTION", "service")
    elif "SERVICE_TIME" in entries:
        is_customer = np.arange(document.nodes) != depot
        contents.columns["service"] = document.number("SERVICE_TIME") * is_customer
        contents.lines["service"] = [entries["SERVICE_TIME"].line] * document.nodes
    return contents


class _Document:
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
        self.nodes = self.count("DIMENSION", 2, most + 1)

    def refuse_unknown_entries(self) -> None:
        if unknown := [key for key in self.entries if key not in _KNOWN]:
            message = f"{', '.join(unknown)}: not modelled here, so a plan would not respect it"
            raise self.file.error(message, self.entries[unknown[0]].line)

    def required(self, key: str) -> _Entry:
        if key not in self.entries:
            raise self.file.error(f"{key} is missing")
        return self.entries[key]

    def number(self, key: str) -> float:
        entry = self.required(key)
        return plain_number(self.file, entry.line, key, entry.value)

    def count(self, key: str, least: int, most: int) -> int:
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

    def depot(self) -> int:
        rows = self.entries["DEPOT_SECTION"].rows if "DEPOT_SECTION" in self.entries else []
        depots = [(line, word) for line, text in rows for word in text.split() if word != "-1"]
        if len(depots) > 1:
            line, word = depots[1]
            message = f"DEPOT_SECTION has a second depot, {quoted(word)}; only one is supported"
            raise self.file.error(message, line)
        return self._node(*depots[0]) if depots else 0

    def table(self, key: str, width: int) -> tuple[Array, list[int]]:
        """A section's values, (nodes, width) in the order of the ids, and the line of each."""
        section = self.required(key)
        if len(section.rows) != self.nodes:
            stated = f"DIMENSION on line {self.entries['DIMENSION'].line} is {self.nodes}"
            raise self.file.error(f"{key} has {len(section.rows)} rows, but {stated}", section.line)
        values, lines = np.empty((self.nodes, width)), [0] * self.nodes
        for line, text in section.rows:
            label, *words = text.split()
            if len(words) != width:
                expected = f"a row of {key} has an id and {width} more"
                raise self.file.error(f"{expected}, not {quoted(text)}", line)
            if lines[node := self._node(line, label)]:
                raise self.file.error(f"node {label} is also on line {lines[node]}", line)
            values[node] = [plain_number(self.file, line, f"a value of {key}", w) for w in words]
            lines[node] = line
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

    def _node(self, line: int, label: str) -> int:
        number = plain_number(self.file, line, "a node's id", label)
        if not number.is_integer() or not 1 <= number <= self.nodes:
            raise self.file.error(f"node {label} is not in 1..{self.nodes}, the DIMENSION", line)
        return int(number) - 1
