"""Plans out, in the format that the file's name asks for."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tcvrp_env.errors import InputError
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.files.formatting import (
    AMOUNT_COLUMNS,
    SCHEDULE_COLUMNS,
    amounts,
    customer_stops,
    format_amount,
    format_time,
    position,
    schedule_rows,
)
from tcvrp_env.files.report import html_report
from tcvrp_env.files.text import FilePath
from tcvrp_env.files.unserved import unserved_reasons
from tcvrp_env.problem.driving import Trip
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan

FORMAT_VERSION = 1
MAX_LISTED_VEHICLES = 100_000  # that stay home, and get an empty route each
_FORMULA_START = re.compile(r"[-=+@＝＋－＠\s']")  # the last, so that escaping can be undone
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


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


def one_line(text: str) -> str:
    return unicodedata.normalize("NFC", _CONTROL.sub(" ", text)).rstrip()


def spreadsheet_text(text: str) -> str:
    """`text` on one line, after an apostrophe if a spreadsheet might take it for a formula."""
    line = one_line(text)
    return f"'{line}" if _FORMULA_START.match(line) else line


def solution_numbers(instance: Instance) -> list[int]:
    """Each node's number in a .sol file, which counts from 0 even where the ids count from 1."""
    rows = list(range(len(instance.ids)))
    for first in (0, 1):
        if set(instance.ids) == {str(first + row) for row in rows}:
            return [int(label) - first for label in instance.ids]
    return rows


def _solution(plan: Plan) -> str:
    """Other programs tell a route's vehicle by its position, so those at home get an empty one."""
    numbers, last = solution_numbers(plan.instance), max(plan.vehicles, default=0)
    at_home = set(range(last)) - set(plan.vehicles) if last < MAX_LISTED_VEHICLES else ()
    routes = [*zip(plan.vehicles, plan.routes, strict=True), *((each, []) for each in at_home)]
    lines = [
        " ".join([f"Route #{vehicle + 1}:", *(str(numbers[node]) for node in route)])
        for vehicle, route in sorted(routes)
    ]
    return "\n".join([*lines, f"Cost {format_amount(plan.cost, 6)}\n"])


def _details(instance: Instance, taken: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The instance's, under headings that differ from those `taken` and from one another."""
    names, details = set(taken), {}
    for heading, texts in instance.details.items():
        while (name := one_line(heading).strip()).casefold() in names:
            heading = f"order {heading}"
        names.add(name.casefold())
        details[name] = texts
    return details


def _schedule(plan: Plan) -> str:
    instance, rows = plan.instance, list[tuple[int, dict[str, str]]]()
    for trip, stops in zip(plan.trips, schedule_rows(plan), strict=True):
        name = {"vehicle_name": spreadsheet_text(trip.vehicle.name)} if trip.vehicle.name else {}
        rows += [(stop.node, row | name) for stop, row in zip(trip.stops, stops, strict=True)]
    for node, reason in zip(plan.unserved, unserved_reasons(plan).values(), strict=True):
        rows.append((node, {"note": spreadsheet_text(f"unserved: {reason}")}))
    has_names = any(kind.name for kind in instance.fleet)
    columns = [*SCHEDULE_COLUMNS, "note", *["vehicle_name"] * has_names, *AMOUNT_COLUMNS]
    columns += position(instance, 0)
    details = _details(instance, columns)

    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel misreads UTF-8
    # Quoting keeps "a;=1" one cell in a spreadsheet that splits at semicolons as well.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow([*columns, *map(spreadsheet_text, details)])
    for node, row in rows:
        row |= position(instance, node) | {"id": spreadsheet_text(instance.ids[node])}
        passed_on = (spreadsheet_text(texts[node]) for texts in details.values())
        writer.writerow([*(row.get(name, "") for name in columns), *passed_on])
    return text.getvalue()


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None  # JSON has no infinity


def _time(instance: Instance, time: float) -> float | str:
    return format_time(instance, time, seconds=True) if instance.clock_times else time


def _stop_records(instance: Instance, trip: Trip) -> list[dict[str, Any]]:
    return [
        {
            "id": instance.ids[stop.node],
            "arrival": _time(instance, stop.arrival),
            "wait": stop.wait,
            "start": _time(instance, stop.start),
            "departure": _time(instance, stop.departure),
            "load": stop.load,
            "lateness": stop.lateness,
        }
        | dict(zip(AMOUNT_COLUMNS, moved, strict=True))
        for stop, moved in zip(trip.stops, amounts(instance, trip), strict=True)
    ]


def _trip_record(instance: Instance, vehicle: int, trip: Trip) -> dict[str, Any]:
    return {
        "vehicle": vehicle + 1,
        "vehicle_name": trip.vehicle.name,
        "capacity": trip.vehicle.capacity,
        "load": trip.load,
        "distance": _finite(trip.distance),
        "departure": _time(instance, trip.stops[0].departure),
        "duration": trip.duration,
    }


def _json(plan: Plan) -> str:
    instance, reasons = plan.instance, unserved_reasons(plan)
    trips, timetable = zip(plan.vehicles, plan.trips, strict=True), plan.timetable
    document = {
        "format_version": FORMAT_VERSION,
        "instance": instance.name,
        "rules": plan.rules.family,
        "rule_settings": asdict(plan.rules),
        "rounding": instance.rounding,
        "feasible": plan.feasible,
        "cost": _finite(plan.cost),
        "distance": _finite(plan.distance),
        "cost_parts": {name: _finite(value) for name, value in plan.parts.items()},
        "routes": [[instance.ids[node] for node in route] for route in plan.routes],
        "vehicles": [vehicle + 1 for vehicle in plan.vehicles],
        "unserved": list(reasons),
        "unserved_reasons": reasons,
        "violations": plan.violations,
        "trips": [_trip_record(instance, vehicle, trip) for vehicle, trip in trips],
        "schedule": [_stop_records(instance, trip) for trip in plan.trips],
        "times": timetable.times,
        "places": timetable.places,
    }
    if progress := plan.progress:
        document["progress"] = {
            "now": progress.now,
            "frozen": [len(past.times) for past in progress.pasts],
            "loaded": timetable.loaded,
            "ready": {vehicle + 1: _finite(time) for vehicle, time in progress.ready.items()},
            "moved": {instance.ids[row]: vehicle + 1 for row, vehicle in progress.moved.items()},
        }
    # Reading composes accents, so ids that this would change are written as escapes.
    escape = not all(unicodedata.is_normalized("NFC", label) for label in instance.ids)
    return json.dumps(document, indent=2, ensure_ascii=escape) + "\n"


def _geojson(plan: Plan) -> str:
    instance = plan.instance
    assert instance.coords is not None
    lon_lat = instance.coords[:, ::-1].tolist()

    details = _details(instance, (*SCHEDULE_COLUMNS, *AMOUNT_COLUMNS, "kind", "reason"))

    def feature(shape: str, coordinates: Any, properties: dict[str, Any]) -> dict[str, Any]:
        geometry = {"type": shape, "coordinates": coordinates}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    def point(node: int, kind: str, **properties: Any) -> dict[str, Any]:
        own = {"kind": kind, "id": instance.ids[node]} | properties
        return feature("Point", lon_lat[node], own | {k: v[node] for k, v in details.items()})

    features = [point(depot, "depot") for depot in range(instance.depots)]
    for vehicle, trip in zip(plan.vehicles, plan.trips, strict=True):
        path, record = [lon_lat[s.node] for s in trip.stops], _trip_record(instance, vehicle, trip)
        features.append(feature("LineString", path, {"kind": "route"} | record))
        records = _stop_records(instance, trip)
        for number, stop in enumerate(customer_stops(trip), 1):
            features.append(
                point(stop.node, "stop", vehicle=vehicle + 1, stop=number, **records[number])
            )
    for node, reason in zip(plan.unserved, unserved_reasons(plan).values(), strict=True):
        features.append(point(node, "unserved", reason=reason))
    collection = {"type": "FeatureCollection", "features": features}
    # The escape keeps markup in a note from ending a page's script that holds this file.
    return json.dumps(collection, ensure_ascii=False).replace("<", "\\u003c") + "\n"


_WRITERS: dict[str, Callable[[Plan], str]] = {
    ".json": _json,
    ".csv": _schedule,
    ".geojson": _geojson,
    ".sol": _solution,
    ".html": html_report,
}
