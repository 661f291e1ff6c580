"""Dates beside a sheet's clock times. They say which day a time is on, and are then dropped."""

import re
from contextlib import suppress
from datetime import date

from tcvrp_env.files.clock import DAY
from tcvrp_env.files.text import Table, quoted

_DATE = re.compile(
    r"""\b( \d{1,4}([-/.])\d\d?\2\d{1,4}
          | \d\d?[\s-][a-z]{3,9}\.?[\s-]\d{4}
          | [a-z]{3,9}\.?\s\d\d?,?\s\d{4} )(?:T|,?\s+)(?=\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_ZONE = re.compile(r"(?<=\d)\s?(Z|UTC|\+\d\d:?\d\d)$|(?<=:\d\d:\d\d)-\d\d:\d\d$")


def split_dates(cell: str) -> tuple[str, list[str]]:
    """The cell without its dates, and those."""
    return _DATE.sub("", cell), [match[1] for match in _DATE.finditer(cell)]


def split_zone(time: str) -> tuple[str, str]:
    zone = _ZONE.search(time)
    return (time[: zone.start()], zone[0].strip()) if zone else (time, "")


def day_offsets(file: Table, lines: dict[str, int]) -> dict[str, int]:
    """Minutes from the first date's midnight to each one's. `lines` has where each is written.

    A plan covers two dates at most, which settles whether day or month comes first.
    """
    if len(lines) < 2:
        return dict.fromkeys(lines, 0)
    from dateutil import parser

    readings = []
    for is_day_first in (False, True):
        with suppress(ValueError, OverflowError):
            days: dict[str, date] = {
                text: parser.parse(text, dayfirst=is_day_first and not text[:4].isdigit()).date()
                for text in lines
            }
            offsets = {text: (day - min(days.values())).days * DAY for text, day in days.items()}
            if max(offsets.values()) <= DAY:
                readings.append(offsets)
    if not readings or readings[0] != readings[-1]:
        found = ", ".join(map(quoted, [*lines][:3]))
        message = f"the dates ({found}) are not those of one day or night: plan each by itself"
        raise file.error(message, [*lines.values()][:3][-1])
    return readings[0]
