"""A day of waves on the city's map."""

import numpy as np
from matplotlib.collections import LineCollection

from tcvrp_env.dispatch import Day
from tcvrp_env.drawing.figures import blank_frame, finished_frame
from tcvrp_env.drawing.route_map import frame_places
from tcvrp_env.drawing.style import INK, MUTED, PROBLEM, mark, route_colour
from tcvrp_env.problem.geometry import Array


def day_frame(day: Day) -> Array:
    """(height, width, 3) uint8: the routes that have just left, and the orders now open."""
    axes, positions = blank_frame(), day.city.instance.positions
    mark(axes, positions[1:], s=2, c="#dddddd", lw=0)
    for index, route in enumerate(day.waves[-1] if day.waves else ()):
        stops, colour = positions[day.orders["place"][np.array(route) - 1]], route_colour(index)
        to_depot = [[positions[0], stops[0]], [stops[-1], positions[0]]]
        axes.add_collection(LineCollection(to_depot, colors=colour, lw=0.4, alpha=0.5))
        axes.plot(*stops.T, ".-", color=colour, lw=1.1, ms=4)
    wave = day.wave
    colours = np.where(wave.must_leave, PROBLEM, MUTED).tolist()
    mark(axes, positions[wave.orders["place"]], s=12, fc="none", ec=colours, lw=0.7, zorder=3)
    mark(axes, positions[0], s=70, marker="s", color=INK, ec="white", zorder=4)
    frame_places(axes, positions)
    status = f"{len(day.waves)} of {len(day.city.departures)} waves have left"
    status += f"   driving {day.cost:,.0f}\n{len(wave.orders)} orders open"
    return finished_frame(axes, f"{status}, and {wave.must_leave.sum()} must leave (red)")
