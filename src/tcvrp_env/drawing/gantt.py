"""A row for each customer, route by route: its window, and when the vehicle is there."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import FuncFormatter, MultipleLocator

from tcvrp_env.drawing.style import INK, PROBLEM, label, marker_area, route_colour, unserved_colours
from tcvrp_env.files.clock import format_clock
from tcvrp_env.files.formatting import customer_stops, vehicle_label
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import Plan

_MAX_LABELS, _MAX_VEHICLE_LABELS = 60, 25
_CLOCK_STEPS = (1, 5, 15, 30, 60, 120, 240, 480)  # minutes between ticks
_UNSERVED_SHARE = 1 / 3  # of the served rows' height, so that many unserved do not crowd them out


def draw_gantt(plan: Plan, axes: Axes) -> None:
    """Draw the windows (pale), service (solid), arrivals (dots) and late arrivals on `axes`."""
    instance = plan.instance
    visits = [stop for trip in plan.trips for stop in customer_stops(trip)]
    nodes = [stop.node for stop in visits] + plan.unserved
    room = max(len(visits) * _UNSERVED_SHARE, _MAX_LABELS - len(visits))
    heights = np.ones(len(nodes))
    heights[len(visits) :] = min(1.0, room / max(len(plan.unserved), 1))
    rows = np.cumsum(heights) - heights / 2
    colours = [route_colour(index) for index, route in enumerate(plan.routes) for _ in route]
    colours += unserved_colours(plan)

    begin, end = _time_span(plan)
    windows = np.clip([instance.early[nodes], instance.late[nodes]], begin, end)
    _bars(axes, windows, rows, heights, colours, alpha=0.25)
    if visits:
        served, area = slice(len(visits)), marker_area(len(visits)) / 2
        service = np.array([(stop.start, stop.departure) for stop in visits]).T
        _bars(axes, service, rows[served], heights[served], colours[served], alpha=1.0)
        _trace_routes(plan, axes)
        arrivals = np.array([stop.arrival for stop in visits])
        axes.scatter(arrivals, rows[served], s=area, c=colours[served], lw=0, zorder=3)
        if late := [row for row, stop in enumerate(visits) if stop.lateness]:
            axes.scatter(
                arrivals[late], rows[late], s=area * 3, fc="none", ec=PROBLEM, lw=0.8, zorder=4
            )
    if plan.unserved:
        axes.axhline(len(visits), color=INK, linewidth=0.5)

    axes.set(xlim=(begin, end), ylim=(heights.sum(), 0))
    axes.spines[["top", "right"]].set_visible(False)
    _label_rows(plan, axes, nodes, rows)
    if instance.clock_times:
        step = next((s for s in _CLOCK_STEPS if end - begin <= 8 * s), (end - begin) / 8)
        axes.xaxis.set_major_locator(MultipleLocator(step))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: format_clock(time)))
    axes.tick_params(axis="x", labelsize=8)


def _time_span(plan: Plan) -> tuple[float, float]:
    """From the depot's opening until all vehicles are home and the unserved windows are in view."""
    instance = plan.instance
    begin = instance.opening
    returns = [stops[-1].departure for stops in plan.schedule]
    deadlines = [] if returns else instance.late[np.isfinite(instance.late)].tolist()
    span = max([begin, *returns, *deadlines, *instance.early.tolist()]) - begin or 1.0
    return begin - 0.01 * span, begin + 1.04 * span


def _bars(
    axes: Axes, spans: Array, rows: Array, heights: Array, colours: list[str], alpha: float
) -> None:
    (left, right), top, bottom = spans, rows - 0.4 * heights, rows + 0.4 * heights
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    shapes = list(corners.transpose(2, 0, 1))
    axes.add_collection(PolyCollection(shapes, fc=colours, lw=0, alpha=alpha, snap=False))


def _trace_routes(plan: Plan, axes: Axes) -> None:
    """A line from departure to return, which slopes while the vehicle drives."""
    traces, top = [], 0
    for trip in plan.trips:
        visits = customer_stops(trip)
        trace: list[tuple[float, float]] = [(trip.stops[0].departure, top)]
        for row, stop in enumerate(visits, top):
            trace += [(stop.arrival, row + 0.5), (stop.departure, row + 0.5)]
        top += len(visits)
        traces.append(
            trace if trip.vehicle.end is None else [*trace, (trip.stops[-1].arrival, top)]
        )
    colours = [route_colour(index) for index in range(len(traces))]
    axes.add_collection(LineCollection(traces, colors=colours, linewidths=0.8))


def _label_rows(plan: Plan, axes: Axes, nodes: list[int], rows: Array) -> None:
    """By customer while there is room, else by vehicle."""
    sizes = np.array([len(route) for route in plan.routes], dtype=int)
    if len(nodes) <= _MAX_LABELS:
        ticks = [(row, label(plan.instance.ids[n])) for row, n in zip(rows, nodes, strict=True)]
    else:
        middles = np.cumsum(sizes) - sizes / 2
        ticks = [
            (row, label(vehicle_label(plan.instance, v)))
            for row, v in zip(middles, plan.vehicles, strict=True)
        ]
        ticks = ticks[:: len(ticks) // (_MAX_VEHICLE_LABELS + 1) + 1]
    axes.set_yticks([row for row, _ in ticks], [text for _, text in ticks], parse_math=False)
    axes.tick_params(axis="y", labelsize=7, length=0)
    if plan.unserved:
        axes.text(
            1.01,
            rows[sizes.sum() :].mean(),
            f"{len(plan.unserved)} unserved",
            transform=axes.get_yaxis_transform(),
            color=PROBLEM if plan.missing else INK,
            fontsize=8,
            va="center",
        )
