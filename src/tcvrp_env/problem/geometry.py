"""Lengths of legs, their named roundings, and flat positions for places that have none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcvrp_env.jit import Elementwise, formula

type Array = NDArray[Any]

ROUNDINGS = ("exact", "dimacs", "nearest")  # kernels know a rounding by its index here
EXACT, DIMACS, NEAREST = range(3)
EARTH_RADIUS_KM = 6371.0088
_ROUNDING_GUARD = 1e-9  # 2.3 * 10 is 22.999..., and must not be truncated to 22
_LANDMARKS = 200


@formula
def straight_line(
    x0: Elementwise, y0: Elementwise, x1: Elementwise, y1: Elementwise
) -> Elementwise:
    return np.sqrt((x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0))


@formula
def great_circle(
    lat0: Elementwise, lon0: Elementwise, lat1: Elementwise, lon1: Elementwise
) -> Elementwise:
    """Kilometres between two places given in degrees."""
    north = np.sin(np.radians(lat1 - lat0) / 2)
    east = np.sin(np.radians(lon1 - lon0) / 2)
    haversine = north**2 + np.cos(np.radians(lat0)) * np.cos(np.radians(lat1)) * east**2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))


@formula
def rounded(length: Elementwise, rounding: int) -> Elementwise:
    """DIMACS truncates to a tenth; "nearest" gives whole numbers and rounds halves up."""
    if rounding == DIMACS:
        return np.floor(length * 10 + _ROUNDING_GUARD) / 10
    if rounding == NEAREST:
        return np.floor(length + 0.5 + _ROUNDING_GUARD)
    return length


@formula
def leg_length(
    x0: Elementwise,
    y0: Elementwise,
    x1: Elementwise,
    y1: Elementwise,
    geographic: bool,
    rounding: int,
) -> Elementwise:
    length = great_circle(x0, y0, x1, y1) if geographic else straight_line(x0, y0, x1, y1)
    return rounded(length, rounding)


def project(lat_lon: Array) -> Array:
    """(nodes, 2) degrees to kilometres east and north of the first node."""
    north, east = (lat_lon - lat_lon[0]).T
    east = ((east + 180) % 360 - 180) * np.cos(np.radians(lat_lon[:, 0].mean()))
    flat: Array = EARTH_RADIUS_KM * np.radians(np.stack([east, north], axis=1))
    return flat


def embed(distances: Array) -> Array:
    """(nodes, 2) positions whose distances resemble a matrix's: multidimensional scaling.

    Scaling a few landmarks and placing the rest by their distances to those keeps the work linear.
    """
    landmarks = np.unique(np.linspace(0, len(distances) - 1, _LANDMARKS).astype(int))
    squared = ((distances[:, landmarks] + distances[landmarks].T) / 2) ** 2
    centred = squared - squared[landmarks].mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(-centred[landmarks] / 2)
    spreads, axes = spreads[:-3:-1], axes[:, :-3:-1]
    spreads = np.where(spreads > 1e-12 * spreads[0], spreads, np.inf)  # places on one line
    positions: Array = (centred[0] - centred) @ axes / (2 * np.sqrt(spreads))
    # An axis has no sign of its own; fixing it makes positions independent of the units.
    positions *= np.where(positions.sum(axis=0) < 0, -1, 1)
    return positions


def stretch_to_fit(positions: Array, distances: Array) -> Array:
    """Rescale positions to a matrix's units, judged by the legs from the first node."""
    drawn = np.linalg.norm(positions - positions[0], axis=1).sum()
    driven = (distances[0].sum() + distances[:, 0].sum()) / 2
    stretched: Array = positions * (driven / drawn if drawn > 0 else 1.0)
    return stretched
