"""The report's maps: where each stop lies on a square, and where its number fits."""

from typing import NamedTuple

import numpy as np

from tcvrp_env.problem.geometry import Array

SIDE, RADIUS = 400.0, 10.0  # of the square, and of a number's disc
_MARGIN = 2.5 * RADIUS
_FAR = 4.0  # times as far from the middle as three quarters of the places
_TURNS = np.arange(120)
# Where a number is tried: on its place, and then along a spiral around it.
_SPIRAL = (
    1.1 * RADIUS * np.sqrt(_TURNS)[:, None] * np.c_[np.cos(2.4 * _TURNS), np.sin(2.4 * _TURNS)]
)


class Sketch(NamedTuple):
    points: Array  # (places, 2) on the square, with y downwards
    is_off: Array  # (places,) true for one so far away that it is drawn at the edge
    scale: float  # the square's side, in the unit of the positions

    @staticmethod
    def of(positions: Array) -> "Sketch":
        reach = np.abs(positions - np.median(positions, axis=0)).max(axis=1)
        usual = np.quantile(reach, 0.75, method="lower")
        is_off = (reach > _FAR * usual) & (usual > 0) & (len(positions) > 3)
        low, high = positions[~is_off].min(axis=0), positions[~is_off].max(axis=0)
        margin = _MARGIN * (2 if is_off.any() else 1)
        zoom = (SIDE - 2 * margin) / (float((high - low).max()) or 1.0)
        offsets, edge = (positions - (low + high) / 2) * (zoom, -zoom), SIDE / 2 - 1.5 * RADIUS
        offsets *= edge / np.abs(offsets).max(axis=1, keepdims=True).clip(min=edge)
        return Sketch((SIDE / 2 + offsets).round(1), is_off, SIDE / zoom)


def labels_apart(points: Array) -> Array:
    """(places, 2): for each, the nearest spot where its disc covers no earlier one, if any."""
    spots = points.copy()
    for index in range(1, len(points)):
        tried = (points[index] + _SPIRAL).clip(RADIUS, SIDE - RADIUS)
        room = np.linalg.norm(tried[:, None] - spots[:index], axis=2).min(axis=1)
        spots[index] = tried[room.clip(max=2.1 * RADIUS).argmax()]
    return spots.round(1)
