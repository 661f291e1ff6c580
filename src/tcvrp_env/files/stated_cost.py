"""The cost that a solution file states, against the cost that its routes have."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from tcvrp_env.files.formatting import format_amount
from tcvrp_env.files.text import FilePath, TextFile
from tcvrp_env.problem.geometry import ROUNDINGS
from tcvrp_env.problem.plan import Plan

_COST = re.compile(r"^\s*cost\s*:?\s*(\d{1,30}(?:\.(\d+))?)\s*$", re.IGNORECASE | re.MULTILINE)
# Solvers that work in whole numbers scale lengths or rates by a power of ten, and round each leg.
_UNITS = (1, 10, 100, 1000, 10_000, 0.1, 0.01, 0.001)
_TOLERANCE = 1e-5


def stated_cost_note(path: FilePath, plan: Plan, judge: Callable[[str], Plan]) -> str | None:
    """What explains the file's cost, unless it is the plan's. `judge` takes another rounding."""
    if Path(path).suffix.lower() in (".json", ".csv"):
        return None
    if not (found := _COST.search(TextFile(path).text)):
        return None
    stated, last_digit = float(found[1]), 10.0 ** -len(found[2] or "")

    def nearest_unit(judged: Plan) -> tuple[float, float]:
        cost = sum(judged.parts.values())
        return min(((abs(cost * unit - stated), unit) for unit in _UNITS), key=lambda p: p[0])

    own = plan.instance.rounding
    misses = {own: nearest_unit(plan)}
    if math.isclose(sum(plan.parts.values()), stated, abs_tol=1e-6):
        return None
    misses |= {name: nearest_unit(judge(name)) for name in ROUNDINGS if name != own}
    rounding = min(misses, key=lambda name: misses[name][0])
    miss, unit = misses[rounding]
    note = f"{path} states a cost of {found[1]}"
    # A cost of few digits is near some multiple of anything.
    if miss > max(_TOLERANCE * stated, min(last_digit / 2, stated / 1000)):
        return f"{note}, which no rounding gives under these rules"
    if (rounding, unit) == (own, 1):
        return None
    multiple = "" if unit == 1 else f"{format_amount(unit)} times "
    cost = "this cost" if rounding == own else f"the cost with --rounding {rounding}"
    return f"{note}, which is {multiple}{cost}"
