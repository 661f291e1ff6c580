"""A reply of OSRM's table service, saved as JSON."""

from typing import Any

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.files.contents import Contents, square
from tcvrp_env.files.text import TextFile, quoted
from tcvrp_env.problem.geometry import Array, great_circle

_UNITS = {"durations": 60.0, "distances": 1000.0}  # seconds a minute, metres a kilometre
_SLACK_KM = 0.25  # beyond the distance to the road that the reply itself reports
_NOISE = 10  # seconds or metres by which OSRM's rounding takes a very short leg below zero


def read_reply(file: TextFile, contents: Contents, needed: str) -> dict[str, Array]:
    """Its "durations" in minutes and "distances" in km, with infinity where there is no road."""
    reply = _checked_reply(file, contents)
    if needed not in reply:
        raise file.error(f"it has no {needed}: request annotations=duration,distance")
    if isinstance(estimated := reply.get("fallback_speed_cells"), list) and estimated:
        file.warn(f"OSRM found no road for {len(estimated)} of the legs, and took a straight line")
    return {
        kind: _matrix(file, reply[kind], kind, contents.ids) for kind in _UNITS if kind in reply
    }


def _checked_reply(file: TextFile, contents: Contents) -> dict[str, Any]:
    """A reply carries no ids, so its places must be those of the orders, in the same order."""
    reply = file.json()
    if not isinstance(reply, dict):
        raise file.error("a matrix in JSON must be a reply of OSRM's table service")
    if reply.get("code", "Ok") != "Ok":
        raise file.error(f"OSRM answered {quoted(reply['code'])}, not with a table")
    for end in ("sources", "destinations"):
        if not contents.geographic or not reply.get(end):
            continue
        try:
            places = [(*place["location"], place.get("distance", 0)) for place in reply[end]]
            lon, lat, metres_to_road = np.array(places, dtype=np.float64).T
        except (TypeError, KeyError, ValueError, OverflowError):
            raise file.error(f"each of {end} must have a location, [lon, lat]") from None
        if len(places) != len(contents.ids):
            raise file.error(f"it has {len(places)} {end} for {len(contents.ids)} nodes")
        ordered = contents.columns["coords"]
        apart = great_circle(lat, lon, ordered[:, 0], ordered[:, 1])
        for node in np.flatnonzero(apart > metres_to_road / 1000 + _SLACK_KM):
            raise file.error(
                f"{end}[{node}] is {apart[node]:.1f} km from {quoted(contents.ids[node])}: "
                "request the table in the order of the file's rows, each as lon,lat"
            )
    return reply


def _matrix(file: TextFile, rows: Any, kind: str, ids: list[str]) -> Array:
    try:
        matrix = square(kind, rows, len(ids))
    except InputError as error:
        raise file.error(str(error)) from None
    for origin, target in np.argwhere(matrix < -_NOISE):
        leg = f"from {quoted(ids[origin])} to {quoted(ids[target])}"
        raise file.error(f"the leg {leg} is negative: {kind} has {rows[origin][target]}")
    return np.where(np.isnan(matrix), np.inf, matrix.clip(min=0)) / _UNITS[kind]  # null became NaN
