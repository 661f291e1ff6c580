"""The largest value that still counts as within a limit. Mask, search and judge all go by these."""

from tcvrp_env.jit import Elementwise, formula, minimum

RELATIVE = 1e-9
_FLOAT32 = 2e-7  # covers loads that add up to a capacity and were each stored in single precision
_ROUNDING = 1e-13  # of float64 sums, on a clock whose origin is far off


@formula
def load_limit(capacity: Elementwise) -> Elementwise:
    """Whole numbers are compared exactly, however large."""
    return capacity + minimum(_FLOAT32 * capacity, 0.25)


@formula
def time_limit(limit: Elementwise, long_leg: Elementwise, origin: Elementwise) -> Elementwise:
    """`limit` counts from `origin`, and `long_leg` is the time of `Instance.extent`."""
    return limit + RELATIVE * long_leg + _ROUNDING * (abs(limit) + abs(origin))


@formula
def distance_limit(limit: Elementwise) -> Elementwise:
    return limit * (1 + RELATIVE)
