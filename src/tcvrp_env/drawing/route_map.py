"""Routes on a map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from tcvrp_env.drawing.style import (
    INK,
    MUTED,
    label,
    mark,
    marker_area,
    route_colour,
    unserved_colours,
)
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import Plan

_MAX_LABELS = 45


def draw_map(plan: Plan, axes: Axes) -> None:
    """Draw the routes on `axes`. Legs home are dashed, and unserved customers are crosses."""
    instance = plan.instance
    draw_routes(axes, plan)
    if plan.unserved:
        mark(
            axes,
            instance.positions[plan.unserved],
            s=marker_area(instance.num_customers),
            marker="x",
            linewidths=1.0 if instance.num_customers <= 200 else 0.5,
            color=unserved_colours(plan),
            zorder=1.5,
        )
    if instance.num_customers <= _MAX_LABELS:
        named = slice(instance.depots == 1, None)  # a lone depot needs no name
        for text, (x, y) in zip(instance.ids[named], instance.positions[named], strict=True):
            axes.annotate(
                label(text),
                (x, y),
                xytext=(0, 5),
                textcoords="offset points",
                ha="center",
                fontsize=7,
                parse_math=False,
            ).set_in_layout(False)


def map_legend(plan: Plan) -> str:
    features = plan.instance.features
    entries = {
        "■ depot": True,
        "▲ pickup": features & {"pickups", "shipments"},
        "▼ shipment's end": "shipments" in features,
        "dashed: leg home": any(trip.vehicle.end is not None for trip in plan.trips),
        "× unserved": plan.unserved,
    }
    return "  |  ".join(text for text, is_shown in entries.items() if is_shown)


def draw_routes(axes: Axes, plan: Plan, *, under_way: bool = False) -> None:
    """The depots and the routes, framed by all the nodes. The last may still be `under_way`."""
    instance = plan.instance
    positions, area = instance.positions, marker_area(instance.num_customers)
    width = 1.5 if instance.num_customers <= 200 else 0.8
    paths, homeward, colours = [], {}, np.empty(instance.num_nodes, object)
    for index, (route, trip) in enumerate(zip(plan.routes, plan.trips, strict=True)):
        paths.append(positions[[trip.vehicle.start, *route]])
        colours[route] = route_colour(index)
        if trip.vehicle.end is not None and index < len(plan.routes) - under_way:
            homeward[index] = positions[[route[-1], trip.vehicle.end]]
    path_colours = list(map(route_colour, range(len(paths))))
    axes.add_collection(LineCollection(paths, colors=path_colours, linewidths=width, zorder=2))
    legs, leg_colours = list(homeward.values()), list(map(route_colour, homeward))
    axes.add_collection(LineCollection(legs, colors=leg_colours, lw=width * 0.6, ls="dashed"))

    markers = np.where(instance.pickup > 0, "^", "o")
    for origin, target, _ in instance.shipments:
        markers[origin], markers[target] = "^", "v"
    for marker, size in (("o", area), ("^", 1.6 * area), ("v", 1.6 * area)):
        if len(nodes := np.flatnonzero((markers == marker) & colours.astype(bool))):
            fill = colours[nodes].tolist()
            mark(axes, positions[nodes], s=size, c=fill, marker=marker, lw=0, zorder=3)
    mark(axes, positions[: instance.depots], s=70, marker="s", color=INK, ec="white", zorder=4)
    frame_places(axes, positions)


def frame_places(axes: Axes, positions: Array) -> None:
    low, high = positions.min(axis=0), positions.max(axis=0)
    (x, y), reach = (low + high) / 2, 0.55 * float((high - low).max()) or 1.0
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), xticks=[], yticks=[])
    axes.set_aspect("equal")
    for spine in axes.spines.values():
        spine.set_color(MUTED)
