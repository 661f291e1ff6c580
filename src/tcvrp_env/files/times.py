"""A sheet's windows and service times, in minutes wherever the unit matters."""

import re

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.clock import CLOCK_MINUTES, DAY, UNITS, parse_clock, split_window, to_minutes
from tcvrp_env.files.dates import day_offsets, split_dates, split_zone
from tcvrp_env.files.numerals import is_infinity
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted
from tcvrp_env.problem.geometry import Array

_TIME_UNITS = (*UNITS, "hhmm")
_PLAIN = re.compile(r"(?!0$)[^:]+")  # 0 is the same in any unit
_ENDS = ("early", "late")
_MOMENTS = (*_ENDS, "release")
_LONGEST_CLOCK = len("12:00:00")
_MINUTES = re.compile(r"\s*min(s|utes?)?\.?$", re.IGNORECASE)
_SERVICE_AS_CLOCK = re.compile(r"0?0:\d\d|\d\d?:\d\d:\d\d")  # 5:00 could be hours or minutes
_FOUR_DIGIT_CLOCK = re.compile(r"0[1-9][0-5]\d")
_DOTTED_CLOCK = re.compile(r"\d\d?[.,][0-5]\d")
_HHMM = re.compile(r"(\d{0,2})[.,]?(\d\d)")
_LONGEST_SERVICE_HOURS = 3  # a longer service, beside windows in hours, must be minutes


class Times:
    """The columns `early`, `late`, `release` and `service`.

    Plain numbers on a plane may be in any one unit, and stay as they are. Times are `in_minutes`
    once anything fixes a unit: the caller (for km/h or an OSRM reply), a clock time or a flag.
    """

    def __init__(self, sheet: Sheet, depot: int, *, in_minutes: bool) -> None:
        self._sheet, self._file, options = sheet, sheet.file, sheet.options
        self._dates: dict[str, list[str]] = {}  # of each column's cells; empty where there is none
        if "window" in sheet.cells:
            self._split_windows()
        self._offsets = self._take_dates()
        given = [(n, cell) for end in _MOMENTS for n, cell in sheet.column(end) if _is_limit(cell)]
        self._has_clocks = any(parse_clock(cell) is not None for _, cell in given)
        plain = [] if self._has_clocks else [e for e in given if _PLAIN.fullmatch(e[1])]
        stated = set(map(sheet.header.time_unit, (*_MOMENTS, "window", "service"))) - {None}
        self.in_minutes = bool(
            in_minutes or self._has_clocks or len(stated) > 1 or "hhmm" in stated
            or options.day or options.time_unit or options.service_unit
        )  # fmt: skip
        units = {end: self._window_unit(end, plain) for end in _MOMENTS}
        self.units = set(units.values()) if plain else set()  # of the windows, as written
        early, late, release = (self._times(end, units[end]) for end in _MOMENTS)
        if options.day is not None:
            start, end = _day(options.day)
            # A sheet whose one date is that of the small hours begins on the night's second day.
            if self._offsets and all(t + DAY <= end for t in (*early, *late) if t < np.inf):
                early, late, release = early + DAY, late + DAY, release + DAY
            early[depot], late[depot] = start, end
        self.clock_times = self._has_clocks or options.day is not None
        if self.units - {"minutes", None}:  # times of day, unless they count from an epoch
            self.clock_times |= all(t < CLOCK_MINUTES for t in (*early, *late) if t < np.inf)
        if self.clock_times and np.isinf(early[depot]):
            remedy = "give the depot a window, or give --day 06:00-20:00"
            raise self._file.error(f"the day has no start: {remedy}", sheet.lines[depot])
        opening = early[depot] if np.isfinite(early[depot]) else 0.0
        early[np.isinf(early)] = min(opening, 0.0)
        self.columns = {"early": early, "late": late, "service": self._service()}
        if "release" in sheet.cells:
            self.columns["release"] = release

    def _split_windows(self) -> None:
        sheet = self._sheet
        ends = []
        for times, dates in map(split_dates, sheet.cells["window"]):
            pair = split_window(times or "-")
            if dates and len(pair) == 2:
                pair = [f"{dates[0]} {pair[0]}", pair[1] and f"{dates[-1]} {pair[1]}"]
            ends.append(pair)
        for (line, cell), pair in zip(sheet.column("window"), ends, strict=True):
            if len(pair) != 2:
                raise self._file.error(f"the window {quoted(cell)} is not like 8:00-12:00", line)
        sheet.cells["early"], sheet.cells["late"] = map(list, zip(*ends, strict=True))

    def _take_dates(self) -> dict[str, int]:
        """Leave just the clock times in the cells. Returns the minutes that each date adds."""
        sheet, lines, zones, undated = self._sheet, dict[str, int](), {}, []
        for name in (name for name in _MOMENTS if name in sheet.cells):
            self._dates[name] = [""] * len(sheet.lines)
            for row, (line, cell) in enumerate(sheet.column(name)):
                time, dates = split_dates(cell) if len(cell) > _LONGEST_CLOCK else (cell, [])
                if dates:
                    sheet.cells[name][row], zone = split_zone(time)
                    self._dates[name][row], zones[zone] = dates[0], line
                    lines.setdefault(dates[0], line)
                elif _is_limit(cell):
                    undated.append((line, cell))
        if len(zones) > 1:
            raise self._file.error("the times are in several zones: use one", max(zones.values()))
        offsets = day_offsets(self._file, lines)
        if undated and any(offsets.values()):
            line, cell = undated[0]
            raise self._file.error(f"{quoted(cell)} needs a date, as the others have two", line)
        return offsets

    def _window_unit(self, end: str, plain: list[tuple[int, str]]) -> str | None:
        """The unit of the `plain` numbers at one end of the windows; None leaves them alone."""
        if (chosen := self._sheet.options.time_unit) is not None:
            check_choice("time_unit", chosen, _TIME_UNITS)
            return chosen
        if not plain:
            return None
        stated = filter(None, map(self._sheet.header.time_unit, (end, "window", *_ENDS)))
        unit = next(stated, None) if self.in_minutes else None
        doubtful = [] if unit else [e for e in plain if _FOUR_DIGIT_CLOCK.fullmatch(e[1])]
        if self.in_minutes and unit is None:
            doubtful = plain
        elif unit == "hours" and all(_DOTTED_CLOCK.fullmatch(cell) for _, cell in plain):
            doubtful = [(line, cell) for line, cell in plain if not cell.endswith("00")]
        if doubtful:
            line, cell = doubtful[0]
            remedy = f"write times as 8:30, or give --time-unit ({', '.join(_TIME_UNITS)})"
            raise self._file.error(f"the time {quoted(cell)} has no clear unit: {remedy}", line)
        return unit

    def _times(self, end: str, unit: str | None) -> Array:
        def time(line: int, cell: str) -> float:
            if not cell or (end == "late" and not _is_limit(cell)):
                return np.inf if end == "late" else -np.inf
            digits = _HHMM.fullmatch(cell) if unit == "hhmm" else None
            minutes = parse_clock(f"{digits[1] or 0}:{digits[2]}" if digits else cell)
            if minutes is not None or cell == "0":
                return minutes or 0.0
            if ":" in cell or unit == "hhmm" or (self._has_clocks and unit is None):
                expected = "a time such as 8:30, 2:15 PM or 2027-01-04 08:30"
                raise self._file.error(f"{end} is {quoted(cell)}, not {expected}", line)
            return to_minutes(self._sheet.numerals.read(line, end, cell), unit or "minutes")

        times: Array = np.array([time(line, cell) for line, cell in self._sheet.column(end)])
        return times + ([self._offsets.get(each, 0) for each in self._dates.get(end, ())] or 0)

    def _service(self) -> Array:
        minutes, plain = np.zeros((2, len(self._sheet.lines)))
        for row, (line, cell) in enumerate(self._sheet.column("service")):
            if _SERVICE_AS_CLOCK.fullmatch(cell) and (clock := parse_clock(cell)) is not None:
                minutes[row] = clock
            elif cell:
                number = self._sheet.numerals.read(line, "service", _MINUTES.sub("", cell))
                (minutes if _MINUTES.search(cell) else plain)[row] = number
        total: Array = minutes + to_minutes(plain, self._service_unit(plain))
        return total

    def _service_unit(self, plain: Array) -> str:
        """Minutes, or seconds beside windows in seconds; refused where both would make sense."""
        if not self.in_minutes:
            return "minutes"  # which leaves them as they are
        if (chosen := self._sheet.options.service_unit) is not None:
            check_choice("service_unit", chosen, UNITS)
            return chosen
        if (stated := self._sheet.header.time_unit("service")) in UNITS:
            return stated
        for unit, doubt_below in (("seconds", 60), ("hours", _LONGEST_SERVICE_HOURS), ("days", 1)):
            if unit in self.units and 0 < plain.max() <= doubt_below:
                message = f"a service of {plain.max():g} could be {unit} or minutes"
                line = self._sheet.lines[plain.argmax()]
                raise self._file.error(f"{message}: give --service-unit", line)
        return "seconds" if "seconds" in self.units else "minutes"


def _is_limit(cell: str) -> bool:
    return bool(cell) and not is_infinity(cell)


def _day(text: str) -> tuple[float, float]:
    """From 06:00-20:00, or from 06:00 for a day without an end."""
    first, *rest = split_window(str(text).strip())
    start, end = parse_clock(first), parse_clock(rest[0]) if any(rest) else np.inf
    if start is None or end is None or len(rest) > 1 or end < start:
        raise InputError(f"day is {quoted(text)}, not like 06:00-20:00, or 22:00-30:00 for a night")
    return start, end
