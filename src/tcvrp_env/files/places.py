"""A sheet's coordinates, refused where they may not mean what their headings say."""

import re

import numpy as np

from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.files.sheet import Sheet
from tcvrp_env.files.text import quoted
from tcvrp_env.problem.geometry import Array, great_circle

_AXES = {"plane": ("x", "y"), "lon-lat": ("y", "x"), "lat-lon": ("x", "y")}
_FAR_KM, _FAR_FACTOR = 500, 20  # from the centre; the factor is on the median place's distance
_MAX_NAMED = 5


def read_places(
    sheet: Sheet, ids: list[str], depot: int, *, has_matrix: bool
) -> tuple[Array | None, bool]:
    """(nodes, 2) coordinates, and whether they are latitude and longitude."""
    chosen = sheet.options.coordinates
    if chosen is not None:
        check_choice("coordinates", chosen, _AXES)
        if "x" not in sheet.cells:
            raise sheet.header.error("--coordinates says what x and y are, but there are none")
    if "x" not in sheet.cells and "lat" not in sheet.cells:
        if not has_matrix or sheet.options.depot is not None:
            needed = "it needs columns x, y or lat, lon, or else a matrix (--durations)"
            raise sheet.header.error(f"{needed}: {sheet.header.naming('lat', 'lon')}")
        return None, False
    geographic = "lat" in sheet.cells or chosen not in (None, "plane")
    axes = ("lat", "lon") if "lat" in sheet.cells else _AXES[chosen or "plane"]
    if (given := sheet.options.depot) is not None:
        for axis in axes:
            sheet.cells[axis][depot] = "0"  # these cells may be empty, and are replaced below
    coords = np.stack([sheet.numbers(axis, below_thousand=geographic) for axis in axes], axis=1)
    if given is not None:
        coords[depot] = _place(given)
    if geographic and not sheet.options.far_places and _within_degrees(coords):
        _refuse_far_places(sheet, ids, coords)
    if not geographic and chosen is None and not has_matrix and _look_like_degrees(coords):
        remedy = "give --coordinates lon-lat (x is longitude), lat-lon or plane"
        raise sheet.header.error(f"x and y could be degrees: {remedy}")
    return coords, geographic


def _place(given: str | tuple[float, float]) -> list[float]:
    try:
        parts = re.split(r"\s*[,;\s]\s*", given.strip()) if isinstance(given, str) else given
        first, second = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"depot is {quoted(given)}, not two numbers such as 52.09,5.08") from None
    return [first, second]


def _within_degrees(lat_lon: Array) -> bool:
    return bool((np.abs(lat_lon) <= (90, 180)).all())


def _look_like_degrees(coords: Array) -> bool:
    """Places on a plane lie around its origin or beside it; a town's are a cluster far from it."""
    finely_given = not np.array_equal(coords, coords.round(1))
    offset, extent = np.abs(coords).min(axis=0).max(), np.ptp(coords, axis=0).max()
    in_range = _within_degrees(coords) or _within_degrees(coords[:, ::-1])
    return bool(in_range and finely_given and offset > max(extent, 1))


def _refuse_far_places(sheet: Sheet, ids: list[str], coords: Array) -> None:
    """Swapped coordinates, a lost sign and a geocoder's 0, 0 all land far from the rest."""
    lat, lon = coords.T
    centre = np.argmin(great_circle(lat, lon, *np.median(coords, axis=0)))
    km = great_circle(lat, lon, *coords[centre])
    far = np.flatnonzero(km > max(_FAR_KM, _FAR_FACTOR * np.quantile(km, 0.5, method="lower")))
    if len(far):
        named = ", ".join(f"{quoted(ids[row])} ({km[row]:,.0f} km)" for row in far[:_MAX_NAMED])
        more = f" and {len(far) - _MAX_NAMED} more" if len(far) > _MAX_NAMED else ""
        remedy = "check for swapped or missing lat and lon, or give --far-places"
        message = f"far from {quoted(ids[centre])} and the rest: {named}{more}; {remedy}"
        raise sheet.file.error(message, sheet.lines[far[0]])
