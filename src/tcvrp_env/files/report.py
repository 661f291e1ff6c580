"""One HTML page with a plan's figures, map, Gantt chart and schedule, needing no other file."""

import base64
from importlib import resources

from tcvrp_env.files import formatting
from tcvrp_env.problem.plan import Plan


def html_report(plan: Plan) -> str:
    import jinja2

    from tcvrp_env.drawing import plan_picture, route_colour

    source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    routes = formatting.schedule_rows(plan)
    return template.render(
        title=formatting.title(plan),
        overview=formatting.overview(plan),
        picture=base64.b64encode(plan_picture(plan, "svg")).decode(),
        violations=plan.violations,
        unserved=formatting.unserved_reasons(plan),
        routes=[(route_colour(index), stops) for index, stops in enumerate(routes)],
        columns=[name for name in formatting.SCHEDULE_COLUMNS if name != "vehicle"],
        in_minutes=plan.instance.clock_times or plan.instance.geographic,
    )
