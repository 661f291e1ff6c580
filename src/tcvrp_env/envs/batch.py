"""A batch of running episodes that can each be restarted on a new instance."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from tcvrp_env.envs.explaining import why_masked
from tcvrp_env.errors import InputError, InvalidActionError, InvalidActionWarning, check_choice
from tcvrp_env.generators.sources import check_fits
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import split_actions
from tcvrp_env.rewards import own_rewards
from tcvrp_env.step.compiled import MASK, Episodes
from tcvrp_env.step.observation import View
from tcvrp_env.step.params import check_playable
from tcvrp_env.step.tables import Tables
from tcvrp_env.tasks import Task

_STOCK_NODES = 16_384  # drawing instances in lots is cheaper; a lot has about this many nodes
_MAX_NODES, _MAX_PAIRS = 5 * 10**7, 4 * 10**8  # in all environments: about 10 GB each


class EnvBatch:
    """What the single and the vector environment share: instances, the step, masked actions."""

    def __init__(self, task: Task, count: int) -> None:
        self.task, self.num_customers = task, task.num_customers
        self.num_actions = nodes = self.num_customers + task.layout.depots
        most = min(_MAX_NODES // nodes, _MAX_PAIRS // nodes**2 if task.pairs else _MAX_NODES)
        if count > most:
            raise InputError(f"num_envs is {count:,}, but at this size the most is {most:,}")
        self.set_up(count)
        self.started = self._warned = False
        self._stock: Batch | None = None
        self._taken = 0
        self._batches = np.empty(count, object)  # each slot's instance, as a batch and a row in it
        self._rows = np.zeros(count, int)

    def set_up(self, count: int) -> None:
        self.tables = Tables(count, self.num_customers, self.task.rules, self.task.layout)
        self.episodes = Episodes(self.tables)

    def check_given(self, batch: Batch) -> None:
        check_fits(batch, self.task.layout)
        check_playable(self.task.rules, batch.features)

    def place(self, slots: Array, batch: Batch, first: int, rng: np.random.Generator) -> None:
        self.tables.load(slots, batch, first)

    def discard_stock(self) -> None:
        """Forget instances drawn ahead, so that the next ones follow from a new seed alone."""
        self._stock = None

    def load(
        self, slots: Array, rng: np.random.Generator, given: Sequence[Instance] | None = None
    ) -> None:
        """Put the instances given, or new ones, into `slots`. Their episodes must then RESTART."""
        if given is None:
            batch, first = self._take(len(slots), rng)
        else:
            batch, first = Batch.of(given), 0
            if batch.num_customers != self.num_customers:
                raise InputError(
                    f"the instance has {batch.num_customers} customers and this environment "
                    f"{self.num_customers}: make one with gym.make(..., instance=instance)"
                )
            self.check_given(batch)
        self.place(slots, batch, first, rng)
        self._batches[slots], self._rows[slots] = batch, np.arange(first, first + len(slots))
        self.started = True

    def _take(self, count: int, rng: np.random.Generator) -> tuple[Batch, int]:
        stock = self._stock
        if stock is None or self._taken + count > len(stock):
            # Lots start small, so a seed for every episode wastes nothing. Users' are drawn singly.
            grows = stock is not None and not stock.originals
            lot = min(2 * len(stock or ()), _STOCK_NODES // self.num_customers) if grows else 0
            stock = self._stock = self.task.source.draw(rng, max(lot, count))
            self._taken = 0
        self._taken += count
        return stock, self._taken - count

    def step(self, actions: Array, view: View | None = None) -> tuple[View, Array]:
        """Take int64 `actions`, which are nodes or RESTART. Returns the view and the rewards."""
        self.require_started()
        episodes, reward = self.episodes, self.task.reward
        if self.task.on_invalid == "raise":
            self._refuse_masked(actions)
        before = episodes.states if reward is None else episodes.states.copy()
        view, rewards, masked = episodes.step(actions, view)
        if masked and not self._warned:
            self._warned = True
            warnings.warn(
                'A masked action ended the episode. Choose where obs["action_mask"] is 1, as with '
                'env.action_space.sample(mask=obs["action_mask"]), or use MaskablePPO.',
                InvalidActionWarning,
                stacklevel=3,
            )
        return view, rewards if reward is None else own_rewards(reward, before, episodes.states)

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("call reset() first")

    def action_masks(self) -> Array:
        self.require_started()
        return self.episodes.flags[:, MASK].astype(bool)

    def instance(self, slot: int) -> Instance:
        self.require_started()
        instance: Instance = self._batches[slot].instance(self._rows[slot])
        return instance

    def render(self, slot: int) -> Array:
        from tcvrp_env.drawing import frame

        instance, under_way = self.instance(slot), bool(self.episodes.states["stops"][slot])
        routes, vehicles = split_actions(self.episodes.actions(slot), instance.counts)
        return frame(instance, routes, self.task.rules, under_way, vehicles)

    def out_of_range(self, action: Any) -> InvalidActionError:
        return InvalidActionError(f"action {action} is not an integer in 0..{self.num_actions - 1}")

    def _refuse_masked(self, actions: Array) -> None:
        episodes = self.episodes
        is_legal = episodes.flags[np.arange(len(actions)), MASK, actions]
        for slot in np.flatnonzero((is_legal == 0) & ~episodes.states["done"]).tolist():
            action = int(actions[slot])
            raise InvalidActionError(f"action {action} is masked: {self.why_masked(slot, action)}")

    def why_masked(self, slot: int, action: int) -> str:
        return why_masked(self.instance(slot), self.task.rules, self.episodes.actions(slot), action)


def check_reset_options(options: dict[str, Any] | None, known: Sequence[str]) -> dict[str, Any]:
    for name in options or ():
        check_choice("reset option", name, known)
    return options or {}
