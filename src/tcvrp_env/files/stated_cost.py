"""The cost that a solution file states, against the cost that its routes have."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from tcvrp_env.files.formatting import format_amount
from tcvrp_env.files.text import FilePath, TextFile
from tcvrp_env.problem.geometry import ROUNDINGS
from tcvrp_env.problem.plan import Plan

_COST = re.compile(r"^\s*cost\s*:?\s*(\d{1,30}(?:\.\d+)?)\s*$", re.IGNORECASE | re.MULTILINE)
# Solvers that work in whole numbers scale lengths or rates by a power of ten, and round each leg.
_UNITS = (1, 10, 100, 1000, 10_000, 0.1, 0.01, 0.001)
_TOLERANCE = 1e-5


class StatedCost(NamedTuple):
    text: str

    def match(
        self, judge: Callable[[str], Plan], roundings: Iterable[str]
    ) -> tuple[str, float] | None:
        """The rounding and the unit that give it, if any do. Of equally good ones, the first."""
        stated, last_digit = float(self.text), 10.0 ** -len(self.text.partition(".")[2])
        costs = {name: sum(judge(name).costs) for name in roundings}
        misses = {
            (name, unit): round(abs(cost * unit - stated), 7)
            for name, cost in costs.items()
            for unit in _UNITS
        }
        nearest = min(misses, key=misses.__getitem__)
        # A cost of few digits is near some multiple of anything.
        tolerance = max(_TOLERANCE * stated, min(last_digit / 2, stated / 1000))
        return nearest if misses[nearest] <= tolerance else None


def read_stated_cost(path: FilePath) -> StatedCost | None:
    if Path(path).suffix.lower() in (".json", ".csv"):
        return None
    found = _COST.search(TextFile(path).text)
    return StatedCost(found[1]) if found else None


def stated_cost_note(path: FilePath, plan: Plan, judge: Callable[[str], Plan]) -> str | None:
    """What explains the file's cost, unless it is the plan's. `judge` takes another rounding."""
    stated, own = read_stated_cost(path), plan.instance.rounding
    if not stated or math.isclose(sum(plan.costs), float(stated.text), abs_tol=1e-6):
        return None
    note = f"{path} states a cost of {stated.text}"
    match = stated.match(lambda name: plan if name == own else judge(name), (own, *ROUNDINGS))
    if not match:
        return f"{note}, which no rounding gives under these rules"
    if match == (own, 1):
        return None
    rounding, unit = match
    multiple = "" if unit == 1 else f"{format_amount(unit)} times "
    cost = "this cost" if rounding == own else f"the cost with --rounding {rounding}"
    return f"{note}, which is {multiple}{cost}"
