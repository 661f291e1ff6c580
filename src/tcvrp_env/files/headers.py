"""Which column of a table of orders is which."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice

from tcvrp_env.errors import InputError
from tcvrp_env.files.text import MOST_TITLE_ROWS, Row, TextFile, quoted

_MOST_LISTED, _LONGEST_HEADER = 20, 2000
_SPELLINGS = {  # without case, spaces, punctuation or a unit in brackets; the preferred one first
    "id": """id orderid customerid stopid nodeid locationid custno customerno orderno
        customernumber ordernumber name customername customer order stop node label no number""",
    "x": "x xcoord xcoordinate coordx easting",
    "y": "y ycoord ycoordinate coordy northing",
    "lat": "lat latitude",
    "lon": "lon longitude lng long",
    "demand": "demand quantity qty load weight amount units size volume",
    "early": """early earliest earliesttime earliestarrival ready readytime open opens opening
        opentime start starttime from timefrom twstart twearly twopen twfrom windowstart
        timewindowstart windowopen windowfrom notbefore""",
    "late": """late latest latesttime latestarrival due duedate duetime deadline close closes
        closing closetime end endtime to until timeto twend twlate twclose twto windowend
        timewindowend windowclose windowto notafter""",
    "window": "window timewindow deliverywindow timeslot slot",
    "service": "service servicetime serviceduration duration stoptime dwell dwelltime unloadtime",
    "type": "type kind role nodetype stoptype",
    "depot": "depot isdepot",
}
FIELDS, IGNORE = tuple(_SPELLINGS), "ignore"
_MEANINGS = {
    spelling: (field, rank)
    for field, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
_NOT_MODELLED = re.compile(
    r"(prize|profit|priority|pickup|backhaul|skill|shift|maxduration|maxdistance|release)"
    r"(s|time|limit|length|id|demand|quantity)?|(early|late|demand|twstart|twend|window)2"
)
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

    def __init__(self, file: TextFile, rows: Iterator[Row], chosen: Mapping[str, str]) -> None:
        """Consumes `rows` up to the header."""
        self._file = file
        self._chosen = {_key(heading): field for heading, field in chosen.items()}
        self.line, self.headings = self._find(rows)
        for heading in chosen:
            if _key(heading) not in map(_key, self.headings):
                raise self.error(f"there is no column {quoted(heading)} among {self._listed()}")
        self.positions = self._positions()
        self._check_fields()

    def error(self, message: str) -> InputError:
        return self._file.error(message, self.line)

    def field_of(self, heading: str) -> str | None:
        return self._chosen.get(_key(heading)) or _spelled_field(heading)

    def time_unit(self, field: str) -> str | None:
        """The unit that the field's heading states, as in "Service (s)"."""
        stated = _split(self.headings[self.positions[field]])[1] if field in self.positions else ""
        return next((u for u, names in _TIME_UNITS.items() if re.fullmatch(names, stated)), None)

    def unused(self) -> list[int]:
        """The positions that are neither read nor ignored on request."""
        return [
            position
            for position, heading in enumerate(self.headings)
            if position not in self.positions.values() and self.field_of(heading) != IGNORE
        ]

    def _listed(self) -> str:
        return ", ".join(map(quoted, self.headings[:_MOST_LISTED]))

    def _find(self, rows: Iterator[Row]) -> Row:
        nearest, most_known = None, 1
        for row in islice(rows, MOST_TITLE_ROWS):
            fields = set(map(self.field_of, row.cells)) - {None}
            if "demand" in fields and len(fields) > 1:
                return row
            if len(fields) > most_known:
                nearest, most_known = row, len(fields)
        needed = "a header row needs a demand column, and x, y or lat, lon or an id"
        remedy = "name a column's field with --column HEADING=FIELD"
        if nearest is None:
            raise self._file.error(f"{needed}: {remedy}")
        self.line, self.headings = nearest
        raise self.error(f"{needed}, but this has {self._listed()}: {remedy}")

    def _positions(self) -> dict[str, int]:
        candidates: dict[str, list[tuple[int, int]]] = {}
        for position, heading in enumerate(self.headings):
            spelling = _split(heading)[0]
            if field := self._chosen.get(_key(heading)):
                candidates.setdefault(field, []).append((-1, position))
            elif _NOT_MODELLED.fullmatch(spelling):
                remedy = f"to plan without it, give {column_flag(heading, IGNORE)}"
                raise self.error(f"the column {quoted(heading)} is not modelled; {remedy}")
            elif spelling in _MEANINGS:
                field, rank = _MEANINGS[spelling]
                candidates.setdefault(field, []).append((rank, position))
        candidates.pop(IGNORE, None)

        positions = {}
        for field, found in candidates.items():
            (rank, positions[field]), *rivals = sorted(found)
            # Any label will do as an id; of two quantities, only the field's own name settles it.
            if rivals and (rivals[0][0] == rank or (rank > 0 and field != "id")):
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
                remedy = f"name it with --column HEADING={second}"
                raise self.error(f"there is a column for {first} but none for {second}: {remedy}")
        for first, second in (("x", "lat"), ("window", "early"), ("window", "late")):
            if first in self.positions and second in self.positions:
                remedy = "leave one out with --column HEADING=ignore"
                raise self.error(f"there are columns for {first} and {second}: {remedy}")


def column_flag(heading: str, field: str) -> str:
    """The flag that gives a column its field, for a message."""
    return f"--column {quoted(f'{heading}={field}')}"


def has_header(file: TextFile, chosen: Mapping[str, str]) -> bool:
    """Whether a file of unknown format begins as a sheet does."""
    known = set(map(_key, chosen))
    return any(
        sum(_key(cell) in known or bool(_spelled_field(cell)) for cell in cells) > 1
        for _, line in islice(file.lines(), MOST_TITLE_ROWS)
        if (cells := re.split(r"[,;\t|]", line[:_LONGEST_HEADER].replace('"', "")))
    )


def _key(heading: str) -> str:
    return unicodedata.normalize("NFC", " ".join(str(heading).split())).casefold()


def _split(heading: str) -> tuple[str, str]:
    """A heading's bare spelling, and its unit."""
    text = heading.casefold()
    unit = _UNIT.search(text)
    return re.sub(r"[\W_]", "", _UNIT.sub("", text)), (unit[1] or unit[2] or "") if unit else ""


def _spelled_field(heading: str) -> str | None:
    meaning = _MEANINGS.get(_split(heading)[0])
    return meaning[0] if meaning else None
