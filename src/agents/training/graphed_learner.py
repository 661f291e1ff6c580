"""PPO on one GPU: each update is compiled, and replayed as a single CUDA graph."""

import torch
from torch import nn

from agents.policy.attention import AttentionPolicy
from agents.training.distributed import Team
from agents.training.graphs import Graphed, Tensors
from agents.training.learner import Learner
from agents.training.settings import Settings
from tcvrp_env import Task
from tcvrp_env.step.tensors import TensorEpisodes, table_tensors


class GraphedLearner(Learner):
    """While the device works on an update, the host draws the next one's instances."""

    static_shapes = True

    @staticmethod
    def suits(policy: nn.Module, settings: Settings, team: Team) -> bool:
        """Users' code, the other algorithms and a team's exchanges may all wait for the host."""
        is_ours = type(policy) is AttentionPolicy and settings.reward is None
        on_one_gpu = team.device.type == "cuda" and team.size == 1
        return settings.compile and settings.algo == "ppo" and is_ours and on_one_gpu

    def __init__(
        self, policy: nn.Module, tasks: list[Task], settings: Settings, team: Team
    ) -> None:
        super().__init__(policy, tasks, settings, team)
        self._shared_actor = torch.compile(self.actor.forward)
        self.actor.logits = torch.compile(self.actor.logits)  # type: ignore[method-assign]
        self._graphed = Graphed(self._iterate, team.device)
        self._drawn: dict[int, Tensors] = {}

    def _play_and_improve(self, number: int, progress: float) -> Tensors:
        inputs = self._drawn.get(number) or self._host_inputs(number)
        metrics = self._graphed(inputs | {"paces": self._paces(number, progress)})
        self._drawn = {number + 1: self._host_inputs(number + 1)}
        return metrics

    def _host_inputs(self, number: int) -> Tensors:
        tables, inputs = self._draw(number)
        return inputs | table_tensors(tables)

    def _iterate(self, inputs: Tensors) -> Tensors:
        episodes = TensorEpisodes(inputs, self.settings.episodes)
        episodes.step = torch.compile(episodes.step)  # type: ignore[method-assign]
        return self._improve(inputs, episodes)
