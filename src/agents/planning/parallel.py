"""Decoding's passes over a CPU's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch


def side_by_side[Work, Outcome](
    function: Callable[[Work], Outcome], passes: Sequence[Work], threads: int
) -> list[Outcome]:
    """`function` of each pass. A core for each beats torch's own splitting of such small steps.

    torch has no setting for one thread alone: another that first uses it meanwhile also gets 1.
    """
    if min(threads, len(passes)) < 2:
        return list(map(function, passes))
    usual = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(function, passes))
    finally:
        torch.set_num_threads(usual)  # else threads started later would inherit the 1
