"""What the package raises and warns, and the checks that many settings share."""

import difflib
import math
from collections.abc import Collection, Hashable
from numbers import Real
from typing import Any


class InputError(ValueError):
    """A setting, instance, plan or file that cannot be used. The message is one line."""


class InvalidActionError(ValueError):
    """An action outside the action space, or a masked one under `on_invalid="raise"`."""


class InvalidActionWarning(UserWarning):
    """A masked action ended an episode."""


def check_number(name: str, value: Any, *, positive: bool = False, signed: bool = False) -> float:
    """`value` as a finite float: at least zero, above it if `positive`, or any if `signed`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    is_finite = is_number and math.isfinite(value)
    if not is_finite or (value < 0 and not signed) or (positive and value == 0):
        bound = "" if signed else " above 0" if positive else " of at least 0"
        raise InputError(f"{name} must be a finite number{bound}, not {_shown(value)}")
    return float(value)


def check_count(name: str, value: Any, *, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int in least..most."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not float(value).is_integer() or not least <= value <= most:
        bound = f"of at least {least}" if math.isinf(most) else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {bound}, not {_shown(value)}")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a value that is not among `choices`, and suggest the nearest."""
    if isinstance(value, str) and value in choices:
        return
    spellings = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).casefold(), spellings, n=1)
    hint = f"did you mean {spellings[nearest[0]]!r}? " if nearest else ""
    raise InputError(f"unknown {name} {value!r}: {hint}choose from {', '.join(choices)}")


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, Real) else repr(value)
