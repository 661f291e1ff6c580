"""What `info` says of an episode, in the single and in the vector environment."""

from operator import itemgetter
from typing import Any

import numpy as np

from tcvrp_env.envs.lazy import LazyInfo, ListArray
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import COST_PARTS, split_actions
from tcvrp_env.step.compiled import UNSERVED, Episodes

# The numbers in `info`, each with its field of the state and its type.
TOTALS: dict[str, tuple[str, type]] = {
    **{name: (name, float) for name in ("cost", *COST_PARTS)},
    "served": ("served", int),
    "invalid_action": ("invalid", bool),
    "dead_end": ("dead_end", bool),
}
INFO_MODES = ("final", "totals")  # all at the last step; or the numbers so far, at every step
LISTS = ("routes", "vehicles", "unserved")
Lists = tuple[list[list[int]], list[int], list[int]]


def totals(episodes: Episodes) -> dict[str, Any]:
    """Of the first episode."""
    state = episodes.states[0]
    return {key: kind(state[field]) for key, (field, kind) in TOTALS.items()}


def lists(actions: list[int], unserved: Array, counts: list[int]) -> Lists:
    """`unserved` is a flag for each node, and `counts` the vehicles of each kind."""
    return *split_actions(actions, counts), unserved.nonzero()[0].tolist()


def outcome(episodes: Episodes) -> dict[str, Any]:
    """Of the first episode, which is over."""
    counts = episodes.tables.fleets["count"][0].astype(int).tolist()
    values = lists(episodes.actions(0), episodes.flags[0, UNSERVED], counts)
    return totals(episodes) | dict(zip(LISTS, values, strict=True))


def batch_totals(episodes: Episodes) -> dict[str, Any]:
    """Of all episodes, with the masks that Gymnasium's vector environments add."""
    info: dict[str, Any] = {
        key: episodes.states[field].astype(kind) for key, (field, kind) in TOTALS.items()
    }
    return info | {f"_{key}": np.ones(len(episodes.states), bool) for key in TOTALS}


def batch_outcomes(episodes: Episodes, over: Array, terminated: Array) -> LazyInfo:
    """As `SyncVectorEnv` would gather the single environments' last infos."""
    # `take` copies whole records, and so is several times as quick as indexing.
    states, trails = episodes.states.take(over), episodes.trails.take(over, 0)
    flags, fleets = episodes.flags.take(over, 0), episodes.tables.fleets.take(over, 0)
    is_over = terminated.copy()

    built: list[Lists] = []

    def all_lists() -> list[Lists]:
        if not built:
            taken = [
                trail[:steps]
                for trail, steps in zip(trails.tolist(), states["steps"].tolist(), strict=True)
            ]
            built.extend(
                map(lists, taken, flags[:, UNSERVED], fleets["count"].astype(int).tolist())
            )
        return built

    def build(key: str) -> Array:
        if key.startswith("_"):
            return is_over.copy()
        if key in TOTALS:
            field, kind = TOTALS[key]
            values: Array = np.zeros(len(is_over), kind)
            values[over] = states[field]
            return values
        column = np.empty(len(is_over), object)  # of None
        column[over] = np.fromiter(map(itemgetter(LISTS.index(key)), all_lists()), object)
        return column.view(ListArray)

    return LazyInfo.of(_BATCH_KEYS, build)


_BATCH_KEYS = tuple(prefix + key for key in (*TOTALS, *LISTS) for prefix in ("", "_"))
