"""Routes from a plan file, ours or another solver's, as rows of an instance."""

import re
from itertools import islice, pairwise
from math import inf
from typing import Any
from unicodedata import normalize

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.numerals import plain_number
from tcvrp_env.files.plan_writing import (
    FORMAT_VERSION,
    MAX_LISTED_VEHICLES,
    solution_numbers,
    spreadsheet_text,
)
from tcvrp_env.files.text import MAX_TITLE_ROWS, FilePath, TextFile, quoted
from tcvrp_env.problem.geometry import ROUNDINGS
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.rules import Rules

type _Visits = list[tuple[int | None, str]]  # one route's labels, each with its line if it has one
type _Routes = list[tuple[int | None, _Visits]]  # with its vehicle, counted from 0, if known
_ROUTE = re.compile(r"route\s*#?\s*(\d{1,18})\s*:(.*)", re.IGNORECASE)
_SOLUTION_KEY = re.compile(r"(?!route\b)[a-z].*", re.IGNORECASE)  # Cost, Time and the like


def read_plan(path: FilePath, instance: Instance) -> list[list[int]]:
    """The routes in a .json, .csv or .sol file, ready for `evaluate`.

    JSON and CSV name customers by id; a VRPLIB solution counts nodes from 0. Where vehicles
    differ, route k is that of vehicle k, and is empty if it stays home.
    """
    routes, vehicles = read_routes_and_vehicles(path, instance)
    if vehicles and len(set(vehicles)) < len(vehicles):
        raise InputError(f"{path}: a vehicle goes out twice: use tcvrp_env.files.judge_plan")
    if len(instance.fleet) == 1 or not vehicles:
        return routes
    if max(vehicles) >= MAX_LISTED_VEHICLES:
        remedy = "use tcvrp_env.files.read_routes_and_vehicles"
        raise InputError(f"{path}: too many vehicles stay home to list them all: {remedy}")
    route_of = dict(zip(vehicles, routes, strict=True))
    return [route_of.get(vehicle, []) for vehicle in range(max(vehicles) + 1)]


def read_routes_and_vehicles(
    path: FilePath, instance: Instance
) -> tuple[list[list[int]], list[int] | None]:
    """The routes that are not empty, and `evaluate`'s `vehicles`.

    Those are None if the vehicles are alike and the file does not number them as the fleet does.
    """
    file = TextFile(path)
    node_of = {normalize("NFC", label): node for node, label in enumerate(instance.ids)}
    node_of |= {label: node for node, label in enumerate(instance.ids)}
    is_replanned = False
    match file.path.suffix.lower():
        case ".json":
            document = json_document(file)
            listed, is_replanned = _json_routes(file, document), "progress" in document
        case ".csv":
            listed = _schedule_routes(file)
            node_of |= {spreadsheet_text(label): node for node, label in enumerate(instance.ids)}
        case _:
            listed = _solution_routes(file)
            node_of = {str(number): node for node, number in enumerate(solution_numbers(instance))}

    routes, vehicles, taken = [], [], set[int]()
    for vehicle, visits in listed:
        if all(node_of.get(label, inf) < instance.depots for _, label in visits):
            continue
        if vehicle is not None and 0 <= vehicle < instance.vehicles and vehicle not in taken:
            vehicles.append(vehicle)
            if not is_replanned:  # after replanning, a vehicle may go out again
                taken.add(vehicle)
        elif len(instance.fleet) > 1:
            numbers = f"a number of its own from 1 to {instance.vehicles}"
            raise file.error(f"the vehicles differ, so each route needs {numbers}", visits[0][0])
        routes.append(_customers(file, instance, vehicle, visits, node_of))
    return routes, vehicles if len(vehicles) == len(routes) else None


def read_plan_settings(path: FilePath) -> tuple[Rules | None, str | None]:
    """The rules and the rounding that a JSON plan records; None for what the file does not."""
    if not str(path).lower().endswith(".json"):
        return None, None
    file = TextFile(path)
    document = json_document(file)
    if "format_version" not in document:  # another solver's keys may mean something else
        return None, None
    try:
        check_choice("rounding", document.get("rounding"), ROUNDINGS)
        if not isinstance(settings := document.get("rule_settings", {}), dict):
            raise InputError(f"rule_settings is {quoted(settings)}, not an object")
        return Rules.of(document.get("rules", ""), **settings), document["rounding"]
    except InputError as error:
        raise file.error(str(error)) from None


def _customers(
    file: TextFile,
    instance: Instance,
    vehicle: int | None,
    visits: _Visits,
    node_of: dict[str, int],
) -> list[int]:
    for line, label in visits:
        if label not in node_of:
            raise file.error(f"the instance has no customer {quoted(label)}", line)
    kind = instance.fleet[instance.kind_of(max(vehicle or 0, 0))]
    first, last = node_of[visits[0][1]], node_of[visits[-1][1]]
    if first == kind.start and kind.end in (last, None):
        visits = visits[1:] if kind.end is None else visits[1:-1]
    for (_, label), (line, following) in pairwise(visits):
        if label == following and node_of[label] < instance.depots:
            raise file.error("this vehicle goes out twice: check the replanned plan's .json", line)
    for line, label in visits:
        if node_of[label] < instance.depots:
            end = "its last customer" if kind.end is None else quoted(instance.ids[kind.end])
            ends = f"this vehicle drives from {quoted(instance.ids[kind.start])} to {end}"
            raise file.error(
                f"{quoted(label)} is the depot, but {ends}: name both or neither", line
            )
    return [node_of[label] for _, label in visits]


def json_document(file: TextFile) -> dict[str, Any]:
    document = file.json()
    if not isinstance(document, dict):
        return {"routes": document}
    if (version := document.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise file.error(f"its format_version is {quoted(version)}; this reads {FORMAT_VERSION}")
    return document


def _json_routes(file: TextFile, document: dict[str, Any]) -> _Routes:
    routes = document.get("routes")
    if not isinstance(routes, list) or not all(isinstance(route, list) for route in routes):
        raise file.error('"routes" must be lists of ids, such as [["a", "b"], ["c"]]')
    numbers = document.get("vehicles")
    if not isinstance(numbers, list):  # another solver's may be a count
        numbers = list(range(1, len(routes) + 1))
    if len(numbers) != len(routes):
        raise file.error(f'"vehicles" has {len(numbers)} entries for {len(routes)} routes')
    return [
        (_vehicle(str(number)), [(None, str(label)) for label in route])
        for number, route in zip(numbers, routes, strict=True)
    ]


def _vehicle(label: str) -> int | None:
    return int(label) - 1 if re.fullmatch(r"\d{1,18}", label) else None


def _schedule_routes(file: TextFile) -> _Routes:
    rows = file.rows()
    for header in islice(rows, MAX_TITLE_ROWS):
        names = [cell.casefold() for cell in header.cells]
        if "vehicle" in names and "id" in names:
            break
    else:
        raise file.error("a schedule needs a header with the columns vehicle and id")
    stops: dict[str, dict[float, tuple[int | None, str]]] = {}
    for line, cells in rows:
        row = dict(zip(names, cells + [""] * len(names), strict=False))
        if not row["vehicle"]:
            if row.get("stop") or not row.get("note"):  # unserved customers have a note instead
                raise file.error(f"{quoted(row['id'])} has no vehicle", line)
            continue
        # Stops are numbered, so that a schedule sorted by another column is the same plan.
        place = plain_number(file, line, "stop", row["stop"]) if "stop" in row else line
        if place in (route := stops.setdefault(row["vehicle"], {})):
            raise file.error(f"vehicle {quoted(row['vehicle'])} has stop {place:g} twice", line)
        route[place] = line, row["id"]
    vehicles = sorted(stops, key=float) if all(map(str.isdecimal, stops)) else list(stops)
    return [(_vehicle(v), [stops[v][place] for place in sorted(stops[v])]) for v in vehicles]


def _solution_routes(file: TextFile) -> _Routes:
    routes: _Routes = []
    for line, text in file.lines():
        if route := _ROUTE.fullmatch(text):
            routes.append((_vehicle(route[1]), [(line, word) for word in route[2].split()]))
        elif not _SOLUTION_KEY.fullmatch(text):
            raise file.error(f"expected a line like 'Route #1: 3 1 2', not {quoted(text)}", line)
    if not routes and not file.text.lstrip().lower().startswith("cost"):
        raise file.error("it has no line like 'Route #1: 3 1 2', and is not named .json or .csv")
    return routes
