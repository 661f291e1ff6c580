"""Which column of a table of orders is which."""

import re
from collections.abc import Iterator
from itertools import islice

from tcvrp_env.files.text import MOST_TITLE_ROWS, Row, TextFile, quoted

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
_MEANINGS = {
    spelling: (field, rank)
    for field, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
_NOT_MODELLED = re.compile(
    r"(prize|profit|priority|pickup|backhaul|skill|shift|maxduration|maxdistance|release)"
    r"(s|time|limit|length|id|demand|quantity)?|(early|late|demand|twstart|twend|window)2"
)
_UNIT = re.compile(r"[(\[](.*?)[)\]]|[\s_](kg|deg|min|mins|minutes|s|secs?|seconds|h|hrs|hours)$")
_NOT_MINUTES = re.compile(r"s|secs?|seconds?|h|hrs?|hours?")


def _split(heading: str) -> tuple[str, str]:
    """A heading's bare spelling, and its unit."""
    text = heading.casefold()
    unit = _UNIT.search(text)
    return re.sub(r"[\W_]", "", _UNIT.sub("", text)), (unit[1] or unit[2] or "") if unit else ""


def field_of(heading: str) -> str | None:
    meaning = _MEANINGS.get(_split(heading)[0])
    return meaning[0] if meaning else None


def is_in_other_unit_than_minutes(heading: str) -> bool:
    return bool(_NOT_MINUTES.fullmatch(_split(heading)[1]))


def find_header(file: TextFile, rows: Iterator[Row]) -> tuple[Row, dict[str, int]]:
    """Consume `rows` up to the header, and return it with the position of each field."""
    nearest, most_known = None, 0
    for row in islice(rows, MOST_TITLE_ROWS):
        fields = set(map(field_of, row.cells)) - {None}
        if "demand" in fields and len(fields) > 1:
            return row, _positions(file, row)
        if len(fields) > most_known:
            nearest, most_known = row, len(fields)
    needed = "a header row needs a demand column, and x, y or lat, lon or an id"
    if nearest is None or most_known < 2:
        raise file.error(f"it is not Solomon's or VRPLIB's format, and as CSV {needed}")
    raise file.error(f"{needed}, but this has {quoted(', '.join(nearest.cells))}", nearest.line)


def _positions(file: TextFile, header: Row) -> dict[str, int]:
    candidates: dict[str, list[tuple[int, int]]] = {}
    for position, heading in enumerate(header.cells):
        spelling = _split(heading)[0]
        if _NOT_MODELLED.fullmatch(spelling):
            message = f"the column {quoted(heading)} is not modelled; remove it to plan without it"
            raise file.error(message, header.line)
        if spelling in _MEANINGS:
            field, rank = _MEANINGS[spelling]
            candidates.setdefault(field, []).append((rank, position))

    positions = {}
    for field, found in candidates.items():
        (rank, positions[field]), *rivals = sorted(found)
        # Any label will do as an id; of two quantities, only the field's own name settles it.
        if rivals and (rivals[0][0] == rank or (rank > 0 and field != "id")):
            both = " and ".join(quoted(header.cells[position]) for _, position in found[:2])
            message = f"{both} could both be {field}: name just one of them {field!r}"
            raise file.error(message, header.line)
    for first, second in (("x", "y"), ("y", "x"), ("lat", "lon"), ("lon", "lat")):
        if first in positions and second not in positions:
            raise file.error(f"there is a column for {first} but none for {second}", header.line)
    for first, second in (("x", "lat"), ("window", "early"), ("window", "late")):
        if first in positions and second in positions:
            raise file.error(f"there are columns for {first} and {second}: keep one", header.line)
    return positions
