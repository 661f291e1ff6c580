"""Plans out, in the format that the file's name asks for."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tcvrp_env.errors import InputError
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.files.formatting import (
    SCHEDULE_COLUMNS,
    format_amount,
    format_time,
    schedule_rows,
    unserved_reasons,
)
from tcvrp_env.files.report import html_report
from tcvrp_env.files.text import FilePath
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.plan import Plan, Stop

FORMAT_VERSION = 1
_FORMULA_STARTS = tuple("=+-@＝＋－＠ '")  # the last two, so that escaping can be undone
_CONTROL = re.compile(r"[^\S ]|[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def write_plan(plan: Plan, path: FilePath) -> None:
    """Write .json, a .csv schedule, .geojson, a VRPLIB .sol or an .html report, atomically."""
    check_plan_path(path, plan.instance)
    write_atomically(path, _WRITERS[Path(path).suffix.lower()](plan))


def check_plan_path(path: FilePath, instance: Instance | None = None) -> None:
    """Refuse now what `write_plan` would refuse after a long solve."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"{path}: a plan's name must end in one of {', '.join(_WRITERS)}")
    if suffix == ".geojson" and instance is not None and not instance.geographic:
        raise InputError(f"{path}: GeoJSON needs an instance with latitude and longitude")
    if suffix == ".csv" and instance is not None:
        cells: dict[str, str] = {}
        for label in instance.ids:
            if (twin := cells.setdefault(spreadsheet_text(label), label)) != label:
                raise InputError(f"{path}: the ids {twin!a} and {label!a} look alike in a sheet")


def spreadsheet_text(text: str) -> str:
    """`text` on one line, after an apostrophe if a spreadsheet might take it for a formula."""
    line = unicodedata.normalize("NFC", _CONTROL.sub(" ", text)).rstrip()
    return f"'{line}" if line.startswith(_FORMULA_STARTS) else line


def solution_numbers(instance: Instance) -> list[int]:
    """Each node's number in a .sol file, which counts from 0 even where the ids count from 1."""
    rows = list(range(len(instance.ids)))
    for first in (0, 1):
        if set(instance.ids) == {str(first + row) for row in rows}:
            return [int(label) - first for label in instance.ids]
    return rows


def _solution(plan: Plan) -> str:
    numbers = solution_numbers(plan.instance)
    routes = [
        f"Route #{vehicle}: {' '.join(str(numbers[node]) for node in route)}\n"
        for vehicle, route in enumerate(plan.routes, 1)
    ]
    return f"{''.join(routes)}Cost {format_amount(plan.cost, 6)}\n"


def _schedule(plan: Plan) -> str:
    rows = [row for route in schedule_rows(plan, seconds=True) for row in route]
    for label, reason in unserved_reasons(plan).items():
        rows.append({"id": label, "note": f"unserved: {reason}"})
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel misreads UTF-8
    # Quoting keeps "a;=1" one cell in a spreadsheet that splits at semicolons as well.
    writer = csv.DictWriter(text, (*SCHEDULE_COLUMNS, "note"), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(row | {"id": spreadsheet_text(row["id"])} for row in rows)
    return text.getvalue()


def _stop_record(instance: Instance, stop: Stop, route_load: float) -> dict[str, Any]:
    def time(value: float) -> float | str:
        return format_time(instance, value, seconds=True) if instance.clock_times else value

    return {
        "id": instance.ids[stop.node],
        "arrival": time(stop.arrival),
        "wait": stop.wait,
        "start": time(stop.start),
        "departure": time(stop.departure),
        "load": route_load - stop.delivered,
        "lateness": stop.lateness,
    }


def _json(plan: Plan) -> str:
    instance, reasons = plan.instance, unserved_reasons(plan)
    document = {
        "format_version": FORMAT_VERSION,
        "instance": instance.name,
        "rules": plan.rules.family,
        "rule_settings": asdict(plan.rules),
        "rounding": instance.rounding,
        "feasible": plan.feasible,
        "cost": None if plan.violations else plan.cost,  # JSON has no infinity
        "distance": plan.distance,
        "cost_parts": plan.parts,
        "routes": [[instance.ids[node] for node in route] for route in plan.routes],
        "unserved": list(reasons),
        "unserved_reasons": reasons,
        "violations": plan.violations,
        "schedule": [
            [_stop_record(instance, stop, stops[-1].delivered) for stop in stops]
            for stops in plan.schedule
        ],
    }
    # Reading composes accents, so ids that this would change are written as escapes.
    escape = not all(unicodedata.is_normalized("NFC", label) for label in instance.ids)
    return json.dumps(document, indent=2, ensure_ascii=escape) + "\n"


def _geojson(plan: Plan) -> str:
    instance = plan.instance
    assert instance.coords is not None
    lon_lat = instance.coords[:, ::-1].tolist()

    def feature(shape: str, coordinates: Any, **properties: Any) -> dict[str, Any]:
        geometry = {"type": shape, "coordinates": coordinates}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    features = [feature("Point", lon_lat[DEPOT], kind="depot", id=instance.ids[DEPOT])]
    for vehicle, stops in enumerate(plan.schedule, 1):
        load, path = stops[-1].delivered, [lon_lat[stop.node] for stop in stops]
        features.append(feature("LineString", path, kind="route", vehicle=vehicle, load=load))
        for number, stop in enumerate(stops[1:-1], 1):
            record = {"vehicle": vehicle, "stop": number} | _stop_record(instance, stop, load)
            features.append(feature("Point", lon_lat[stop.node], kind="stop", **record))
    for node, (label, reason) in zip(plan.unserved, unserved_reasons(plan).items(), strict=True):
        features.append(feature("Point", lon_lat[node], kind="unserved", id=label, reason=reason))
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, ensure_ascii=False) + "\n"


_WRITERS: dict[str, Callable[[Plan], str]] = {
    ".json": _json,
    ".csv": _schedule,
    ".geojson": _geojson,
    ".sol": _solution,
    ".html": html_report,
}
