"""What the algorithms that learn prices of waiting share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.dispatch.agent import DispatchAgent
from agents.dispatch.env import DispatchEnv
from agents.training.algorithm import Algorithm
from tcvrp_env.dispatch import Day


class DispatchAlgorithm(Algorithm):
    """Subclass it and write `update`. `self.agent` acts with the weights that are being trained."""

    envs: Sequence[Any]  # type: ignore[assignment]

    def set_up(self) -> None:
        self.source: DispatchEnv = self.envs[0]
        self.agent = DispatchAgent(self.actor.policy)

    def new_days(self, rng: np.random.Generator) -> list[Day]:
        """This process's share of an update's `batch_size`."""
        count = max(self.settings.batch_size // self.group.size, 1)
        return [Day(self.source.cities.draw(own), own) for own in rng.spawn(count)]
