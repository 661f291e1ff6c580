"""One HTML file with an overview and a page for each route. It loads nothing else."""

import base64
from importlib import resources
from typing import Any

from tcvrp_env.files import formatting, sketch
from tcvrp_env.files.formatting import format_amount, format_time
from tcvrp_env.files.sketch import Sketch
from tcvrp_env.files.unserved import unserved_reasons
from tcvrp_env.problem.driving import Stop
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan

_NAVIGATION = "https://www.google.com/maps/dir/?api=1&destination={:.6f},{:.6f}"
_MAX_NUMBERED = 150  # stops on one map
_MAX_CHARTED = 2_000  # customers; a Gantt chart of more shows nothing, and takes seconds


def html_report(plan: Plan) -> str:
    import jinja2

    from tcvrp_env.drawing import gantt_picture, route_colour

    source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    instance, whole = plan.instance, Sketch.of(plan.instance.positions)
    routes = [
        _route(plan, index, rows, whole) | {"colour": route_colour(index)}
        for index, rows in enumerate(formatting.schedule_rows(plan))
    ]
    reasons = zip(plan.unserved, unserved_reasons(plan).values(), strict=True)
    is_charted = plan.routes and instance.num_customers <= _MAX_CHARTED
    return environment.from_string(source).render(
        title=formatting.title(plan),
        overview=formatting.overview(plan),
        notices={"Broken rules": plan.violations, **formatting.changes(plan)},
        unserved=[
            _order(instance, node) | {"reason": reason, "point": whole.points[node]}
            for node, reason in reasons
        ],
        all_optional=not plan.missing,
        routes=routes,
        depots=whole.points[: instance.depots],
        far=[(instance.ids[node], whole.points[node]) for node in whole.is_off.nonzero()[0]],
        caption=_caption(instance, whole),
        dot=3.0 if instance.num_customers <= 200 else 1.5,
        gantt=base64.b64encode(gantt_picture(plan)).decode() if is_charted else "",
        has_loads=formatting.has_loads(instance),
        unit=instance.load_unit,
        minutes=" min" if formatting.in_minutes(instance) else "",
        side=sketch.SIDE,
        radius=sketch.RADIUS,
    )


def _route(plan: Plan, index: int, rows: list[dict[str, str]], whole: Sketch) -> dict[str, Any]:
    instance, trip = plan.instance, plan.trips[index]
    nodes = [stop.node for stop in trip.stops]
    places = list(dict.fromkeys(nodes))
    own = Sketch.of(instance.positions[places])
    is_numbered = len(places) <= _MAX_NUMBERED
    spots = sketch.labels_apart(own.points) if is_numbered else own.points
    stops = []
    for stop, row in zip(trip.stops, rows, strict=True):
        at = places.index(stop.node)
        shown = {"point": own.points[at], "spot": spots[at], "is_off": own.is_off[at]}
        stops.append(
            row | _order(instance, stop.node) | shown | {"window": _window(instance, stop)}
        )
    return {
        "vehicle": formatting.vehicle_label(instance, plan.vehicles[index]),
        "outline": formatting.trip_outline(instance, trip),
        "figures": formatting.trip_figures(instance, trip),
        "stops": stops,
        "path": whole.points[nodes],
        "is_numbered": is_numbered,
        "caption": _caption(instance, own),
    }


def _order(instance: Instance, node: int) -> dict[str, Any]:
    coords = instance.coords if instance.geographic else None
    return {
        "id": instance.ids[node],
        "is_depot": node < instance.depots,
        "details": [(name, texts[node]) for name, texts in instance.details.items() if texts[node]],
        "link": "" if coords is None else _NAVIGATION.format(*coords[node]),
        "position": ", ".join(formatting.position(instance, node).values()),
    }


def _window(instance: Instance, stop: Stop) -> str:
    early, late = instance.early[stop.node], instance.late[stop.node]
    opens = format_time(instance, early) if early > instance.opening else ""
    closes = format_time(instance, late)
    if opens and closes:
        return f"{opens}–{closes}"
    return f"from {opens}" if opens else closes and f"by {closes}"


def _caption(instance: Instance, drawn: Sketch) -> str:
    is_km = instance.geographic and not instance.has_matrix
    parts = [
        "Straight lines, not roads. ■ is the depot.",
        f"The map is {format_amount(drawn.scale, 1)} km wide." if is_km else "",
        "A place in a dashed ring lies beyond the edge." if drawn.is_off.any() else "",
    ]
    return " ".join(filter(None, parts))
