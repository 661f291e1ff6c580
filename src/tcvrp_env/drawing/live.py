"""A moment of `LiveVRPTW-v0`."""

import numpy as np

from tcvrp_env.drawing.figures import blank_frame, finished_frame
from tcvrp_env.drawing.route_map import frame_places
from tcvrp_env.drawing.style import INK, MUTED, PROBLEM, mark, marker_area, route_colour
from tcvrp_env.files.formatting import format_time
from tcvrp_env.live.rules import NOBODY
from tcvrp_env.live.step import Days
from tcvrp_env.problem.batch import ROW
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance


def live_frame(instance: Instance, days: Days, slot: int) -> Array:
    """(height, width, 3) uint8: the ways driven so far, the vehicles, and the open orders."""
    axes, positions, day = blank_frame(), instance.positions, days.day(slot)
    clock, area, drives = day.state["clock"], marker_area(len(positions)), days.driven(slot)
    for vehicle in np.unique(drives["vehicle"]):
        own, colour = drives[drives["vehicle"] == vehicle], route_colour(vehicle)
        path, last = positions[[DEPOT, *own["node"]]], own[-1]
        mark(axes, path, s=area, color=colour, lw=0, zorder=3)
        axes.plot(*path[-2:].T, ":", color=colour, lw=0.8)
        if clock < last["arrival"]:
            share = (clock - last["departure"]) / (last["arrival"] - last["departure"])
            path[-1] = path[-2] + share * (path[-1] - path[-2])
        axes.plot(*path.T, color=colour, lw=1.3)
        mark(axes, path[-1], s=area + 70, fc="none", ec=colour, lw=1.5, zorder=5)

    is_visible = day.places.nodes[ROW.release] <= clock
    is_open = is_visible & (day.takers == NOBODY) & (np.arange(len(positions)) > DEPOT)
    colours = np.where(day.places.nodes[ROW.late, is_open] < clock, PROBLEM, MUTED).tolist()
    mark(axes, positions[is_open], s=area, fc="none", ec=colours, lw=0.9, zorder=3)
    mark(axes, positions[DEPOT], s=70, marker="s", color=INK, ec="white", zorder=4)
    frame_places(axes, positions[is_visible])
    time = format_time(instance, round(instance.opening + clock, 1))
    counts = f"{day.state['served']} taken, {is_open.sum()} open, {(~is_visible).sum()} to come"
    return finished_frame(axes, f"time {time}   {counts}   cost {day.state['cost']:,.0f}")
