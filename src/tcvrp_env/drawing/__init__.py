"""Pictures of plans and of episodes. Figures are made directly, so pyplot's state is untouched."""

from tcvrp_env.drawing.figures import (
    check_picture_path,
    draw_plan,
    frame,
    gantt_picture,
    plan_picture,
)
from tcvrp_env.drawing.gantt import draw_gantt
from tcvrp_env.drawing.route_map import draw_map
from tcvrp_env.drawing.style import route_colour

__all__ = [
    "check_picture_path",
    "draw_gantt",
    "draw_map",
    "draw_plan",
    "frame",
    "gantt_picture",
    "plan_picture",
    "route_colour",
]
