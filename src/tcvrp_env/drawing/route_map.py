"""Routes on a map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from tcvrp_env.drawing.style import INK, MUTED, PROBLEM, label, mark, marker_area, route_colour
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.plan import Plan

_MOST_LABELS = 45


def draw_map(plan: Plan, axes: Axes) -> None:
    """Draw the routes on `axes`. Legs home are dashed, and unserved customers are crosses."""
    instance = plan.instance
    draw_routes(axes, instance, plan.routes)
    if plan.unserved:
        mark(
            axes,
            instance.positions[plan.unserved],
            s=marker_area(instance.num_customers),
            marker="x",
            linewidths=1.0 if instance.num_customers <= 200 else 0.5,
            color=PROBLEM if plan.rules.serve_all else MUTED,
            zorder=1.5,
        )
    if instance.num_customers <= _MOST_LABELS:
        for text, (x, y) in zip(instance.ids[1:], instance.positions[1:], strict=True):
            axes.annotate(
                label(text),
                (x, y),
                xytext=(0, 5),
                textcoords="offset points",
                ha="center",
                fontsize=7,
                parse_math=False,
            ).set_in_layout(False)


def draw_routes(
    axes: Axes, instance: Instance, routes: Sequence[Sequence[int]], *, under_way: bool = False
) -> None:
    """The depot and the routes, framed by all the customers. The last may still be `under_way`."""
    positions, area = instance.positions, marker_area(instance.num_customers)
    colours = [route_colour(index) for index in range(len(routes))]
    width = 1.5 if instance.num_customers <= 200 else 0.8
    if routes:
        paths = [positions[[DEPOT, *route]] for route in routes]
        axes.add_collection(LineCollection(paths, colors=colours, linewidths=width, zorder=2))
        homeward = [positions[[route[-1], DEPOT]] for route in routes[: len(routes) - under_way]]
        axes.add_collection(
            LineCollection(homeward, colors=colours, linewidths=width * 0.6, linestyles="dashed")
        )
        stop_colours = [c for c, route in zip(colours, routes, strict=True) for _ in route]
        mark(axes, positions[np.concatenate(routes)], s=area, c=stop_colours, lw=0, zorder=3)
    mark(axes, positions[DEPOT], s=70, marker="s", color=INK, ec="white", zorder=4)

    low, high = positions.min(axis=0), positions.max(axis=0)
    (x, y), reach = (low + high) / 2, 0.55 * float((high - low).max()) or 1.0
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), xticks=[], yticks=[])
    axes.set_aspect("equal")
    for spine in axes.spines.values():
        spine.set_color(MUTED)
