"""A batch of running days that can each be restarted on a new one, and what `info` says of them."""

from typing import Any

import numpy as np

from tcvrp_env.envs.batch import EnvBatch
from tcvrp_env.envs.lazy import LazyInfo, Totals, lazy_outcomes
from tcvrp_env.envs.outcomes import totals
from tcvrp_env.live.rules import COSTS, LUCK, NOBODY
from tcvrp_env.live.step import Days
from tcvrp_env.live.task import LiveTask
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

TOTALS: Totals = {
    **{name: (name, float) for name in ("cost", *COSTS)},
    "served": ("served", int),
    "invalid_action": ("invalid", bool),
}
LISTS = ("routes", "vehicles", "departures", "unserved")
type Lists = tuple[list[Any], ...]


def draw_luck(task: LiveTask, batch: Batch, rows: Array, rng: np.random.Generator) -> Array:
    luck = np.empty(len(rows), LUCK)
    luck["seed"] = rng.integers(2**63, size=len(rows))
    luck["noise"] = rng.uniform(*task.travel_noise, len(rows))
    luck["wait_time"] = task.wait_times(batch)[rows]
    return luck


class LiveBatch(EnvBatch):
    task: LiveTask
    episodes: Days  # type: ignore[assignment]

    def set_up(self, count: int) -> None:
        self.num_actions = self.num_customers + 2
        self.episodes = Days(count, self.num_customers, self.task.vehicles)

    def place(self, slots: Array, batch: Batch, first: int, rng: np.random.Generator) -> None:
        rows = np.arange(first, first + len(slots))
        for instance in batch.originals[first : first + len(slots)]:
            self.task.check(instance)
        luck = draw_luck(self.task, batch, rows, rng)
        self.episodes.load(slots, batch, rows, luck, self.task.rules)

    def check_given(self, batch: Batch) -> None:
        """Nothing: `place` checks given and drawn instances alike."""

    def render(self, slot: int) -> Array:
        from tcvrp_env.drawing.live import live_frame

        return live_frame(self.instance(slot), self.episodes, slot)

    def why_masked(self, slot: int, action: int) -> str:
        day = self.episodes.day(slot)
        if action == DEPOT:
            return "the vehicle is at home, or has a shipment on board"
        if day.takers[action] != NOBODY:
            return "that customer is taken"
        return "that order has not appeared, does not fit, or is a shipment that is not on board"

    def outcome(self, slot: int) -> dict[str, Any]:
        """Of an episode that is over."""
        days = self.episodes
        found = lists(days.driven(slot), days.takers[slot], days.params["opening"][slot])
        return totals(days.states[slot], TOTALS) | dict(zip(LISTS, found, strict=True))

    def outcomes(self, over: Array, terminated: Array) -> LazyInfo:
        """Of the slots that are `over`, as a vector environment's `info`."""
        days = self.episodes
        arrays: tuple[Array, ...] = (days.states, days.drives, days.takers, days.params)
        states, drives, takers, params = (each.take(over, 0) for each in arrays)

        def all_lists() -> list[Lists]:
            driven = (own[:count] for own, count in zip(drives, states["drives"], strict=True))
            return [*map(lists, driven, takers, params["opening"])]

        return lazy_outcomes(terminated, states, TOTALS, LISTS, all_lists)


def lists(drives: Array, takers: Array, opening: float) -> Lists:
    """In the order of LISTS. A route is one trip, so a vehicle may have several."""
    routes, vehicles, departures = [], [], []
    under_way: dict[int, tuple[list[int], list[float]]] = {}
    for vehicle, node, departure, _ in drives.tolist():
        if vehicle not in under_way:
            under_way[vehicle] = [], []
            routes.append(under_way[vehicle][0])
            departures.append(under_way[vehicle][1])
            vehicles.append(vehicle)
        under_way[vehicle][1].append(float(opening + departure))
        if node == DEPOT:
            del under_way[vehicle]
        else:
            under_way[vehicle][0].append(node)
    return routes, vehicles, departures, (1 + np.flatnonzero(takers[1:] == NOBODY)).tolist()
