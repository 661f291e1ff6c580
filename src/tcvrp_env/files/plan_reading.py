"""Routes from a plan file, ours or another solver's, as rows of an instance."""

import re
from itertools import islice
from typing import Any
from unicodedata import normalize

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.numerals import plain_number
from tcvrp_env.files.plan_writing import FORMAT_VERSION, solution_numbers, spreadsheet_text
from tcvrp_env.files.text import MOST_TITLE_ROWS, FilePath, TextFile, quoted
from tcvrp_env.problem.geometry import ROUNDINGS
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.rules import Rules

_Visits = list[tuple[int | None, str]]  # one route's labels, each with its line if it has one
_ROUTE = re.compile(r"route\s*#?\s*\d+\s*:(.*)", re.IGNORECASE)
_SOLUTION_KEY = re.compile(r"(?!route\b)[a-z].*", re.IGNORECASE)  # Cost, Time and the like


def read_plan(path: FilePath, instance: Instance) -> list[list[int]]:
    """The routes in a .json, .csv or .sol file, ready for `evaluate`.

    JSON and CSV name customers by id; a VRPLIB solution counts nodes from 0.
    """
    file = TextFile(path)
    node_of = {normalize("NFC", label): node for node, label in enumerate(instance.ids)}
    node_of |= {label: node for node, label in enumerate(instance.ids)}
    match file.path.suffix.lower():
        case ".json":
            routes = _json_routes(file)
        case ".csv":
            routes = _schedule_routes(file)
            node_of |= {spreadsheet_text(label): node for node, label in enumerate(instance.ids)}
        case _:
            routes = _solution_routes(file)
            node_of = {str(number): node for node, number in enumerate(solution_numbers(instance))}
    return [nodes for visits in routes if (nodes := _customers(file, visits, node_of))]


def read_plan_settings(path: FilePath) -> tuple[Rules | None, str | None]:
    """The rules and the rounding that a JSON plan records; None for what the file does not."""
    if not str(path).lower().endswith(".json"):
        return None, None
    file = TextFile(path)
    document = _json_document(file)
    if "format_version" not in document:  # another solver's keys may mean something else
        return None, None
    try:
        check_choice("rounding", document.get("rounding"), ROUNDINGS)
        if not isinstance(settings := document.get("rule_settings", {}), dict):
            raise InputError(f"rule_settings is {quoted(settings)}, not an object")
        return Rules.of(document.get("rules", ""), **settings), document["rounding"]
    except InputError as error:
        raise file.error(str(error)) from None


def _customers(file: TextFile, visits: _Visits, node_of: dict[str, int]) -> list[int]:
    if visits and node_of.get(visits[0][1]) == node_of.get(visits[-1][1]) == DEPOT:
        visits = visits[1:-1]
    for line, label in visits:
        if label not in node_of:
            raise file.error(f"the instance has no customer {quoted(label)}", line)
        if node_of[label] == DEPOT:
            where = "which belongs at both ends of a route or at neither"
            raise file.error(f"{quoted(label)} is the depot, {where}", line)
    return [node_of[label] for _, label in visits]


def _json_document(file: TextFile) -> dict[str, Any]:
    document = file.json()
    if not isinstance(document, dict):
        return {"routes": document}
    if (version := document.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise file.error(f"its format_version is {quoted(version)}; this reads {FORMAT_VERSION}")
    return document


def _json_routes(file: TextFile) -> list[_Visits]:
    routes = _json_document(file).get("routes")
    if not isinstance(routes, list) or not all(isinstance(route, list) for route in routes):
        raise file.error('"routes" must be lists of ids, such as [["a", "b"], ["c"]]')
    return [[(None, str(label)) for label in route] for route in routes]


def _schedule_routes(file: TextFile) -> list[_Visits]:
    rows = file.rows()
    for header in islice(rows, MOST_TITLE_ROWS):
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
    return [[stops[vehicle][place] for place in sorted(stops[vehicle])] for vehicle in vehicles]


def _solution_routes(file: TextFile) -> list[_Visits]:
    routes: list[_Visits] = []
    for line, text in file.lines():
        if route := _ROUTE.fullmatch(text):
            routes.append([(line, word) for word in route[1].split()])
        elif not _SOLUTION_KEY.fullmatch(text):
            raise file.error(f"expected a line like 'Route #1: 3 1 2', not {quoted(text)}", line)
    if not routes and not file.text.lstrip().lower().startswith("cost"):
        raise file.error("it has no line like 'Route #1: 3 1 2', and is not named .json or .csv")
    return routes
