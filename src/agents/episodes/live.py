"""The fast path for `LiveVRPTW-v0`: its batched step, without the turns that decide nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from agents.episodes.protocol import Tensors
from tcvrp_env import Instance
from tcvrp_env.live import observation
from tcvrp_env.live.batch import draw_luck
from tcvrp_env.live.rules import COSTS
from tcvrp_env.live.step import Days
from tcvrp_env.live.task import LiveTask
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.compiled import RESTART


@dataclass
class LiveEpisodes:
    """An `EpisodeBatch`. The copies of a day meet the same orders and the same luck."""

    task: LiveTask
    batch: Batch
    rows: Array  # of the batch
    luck: Array  # for each of those
    copies: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.copies

    @property
    def most_steps(self) -> int:
        return 5 * self.batch.num_customers

    def select(self, instances: Sequence[int], copies: int) -> Self:
        chosen = list(instances)
        return replace(self, rows=self.rows[chosen], luck=self.luck[chosen], copies=copies)

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        rows, luck = self.rows.repeat(self.copies), self.luck.repeat(self.copies)
        self._days = Days(len(rows), self.batch.num_customers, self.task.vehicles, skips=True)
        self._days.load(np.arange(len(rows)), self.batch, rows, luck, self.task.rules)
        self._device = device
        return {}, self.step(torch.full(self.shape, RESTART))[0]

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        view, rewards, _ = self._days.step(actions.cpu().numpy().ravel())
        return observation.entries(*map(self._tensor, view)), self._tensor(rewards)

    def is_over(self) -> bool:
        return bool(self._days.states["done"].all())

    def outcomes(self) -> Tensors:
        states, params = self._days.states, self._days.params
        numbers = {name: states[name].copy() for name in ("cost", *COSTS, "steps")}
        numbers["served_share"] = states["served"] / params["customers"]
        numbers["reward_unit"] = params["scale"] * params["customers"] / 10
        return {name: self._tensor(values) for name, values in numbers.items()}

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values.reshape(*self.shape, *values.shape[1:])).to(self._device)


@dataclass(frozen=True)
class LiveEnvironment:
    """An `Environment`."""

    task: LiveTask
    held_out: Sequence[Instance] = ()  # of a user's collection; the task has the others
    fixed_keys: Sequence[str] = ()

    @property
    def observation_space(self) -> spaces.Dict:
        return self.task.observation_space

    def draw(self, rng: np.random.Generator, count: int, copies: int) -> LiveEpisodes:
        batch, rows = self.task.source.draw(rng, count), np.arange(count)
        return LiveEpisodes(self.task, batch, rows, draw_luck(self.task, batch, rows, rng), copies)
