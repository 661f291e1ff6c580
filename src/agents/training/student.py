"""What learning by reward and by imitation share: the policy, its optimisers, a step downhill."""

import numpy as np
import torch
from torch import Tensor, nn

from agents.errors import PolicyError
from agents.policy.actor import Actor
from agents.training.distributed import Team
from agents.training.optimizer import flat_state, make_optimizers, restore_state
from agents.training.settings import Settings
from tcvrp_env import Task


class Student:
    """An update's randomness follows from the seed and its number, so resuming saves no stream."""

    def __init__(
        self, policy: nn.Module, tasks: list[Task], settings: Settings, team: Team
    ) -> None:
        self.tasks, self.settings, self.team = tasks, settings, team
        self.actor = Actor(policy).to(team.device).train()
        self.optimizers = make_optimizers(policy, settings.optimizer, settings.learning_rate)
        if not self.optimizers:
            raise PolicyError("the policy has no parameters to train")
        self._shared_actor = team.share_gradients(self.actor)
        self._on_gpu = team.device.type == "cuda"

    def state(self) -> dict[str, Tensor]:
        return flat_state(self._modules(), self.optimizers)

    def restore(self, tensors: dict[str, Tensor]) -> None:
        restore_state(tensors, self._modules(), self.optimizers)

    def _modules(self) -> nn.ModuleDict:
        return nn.ModuleDict({"actor": self.actor})

    def _task(self, number: int) -> Task:
        return self.tasks[number % len(self.tasks)]

    def _instance_count(self, number: int) -> int:
        """This process's share. Where all must be served, a larger size has fewer instances."""
        task, count = self._task(number), self.settings.instances // self.team.size
        if self.settings.sizes and task.rules.serve_all:
            count = count * min(self.settings.sizes) // task.num_customers
        return max(count, self.settings.minibatches)

    def _rng(self, number: int, stream: int = 1) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.team.rank, number, stream])

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.team.device.type, torch.bfloat16, enabled=self._on_gpu)

    def _descend(self, loss: Tensor, pace: float) -> None:
        if not loss.requires_grad:
            raise PolicyError("the policy's logits do not depend on its parameters")
        self.actor.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.actor.parameters(), 1.0, foreach=True).isfinite():
            raise PolicyError("the policy's gradient has a NaN or infinite value")
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = self.settings.learning_rate * pace
            optimizer.step()
