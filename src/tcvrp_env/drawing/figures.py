"""Whole pictures: a frame of an episode, and a plan's map beside its Gantt chart."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tcvrp_env.drawing.gantt import draw_gantt
from tcvrp_env.drawing.route_map import draw_map, draw_routes, map_legend
from tcvrp_env.drawing.style import INK, MUTED, label, mark, marker_area
from tcvrp_env.errors import InputError
from tcvrp_env.files import formatting
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.files.text import FilePath
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import Rules

FRAME_HEIGHT, FRAME_WIDTH = 544, 512  # multiples of 16, which video codecs want
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_FRAME_DPI = 128
_GANTT_LEGEND = "pale: window  |  solid: service  |  ● arrival  |  red ring: late"
_MAX_VECTOR_CUSTOMERS = 500  # beyond, shapes are slow to write and to view, so they become pixels


def frame(
    instance: Instance,
    routes: Sequence[Sequence[int]],
    rules: Rules,
    under_way: bool = False,
    vehicles: Sequence[int] | None = None,
) -> Array:
    """(height, width, 3) uint8. `under_way` means that the last route has not returned yet."""
    plan = evaluate(instance, routes, rules, vehicles)
    under_way = under_way and bool(plan.routes)
    axes = blank_frame()
    draw_routes(axes, plan, under_way=under_way)
    area = marker_area(instance.num_customers)
    mark(axes, instance.positions[plan.unserved], s=area / 2, c=MUTED, lw=0)
    status = f"served {plan.served} of {instance.num_customers}"
    if plan.trips:
        trip = plan.trips[-1]
        stop = (formatting.customer_stops(trip) if under_way else trip.stops)[-1]
        mark(axes, instance.positions[stop.node], s=area + 70, fc="none", ec=INK, zorder=5)
        time = formatting.format_time(instance, stop.departure)
        load = f"{trip.load / trip.vehicle.capacity:.0%} full"
        status += f"   vehicle {plan.vehicles[-1] + 1}, {load}   time {time}"
    return finished_frame(axes, status)


def blank_frame() -> Axes:
    figure = Figure((FRAME_WIDTH / _FRAME_DPI, FRAME_HEIGHT / _FRAME_DPI), _FRAME_DPI)
    axes = figure.add_axes((0, 0, 1, FRAME_WIDTH / FRAME_HEIGHT))
    axes.set_axis_off()
    return axes


def finished_frame(axes: Axes, status: str) -> Array:
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.text(0.03, 0.985, status, fontsize=8, color=INK, va="top")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]


def draw_plan(plan: Plan, path: FilePath) -> None:
    """Save the route map beside the Gantt chart, as .png, .svg or .pdf."""
    check_picture_path(path)
    write_atomically(path, plan_picture(plan, Path(path).suffix.lower()[1:]))


def check_picture_path(path: FilePath) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")


def plan_picture(plan: Plan, file_format: str) -> bytes:
    figure = Figure((13, 6.8), dpi=130, layout="constrained")
    map_axes, gantt_axes = figure.subplots(1, 2)
    draw_map(plan, map_axes)
    draw_gantt(plan, gantt_axes)
    overview = formatting.overview(plan)
    figures = f"distance {overview['Distance']}, {overview['Served']} served"
    if not plan.violations and plan.cost != plan.distance:
        figures = f"cost {overview['Cost']}, {figures}"
    heading = (
        f"{label(formatting.title(plan), 50)}: {figures}{'' if plan.feasible else ', infeasible'}"
    )
    figure.suptitle(heading, parse_math=False)
    map_axes.set_xlabel(map_legend(plan), fontsize=8)
    gantt_axes.set_xlabel(_GANTT_LEGEND, fontsize=8)
    return _saved(figure, plan, file_format)


def gantt_picture(plan: Plan) -> bytes:
    """As SVG."""
    figure = Figure((7, 5), dpi=130, layout="constrained")
    draw_gantt(plan, axes := figure.subplots())
    axes.set_xlabel(_GANTT_LEGEND, fontsize=8)
    return _saved(figure, plan, "svg")


def _saved(figure: Figure, plan: Plan, file_format: str) -> bytes:
    for shapes in (shapes for axes in figure.axes for shapes in axes.collections):
        shapes.set_rasterized(plan.instance.num_customers > _MAX_VECTOR_CUSTOMERS)
    picture = io.BytesIO()
    # An SVG's text is left to the viewer, whose fonts cover more scripts than Matplotlib's.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        if file_format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(picture, format=file_format)
    return picture.getvalue()
