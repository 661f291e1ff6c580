"""Which column of a sheet is which."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice

from tcvrp_env.errors import InputError
from tcvrp_env.files.fields import IGNORE, ORDERS, Vocabulary
from tcvrp_env.files.text import MAX_TITLE_ROWS, Row, Table, TextFile, quoted

_MAX_LISTED, _LONGEST_HEADER = 20, 2000
_UNIT = re.compile(
    r"[(\[](.*?)[)\]]|[\s_](kg|deg|min|mins|minutes|s|secs?|seconds|h|hrs|hours|hhmm)$"
)
_TIME_UNITS = {
    "seconds": "s|secs?|seconds?",
    "minutes": "mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "hhmm": "hh[:.]?mm",
}


class Header:
    """The row of headings. `chosen` gives some of them a field, or `IGNORE`."""

    def __init__(
        self, file: Table, rows: Iterator[Row], vocabulary: Vocabulary, chosen: Mapping[str, str]
    ) -> None:
        """Consumes `rows` up to the header."""
        self._file, self.vocabulary, self._chosen = file, vocabulary, _own(chosen, vocabulary)
        self.line, self.headings = self._find(rows, chosen)
        self.positions = self._positions()
        self._check_fields()

    def error(self, message: str) -> InputError:
        return self._file.error(message, self.line)

    def takes(self, heading: str) -> bool:
        """Whether a heading that was given a field is one of these."""
        return _key(heading) in self._chosen and _key(heading) in map(_key, self.headings)

    def field_of(self, heading: str) -> str | None:
        return _field_of(heading, self.vocabulary, self._chosen)

    def unit(self, field: str) -> str:
        """The one that the field's heading states, as in "Weight (kg)"."""
        return _split(self.headings[self.positions[field]])[1] if field in self.positions else ""

    def time_unit(self, field: str) -> str | None:
        stated = self.unit(field)
        return next((u for u, names in _TIME_UNITS.items() if re.fullmatch(names, stated)), None)

    def unused(self) -> list[int]:
        """The positions that are neither read nor ignored on request."""
        return [
            position
            for position, heading in enumerate(self.headings)
            if position not in self.positions.values() and self.field_of(heading) != IGNORE
        ]

    def listed(self) -> str:
        return ", ".join(map(quoted, [*filter(None, self.headings)][:_MAX_LISTED]))

    def naming(self, *fields: str) -> str:
        """For a message: the flags that would give these fields, shown on unused columns."""
        free = [self.headings[at] for at in self.unused() if self.headings[at]] or ["HEADING"]
        flags = " ".join(map(column_flag, free[-len(fields) :] * len(fields), fields))
        return f"the columns are {self.listed()}; name the right ones, as in {flags}"

    def _find(self, rows: Iterator[Row], chosen: Mapping[str, str]) -> Row:
        first_rows = []
        for row in islice(rows, MAX_TITLE_ROWS):
            if is_header(row.cells, self.vocabulary, chosen):
                return row
            first_rows.append(row)
        if not first_rows:
            raise self._file.error("it is empty")
        self.line, self.headings = max(first_rows, key=lambda row: sum(map(bool, row.cells)))
        self.positions = {self.field_of(text) or "": at for at, text in enumerate(self.headings)}
        self.positions.pop("", None)
        nearest = max(self.vocabulary.telling, key=lambda each: len(each & self.positions.keys()))
        lacking = sorted(nearest - self.positions.keys()) or sorted(nearest)
        raise self.error(f"no column is known for {' or '.join(lacking)}: {self.naming(*lacking)}")

    def _positions(self) -> dict[str, int]:
        candidates: dict[str, list[tuple[int, int]]] = {}
        for position, heading in enumerate(self.headings):
            spelling = _split(heading)[0]
            if field := self._chosen.get(_key(heading)):
                candidates.setdefault(field, []).append((-1, position))
            elif wish := self.vocabulary.asks_for(spelling):
                remedy = f"to plan without it, give {column_flag(heading, IGNORE)}"
                raise self.error(f"the column {quoted(heading)} is not modelled ({wish}); {remedy}")
            elif spelling in self.vocabulary.meanings:
                field, rank = self.vocabulary.meanings[spelling]
                candidates.setdefault(field, []).append((rank, position))
        candidates.pop(IGNORE, None)

        positions = {}
        for field, found in candidates.items():
            (rank, positions[field]), *rivals = sorted(found)
            # Any label will do as an id; of two quantities, only the field's own name settles it.
            if rivals and (rivals[0][0] == rank or (rank > 0 and field not in ("id", "name"))):
                first, second = (
                    self.headings[at] for at in sorted((positions[field], rivals[0][1]))
                )
                remedy = f"choose one, as in {column_flag(first, field)}"
                if _key(first) == _key(second) or rank < 0:
                    remedy = "keep one"
                both = f"{quoted(first)} and {quoted(second)}"
                raise self.error(f"{both} could both be {field}: {remedy}")
        return positions

    def _check_fields(self) -> None:
        for first, second in (("x", "y"), ("y", "x"), ("lat", "lon"), ("lon", "lat")):
            if first in self.positions and second not in self.positions:
                remedy = self.naming(second)
                raise self.error(f"there is a column for {first} but none for {second}: {remedy}")
        for first, second in (("x", "lat"), ("window", "early"), ("window", "late")):
            if first in self.positions and second in self.positions:
                remedy = "leave one out with --column HEADING=ignore"
                raise self.error(f"there are columns for {first} and {second}: {remedy}")


def column_flag(heading: str, field: str) -> str:
    """The flag that gives a column its field, for a message."""
    return f"--column {quoted(f'{heading}={field}')}"


def is_header(
    cells: list[str], vocabulary: Vocabulary, chosen: Mapping[str, str], *, surely: bool = False
) -> bool:
    own = _own(chosen, vocabulary)
    fields = {_field_of(cell, vocabulary, own) for cell in cells} - {None, IGNORE}
    is_telling = any(fields >= each for each in vocabulary.telling)
    return is_telling or (not surely and len(fields) > (1 if "demand" in fields else 2))


def has_header(file: TextFile, chosen: Mapping[str, str]) -> bool:
    """Whether a file of unknown format begins as a sheet does."""
    own = _own(chosen, ORDERS)
    return any(
        sum(bool(_field_of(cell, ORDERS, own)) for cell in cells) > 1
        for _, line in islice(file.lines(), MAX_TITLE_ROWS)
        if (cells := re.split(r"[,;\t|]", line[:_LONGEST_HEADER].replace('"', "")))
    )


def _key(heading: str) -> str:
    return unicodedata.normalize("NFC", " ".join(str(heading).split())).casefold()


def _split(heading: str) -> tuple[str, str]:
    """A heading's bare spelling, and its unit."""
    text = heading.casefold()
    unit = _UNIT.search(text)
    return re.sub(r"[\W_]", "", _UNIT.sub("", text)), (unit[1] or unit[2] or "") if unit else ""


def _own(chosen: Mapping[str, str], vocabulary: Vocabulary) -> dict[str, str]:
    fields = (*vocabulary.spellings, IGNORE)
    return {_key(heading): field for heading, field in chosen.items() if field in fields}


def _field_of(heading: str, vocabulary: Vocabulary, chosen: Mapping[str, str]) -> str | None:
    return chosen.get(_key(heading)) or vocabulary.meanings.get(_split(heading)[0], (None,))[0]
