"""All that training and decoding know of an environment."""

from collections.abc import Collection, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

type Tensors = dict[str, Tensor]


class EpisodeBatch(Protocol):
    """Episodes that are played side by side: the same number of copies on each instance.

    Tensors are (instances, copies, ...), but those of the fixed entries are (instances, ...).
    An episode that is over earns 0, and its `action_mask` allows action 0 alone.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """Instances and copies."""

    @property
    def most_steps(self) -> int:
        """How long an episode may be. Memory is planned by this, so an estimate will do."""

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        """Begin, each time alike. Returns the observation's fixed entries and its changing ones."""

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        """The changing entries after these legal actions, in new tensors, and the rewards."""

    def is_over(self) -> bool:
        """Whether every episode has ended."""

    def outcomes(self) -> Tensors:
        """At the end, what each episode came to: its "steps", and anything else such as "cost".

        A critic learns the rewards divided by "reward_unit", which should bring returns near 5.
        """

    def select(self, instances: Sequence[int], copies: int) -> "EpisodeBatch":
        """New episodes on some of the same instances. Only one batch is played at a time."""


@runtime_checkable
class Environment(Protocol):
    """A source of instances. Implement it to train on a batched step of your own."""

    @property
    def observation_space(self) -> spaces.Dict:
        """Of one episode, with an `action_mask`."""

    @property
    def fixed_keys(self) -> Collection[str]:
        """The entries that never change in an episode."""

    def draw(self, rng: np.random.Generator, count: int, copies: int) -> EpisodeBatch:
        """Episodes on `count` new instances of one size, which follow from `rng` alone."""
