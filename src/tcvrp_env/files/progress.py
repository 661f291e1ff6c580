"""The exact times in a JSON plan, and what a replanned one says of the day so far."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.files.clock import parse_clock
from tcvrp_env.files.plan_reading import json_document, read_routes_and_vehicles
from tcvrp_env.files.text import FilePath, TextFile
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.progress import Past, Progress, Times, Timetable
from tcvrp_env.problem.rules import Rules


def read_timetable(path: FilePath) -> Timetable:
    if not str(path).lower().endswith(".json"):
        raise InputError(f"{path}: replanning needs the plan's exact times, so give its .json")
    file = TextFile(path)
    with _damage_named(file):
        return _timetable(json_document(file))


def judge_plan(path: FilePath, instance: Instance, rules: str | Rules = "vrptw") -> Plan:
    """Any plan file, replanned or not, as `evaluate` finds it."""
    routes, vehicles = read_routes_and_vehicles(path, instance)
    return evaluate(instance, routes, rules, vehicles, _read_progress(path, instance))


def _read_progress(path: FilePath, instance: Instance) -> Progress | None:
    if not str(path).lower().endswith(".json"):
        return None
    file = TextFile(path)
    if not (document := json_document(file)).keys() >= {"format_version", "progress"}:
        return None
    with _damage_named(file):
        old, stored = _timetable(document), document["progress"]
        row_of = instance.row_of
        pasts = [
            Past.of(times[:count], loaded or (), load, instance)
            if (count := check_count("frozen", frozen, least=0, most=len(times)))
            else Past()
            for frozen, times, loaded, load in zip(
                stored["frozen"], old.times, old.loaded, old.loads, strict=True
            )
        ]
        moved = {row_of[k]: v - 1 for k, v in stored["moved"].items() if k in row_of}
        return Progress(float(stored["now"]), pasts, old.ready, moved)


def _timetable(document: dict[str, Any]) -> Timetable:
    routes, schedule = [list(map(str, route)) for route in document["routes"]], document["schedule"]
    # Release 0.1 wrote times to the second, and numbered its vehicles in order.
    exact = document.get("times") or [
        [[_minutes(stop[name]) for name in Times._fields] for stop in stops] for stops in schedule
    ]
    numbers = document.get("vehicles", range(1, len(routes) + 1))
    progress = document.get("progress")
    loaded = progress["loaded"] if progress else [None] * len(routes)
    names = [str(trip["vehicle_name"]) for trip in document.get("trips", ())] or [""] * len(routes)
    for route, stops, *_ in zip(routes, schedule, exact, numbers, names, loaded, strict=True):
        if not route or route != [str(stop["id"]) for stop in stops[1 : len(route) + 1]]:
            raise InputError("its routes differ from its schedule: write it again with tcvrp check")
    return Timetable(
        [check_count("a vehicle's number", number) - 1 for number in numbers],
        names,
        routes,
        [[Times(*(_time(each) for each in stop)) for stop in stops] for stops in exact],
        [check_number("a load", stops[0]["load"]) for stops in schedule],
        [None if labels is None else list(map(str, labels)) for labels in loaded],
        _time(progress["now"]) if progress else None,
        {
            check_count("a vehicle's number", int(number)) - 1: (
                math.inf if time is None else _time(time)
            )
            for number, time in (progress["ready"] if progress else {}).items()
        },
        {label: [float(x), float(y)] for label, (x, y) in document.get("places", {}).items()},
    )


def _time(value: Any) -> float:
    return check_number("a time", value, signed=True)


def _minutes(value: Any) -> Any:
    return parse_clock(value) if isinstance(value, str) else value


@contextmanager
def _damage_named(file: TextFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise file.error(str(error).removeprefix(f"{file.path}: ")) from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise file.error("it is not a whole plan as tcvrp writes them, with its times") from None
