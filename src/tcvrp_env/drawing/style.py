"""Colours and labels that the map and the Gantt chart share."""

from typing import Any

from matplotlib.axes import Axes

from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import Plan

INK, MUTED, PROBLEM = "#222222", "#9a9a9a", "#d62020"
_ROUTE_COLOURS = (  # no red and no grey, which mean something else
    "#1f6fb2", "#e68a00", "#2a9d55", "#8e5bb5", "#14a6b8",
    "#8c613c", "#d96bb0", "#9a9c1a", "#33418f", "#0b6b5f",
)  # fmt: skip
_LONGEST_LABEL = 18


def route_colour(index: int) -> str:
    return _ROUTE_COLOURS[index % len(_ROUTE_COLOURS)]


def unserved_colours(plan: Plan) -> list[str]:
    """Red for a customer who must be served, grey for an optional one."""
    missing = set(plan.missing)
    return [PROBLEM if customer in missing else MUTED for customer in plan.unserved]


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, short enough to draw. Draw it with `parse_math=False`, or $ starts TeX."""
    printable = "".join(filter(str.isprintable, text))
    return printable if len(printable) <= longest else f"{printable[: longest - 1]}…"


def mark(axes: Axes, places: Array, **style: Any) -> None:
    """Put a marker on one place, (2,), or on each of many, (places, 2)."""
    axes.scatter(places[..., 0], places[..., 1], **style)


def marker_area(customers: int) -> float:
    return min(36.0, max(4.0, 1800 / customers))
