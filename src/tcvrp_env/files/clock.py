"""Clock times, to and from minutes after midnight."""

import re

_LAST_HOUR = 47  # 25:00 is one in the morning of the next day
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


def format_clock(minutes: float, *, seconds: bool = False) -> str:
    """08:30, or if `seconds` are wanted and there are any, 08:30:15. The next day is 24:00 on."""
    total = round(abs(minutes) * 60) if seconds else round(abs(minutes)) * 60
    shown = f"{'-' if minutes < 0 else ''}{total // 3600:02}:{total // 60 % 60:02}"
    return f"{shown}:{total % 60:02}" if total % 60 else shown
