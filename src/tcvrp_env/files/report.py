"""One HTML page with a plan's figures, map, Gantt chart and schedule, needing no other file."""

import base64
from importlib import resources

from tcvrp_env.files import formatting
from tcvrp_env.files.unserved import unserved_reasons
from tcvrp_env.problem.plan import Plan


def html_report(plan: Plan) -> str:
    import jinja2

    from tcvrp_env.drawing import plan_picture, route_colour

    source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    routes = [
        {
            "colour": route_colour(index),
            "vehicle": formatting.vehicle_label(plan.instance, plan.vehicles[index]),
            "outline": formatting.trip_outline(plan.instance, plan.trips[index]),
            "stops": stops,
        }
        for index, stops in enumerate(formatting.schedule_rows(plan))
    ]
    return template.render(
        title=formatting.title(plan),
        overview=formatting.overview(plan),
        picture=base64.b64encode(plan_picture(plan, "svg")).decode(),
        violations=plan.violations,
        unserved=unserved_reasons(plan),
        all_optional=not plan.missing,
        routes=routes,
        columns=[name for name in formatting.SCHEDULE_COLUMNS if name != "vehicle"],
        in_minutes=plan.instance.clock_times or plan.instance.geographic,
    )
