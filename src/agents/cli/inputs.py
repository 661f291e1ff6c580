"""From the flags of the planning commands to an instance, its rules and a time."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.cli.planning_flags import FLEET, READING

if TYPE_CHECKING:
    from tcvrp_env import Instance, Rules


def rules_of(flags: dict[str, Any], default: "Rules | None") -> "Rules":
    from tcvrp_env.problem.rules import RULE_NAMES, Rules

    changes = {name: flags[name] for name in RULE_NAMES if flags.get(name) is not None}
    return Rules.of(flags["rules"] or default or "vrptw", **changes)


def time_of(text: str, instance: "Instance") -> float:
    """`--now` on the instance's clock. In a day that passes midnight, 00:30 is the next day's."""
    from tcvrp_env import InputError
    from tcvrp_env.files.clock import parse_clock

    if instance.clock_times:
        if (minutes := parse_clock(text.strip())) is None:
            raise InputError(f"--now is {text!r}, and must be a clock time such as 10:00")
        is_next_day = (
            minutes < instance.opening and minutes + 24 * 60 <= instance.late[0] < math.inf
        )
        return minutes + 24 * 60 * bool(is_next_day)
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"--now is {text!r}, but the orders have no clock times: give a number, or the "
            "depot's hours, as --day 06:00-20:00"
        ) from None


def read_instance(file: Path, flags: dict[str, Any]) -> "Instance":
    from tcvrp_env import InputError, read

    columns = {}
    for pair in flags["column"] or ():
        heading, equals, field = pair.rpartition("=")
        if not equals:
            raise InputError(f"--column {pair!r} is not of the form HEADING=FIELD")
        columns[heading] = field.strip()
    given = {name: flags[name] for name in READING | FLEET if flags.get(name) is not None}
    return read(file, columns=columns, **given)
