"""The flags that `tcvrp solve`, `check`, `replan` and `dispatch` share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

type _Flags = dict[str, tuple[Any, str]]  # each flag's type and help
type _Command = Callable[..., None]

READING: _Flags = {  # keywords of `tcvrp_env.read`
    "rounding": (str, "Of every leg: exact (the default), dimacs or nearest."),
    "capacity": (float, "Of one vehicle. A sheet with loads needs it."),
    "vehicles": (int, "By default the file's, or no limit."),
    "speed": (float, "km/h with lat and lon, else length per time."),
    "durations": (Path, "Travel times: labelled CSV or OSRM JSON."),
    "distances": (Path, "Distances: labelled CSV or OSRM JSON."),
    "worksheet": (str, "Which one of a workbook has the orders."),
    "depot": (str, "Where it is, as 52.09,5.08, if the sheet has no row for it."),
    "day": (str, "The depot's hours, as 06:00-20:00."),
    "time_unit": (str, "Of windows in plain numbers: seconds, minutes, hours, days or hhmm."),
    "service_unit": (str, "Of service times: seconds, minutes, hours or days."),
    "durations_unit": (str, "Of a CSV of travel times: seconds, minutes, hours or days."),
    "coordinates": (str, "What x and y are: lon-lat, lat-lon or plane."),
    "far_places": (bool, "Accept places hundreds of km from the rest."),
}
FLEET: _Flags = {  # its keywords for vehicles, which `dispatch` lacks
    "fleet": (Path, "A sheet of vehicles."),
    "fixed_cost": (float, "Of each vehicle that leaves, as a distance."),
    "hour_cost": (float, "Of each hour that a vehicle is out, as a distance."),
    "max_shift": (float, "The longest shift, in hours."),
    "max_distance": (float, "Of one route."),
    "open_routes": (bool, "Routes end at their last stop."),
    "loading": (float, "Time at the depot before each route."),
}
FLAGS: _Flags = {
    **READING,
    **FLEET,
    "column": (list[str], "HEADING=FIELD, or HEADING=ignore. Repeatable."),
    "rules": (str, "vrptw, tcvrp, soft or soft-wait. By default the agent's or plan's, or vrptw."),
    "clock": (str, "vehicle (each starts afresh) or fleet (shared)."),
    "capacity_penalty": (float, "For each vehicle load not delivered."),
    "early_penalty": (float, "For time before a soft window."),
    "late_penalty": (float, "For time after a soft window."),
    "balance_penalty": (float, "For uneven numbers of stops."),
    "pickups_last": (bool, "No delivery follows a pickup, as in any file of type VRPB."),
    "out": (list[Path], "A .json, .csv, .geojson, .sol or .html file. Repeatable."),
    "plot": (Path, "A .png, .svg or .pdf of map and Gantt chart."),
}


def with_flags(*names: str) -> Callable[[_Command], _Command]:
    """Show typer these FLAGS in place of the command's `**flags`. One not given is None."""

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        parameters = [*own, *(_parameter(name, *FLAGS[name]) for name in names)]
        vars(command)["__signature__"] = signature.replace(parameters=parameters)
        return command

    return decorate


def _parameter(name: str, kind: Any, text: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=text)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
