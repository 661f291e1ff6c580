"""What `info` says of an episode, in the single and in the vector environment."""

from typing import Any

import numpy as np

from tcvrp_env.envs.lazy import LazyInfo, Totals, lazy_outcomes
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import COST_PARTS, split_actions
from tcvrp_env.step.compiled import UNSERVED, Episodes

TOTALS: Totals = {
    **{name: (name, float) for name in ("cost", *COST_PARTS)},
    "served": ("served", int),
    "invalid_action": ("invalid", bool),
    "dead_end": ("dead_end", bool),
}
INFO_MODES = ("final", "totals")  # all at the last step; or the numbers so far, at every step
LISTS = ("routes", "vehicles", "unserved")
type Lists = tuple[list[list[int]], list[int], list[int]]


def totals(state: np.void, fields: Totals) -> dict[str, Any]:
    return {key: kind(state[field]) for key, (field, kind) in fields.items()}


def lists(actions: list[int], unserved: Array, counts: list[int]) -> Lists:
    """`unserved` is a flag for each node, and `counts` the vehicles of each kind."""
    return *split_actions(actions, counts), unserved.nonzero()[0].tolist()


def outcome(episodes: Episodes) -> dict[str, Any]:
    """Of the first episode, which is over."""
    counts = episodes.tables.fleets["count"][0].astype(int).tolist()
    values = lists(episodes.actions(0), episodes.flags[0, UNSERVED], counts)
    return totals(episodes.states[0], TOTALS) | dict(zip(LISTS, values, strict=True))


def batch_totals(states: Array, fields: Totals) -> dict[str, Any]:
    """Of all episodes, with the masks that Gymnasium's vector environments add."""
    info: dict[str, Any] = {
        key: states[field].astype(kind) for key, (field, kind) in fields.items()
    }
    return info | {f"_{key}": np.ones(len(states), bool) for key in fields}


def batch_outcomes(episodes: Episodes, over: Array, terminated: Array) -> LazyInfo:
    """As `SyncVectorEnv` would gather the single environments' last infos."""
    # `take` copies whole records, and so is several times as quick as indexing.
    states, trails = episodes.states.take(over), episodes.trails.take(over, 0)
    flags, fleets = episodes.flags.take(over, 0), episodes.tables.fleets.take(over, 0)

    def all_lists() -> list[Lists]:
        steps = states["steps"].tolist()
        taken = [trail[:count] for trail, count in zip(trails.tolist(), steps, strict=True)]
        return [*map(lists, taken, flags[:, UNSERVED], fleets["count"].astype(int).tolist())]

    return lazy_outcomes(terminated, states, TOTALS, LISTS, all_lists)
