"""In a road matrix, telling real legs from cells that stand for "no road"."""

import numpy as np

from tcvrp_env.problem.geometry import Array

NO_ROAD = 1e100  # from here on a cell is infinite: `np.nan_to_num` makes 1.8e308 of infinity
_JUMP = 2.0  # outliers begin at a leg this many times as long as the next shorter one
_REMOTE = 100.0  # times the lower quartile of round trips: such a place may have no road at all
_WAYPOINTS = 32


def longest_typical_leg(matrix: Array) -> float:
    """The longest leg, unless it is a number such as 9999 that someone typed for "no road".

    A leg is typical if it is no longer than a way through the first node could be, or if the
    lengths rise to it without a jump.
    """
    out, back = _shortest_ways(matrix), _shortest_ways(matrix.T)
    trips = out + back
    measured = trips[(trips > 0) & np.isfinite(trips)]
    if not len(measured):
        return float(matrix.max(where=np.isfinite(matrix), initial=0))
    is_near = trips <= _REMOTE * np.quantile(measured, 0.25, method="lower")
    # The legs to a real place far off differ from each other. Typed numbers do not.
    is_typed = _are_alike(matrix[is_near]) | _are_alike(matrix.T[is_near])
    is_connected = is_near | (np.isfinite(trips) & ~is_typed)
    is_plausible = matrix <= out[is_connected].max() + back[is_connected].max()
    lengths = np.append(matrix.max(where=is_plausible, initial=0), np.unique(matrix[~is_plausible]))
    jumps = np.append(lengths[1:] > _JUMP * lengths[:-1], True)
    return float(lengths[jumps.argmax()])


def leg_cap(longest: float) -> float:
    """What a leg that is not typical counts as, wherever only its size matters."""
    return _JUMP * longest or 1.0


def with_detours(matrix: Array, longest: float) -> Array:
    """With each leg beyond `longest` replaced by a way round, for drawing a map of the places."""
    origins, targets = np.nonzero(matrix > longest)
    if not len(origins):
        return matrix
    detours = np.minimum(matrix[targets, origins], longest)
    for waypoint in np.unique(np.linspace(0, len(matrix) - 1, _WAYPOINTS).astype(int)):
        detours = np.minimum(detours, matrix[origins, waypoint] + matrix[waypoint, targets])
    mended = matrix.copy()
    mended[origins, targets] = detours
    return mended


def _are_alike(rows: Array) -> Array:
    """(columns,) true where all the rows agree."""
    alike: Array = (rows == rows[0]).all(axis=0)
    return alike


def _shortest_ways(matrix: Array) -> Array:
    """(nodes,) from the first node, by Bellman and Ford: on roads a few rounds settle it."""
    lengths: Array = matrix[0].copy()
    changed = np.arange(len(matrix))
    while len(changed):
        shorter = (lengths[changed, None] + matrix[changed]).min(axis=0)
        changed = np.flatnonzero(shorter < lengths * 0.99)
        lengths[changed] = shorter[changed]
    return lengths
