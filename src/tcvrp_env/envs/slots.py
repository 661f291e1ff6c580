"""A row of running episodes that can each be restarted on a new instance."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from tcvrp_env.errors import InputError, InvalidActionError, InvalidActionWarning, check_choice
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.rewards import own_rewards
from tcvrp_env.step import formulas
from tcvrp_env.step.compiled import MASK, Episodes
from tcvrp_env.step.observation import View
from tcvrp_env.step.tables import DEMAND, LATE, Tables
from tcvrp_env.tasks import Task

_STOCK_NODES = 16_384  # drawing instances in lots is cheaper; a lot has about this many nodes


class Slots:
    """What the single and the vector environment share: instances, the step, masked actions."""

    def __init__(self, task: Task, count: int) -> None:
        self.task, self.num_customers = task, task.num_customers
        self.tables = Tables(count, self.num_customers, task.rules)
        self.episodes = Episodes(self.tables)
        self.view = View.empty(*self.episodes.shape)
        self.started = self._warned = False
        self._stock: Batch | None = None
        self._taken = 0
        self._batches = np.empty(count, object)  # each slot's instance, as a batch and a row in it
        self._rows = np.zeros(count, int)

    def discard_stock(self) -> None:
        """Forget instances drawn ahead, so that the next ones follow from a new seed alone."""
        self._stock = None

    def detach_view(self) -> None:
        """Leave the arrays that were handed out alone: `restart` writes into `view`."""
        legs, flags, vehicle = self.view
        self.view = View(legs.copy(), flags.copy(), vehicle.copy())

    def restart(
        self, slots: Array, rng: np.random.Generator, given: Sequence[Instance] | None = None
    ) -> None:
        """Begin new episodes in `slots`, on the instances given or on new ones."""
        if given is None:
            batch, first = self._take(len(slots), rng)
        else:
            batch, first = Batch.of(given), 0
            if batch.num_customers != self.num_customers:
                raise InputError(
                    f"the instance has {batch.num_customers} customers and this environment "
                    f"{self.num_customers}: make one with gym.make(..., instance=instance)"
                )
        self.tables.load(slots, batch, first)
        self.episodes.restart(slots, self.view)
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

    def step(self, actions: Array) -> Array:
        """Take int64 `actions` that lie in 0..n, renew `view`, and return the rewards."""
        self.require_started()
        episodes, reward = self.episodes, self.task.reward
        if self.task.on_invalid == "raise" and (slot := episodes.first_masked(actions)) >= 0:
            raise InvalidActionError(self._why_masked(slot, int(actions[slot])))
        before = episodes.states if reward is None else episodes.states.copy()
        self.view, rewards, masked = episodes.step(actions)
        if masked and not self._warned:
            self._warned = True
            warnings.warn(
                'A masked action ended the episode. Choose where obs["action_mask"] is 1, as with '
                'env.action_space.sample(mask=obs["action_mask"]), or use MaskablePPO.',
                InvalidActionWarning,
                stacklevel=3,
            )
        return rewards if reward is None else own_rewards(reward, before, episodes.states)

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("call reset() first")

    def action_masks(self) -> Array:
        self.require_started()
        return self.view.flags[:, MASK].astype(bool)

    def instance(self, slot: int) -> Instance:
        self.require_started()
        instance: Instance = self._batches[slot].instance(self._rows[slot])
        return instance

    def routes(self, slot: int) -> list[list[int]]:
        return self.episodes.routes(np.array([slot]))[0]

    def render(self, slot: int) -> Array:
        from tcvrp_env.drawing import frame

        under_way = bool(self.episodes.states["here"][slot] != DEPOT)
        return frame(self.instance(slot), self.routes(slot), self.task.rules, under_way=under_way)

    def out_of_range(self, action: Any) -> InvalidActionError:
        return InvalidActionError(f"action {action} is not an integer in 0..{self.num_customers}")

    def _why_masked(self, slot: int, node: int) -> str:
        state, nodes = self.episodes.states.view(np.recarray)[slot], self.tables.nodes[slot]
        terms = self.tables.terms.view(np.recarray)[slot]
        arrival = state.clock + self.instance(slot).legs(state.here, node)[1]
        if node == DEPOT:
            reason = "the vehicle is at the depot, and empty trips are not allowed"
        elif not self.episodes.unserved[slot, node]:
            reason = "the customer is already served"
        elif not formulas.fits(terms, state.load + nodes[DEMAND, node]):
            room = terms.capacity - state.load
            reason = f"its demand {nodes[DEMAND, node]:g} exceeds the capacity left, {room:g}"
        elif arrival > formulas.tolerant(nodes[LATE, node]):
            reason = f"its time window's deadline is missed by {arrival - nodes[LATE, node]:g}"
        else:
            reason = "the vehicle could not return from it by the depot's deadline"
        return f"action {node} is masked: {reason}"


def check_reset_options(options: dict[str, Any] | None, known: Sequence[str]) -> dict[str, Any]:
    for name in options or ():
        check_choice("reset option", name, known)
    return options or {}
