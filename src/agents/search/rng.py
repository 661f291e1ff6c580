"""Random numbers from the search's own state, so that threads share nothing."""

import numpy as np

from tcvrp_env.jit import formula
from tcvrp_env.records import Record

# Knuth's 64-bit linear congruential generator, of which only the high bits are used.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_LOW_BITS = np.uint64(32)


@formula
def uniform(run: Record) -> float:
    """In [0, 1)."""
    run.random = run.random * _MULTIPLIER + _INCREMENT
    return float(np.int64(run.random >> _LOW_BITS)) * 2.0**-32


@formula
def below(run: Record, bound: float) -> int:
    """A whole number in [0, bound)."""
    return int(uniform(run) * bound)
