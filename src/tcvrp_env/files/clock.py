"""Clock times, to and from minutes after midnight."""

import re

from tcvrp_env.problem.geometry import Array

DAY = 24 * 60  # minutes
_LAST_HOUR = 47  # 25:00 is one in the morning of the next day
CLOCK_MINUTES = 60 * (_LAST_HOUR + 1)
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}  # in seconds
_RANGE = re.compile(r"\s*(?:[-–—]|\bto\b)\s*")
_BARE_HOUR = re.compile(r"([1-9]|1[0-2])([:.][0-5]\d)?")
_CLOCK = re.compile(
    r"""(?P<hour>\d{1,2})
        (?: \s?(?P<mark>[:.h])\s? (?P<minute>[0-5]\d) (?: :(?P<second>[0-5]\d(?:\.\d+)?) )? )?
        \s* (?: (?P<half>[ap])\.?\s?(?:m\.?)? | (?P<word>h|hrs?|uhr) )?""",
    re.VERBOSE | re.IGNORECASE,
)


def parse_clock(text: str) -> float | None:
    """Minutes after midnight for 8:30, 08:30:00, 8h30, 8.30 am or 8pm; None for anything else."""
    match = _CLOCK.fullmatch("12:00" if text.lower() == "noon" else text)
    if not match or not (match["half"] or match["word"] or match["mark"] not in (None, ".")):
        return None
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    if hour > _LAST_HOUR:
        return None
    return 60 * hour + int(match["minute"] or 0) + float(match["second"] or 0) / 60


def to_minutes[Amount: (float, Array)](amount: Amount, unit: str) -> Amount:
    return amount if unit == "minutes" else amount * UNITS[unit] / 60


def split_window(text: str) -> list[str]:
    """The ends of 8:00-12:00 or of 8 to 12. In 1-3 pm, the pm holds for both."""
    ends = _RANGE.split(text)
    last = _CLOCK.fullmatch(ends[-1])
    if len(ends) == 2 and last and last["half"] and _BARE_HOUR.fullmatch(ends[0]):
        start, end = parse_clock(f"{ends[0]} pm") or 0, parse_clock(ends[1]) or 0
        ends[0] += " pm" if start < end else " am"
    return ends


def format_clock(minutes: float, *, seconds: bool = False) -> str:
    """08:30, or if `seconds` are wanted and there are any, 08:30:15. The next day is 24:00 on."""
    total = round(abs(minutes) * 60) if seconds else round(abs(minutes)) * 60
    shown = f"{'-' if minutes < 0 else ''}{total // 3600:02}:{total // 60 % 60:02}"
    return f"{shown}:{total % 60:02}" if total % 60 else shown
