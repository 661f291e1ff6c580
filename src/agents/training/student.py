"""What learning by reward and by imitation share: the policy, its optimisers, a step downhill."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agents.errors import PolicyError
from agents.policy.actor import Actor
from agents.training.distributed import Team
from agents.training.graphs import Tensors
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
        self._shared_actor: Callable[..., Any] = team.share_gradients(self.actor)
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
        task, count = self._task(number), self.settings.batch_size // self.team.size
        if self.settings.sizes and task.rules.serve_all:
            count = count * min(self.settings.sizes) // task.num_customers
        return max(count, self.settings.minibatches)

    def _rng(self, number: int, stream: int = 1) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.team.rank, number, stream])

    def _paces(self, number: int, progress: float) -> Tensor:
        """The learning rate's factor for each of an update's optimiser steps."""
        steps = self.settings.epochs * self.settings.minibatches
        first = number * steps + 1
        return torch.tensor([self.settings.pace(first + step, progress) for step in range(steps)])

    def _precision(self) -> torch.autocast:
        # A cast that is cached would outlive a CUDA graph's recording.
        return torch.autocast(
            self.team.device.type, torch.bfloat16, enabled=self._on_gpu, cache_enabled=False
        )

    def _descend(self, loss: Tensor, pace: Tensor) -> Tensors:
        if not loss.requires_grad:
            raise PolicyError("the policy's logits do not depend on its parameters")
        self.actor.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.actor.parameters(), 1.0, foreach=True)
        is_recorded = pace.is_cuda and torch.cuda.is_current_stream_capturing()
        for optimizer in self.optimizers:
            rate = self.settings.learning_rate * pace
            optimizer.param_groups[0].update(lr=rate, capturable=is_recorded)
            optimizer.step()
        return {"gradient_norm": norm}

    @staticmethod
    def _means(steps: list[Tensors]) -> Tensors:
        return {name: torch.stack([step[name] for step in steps]).mean() for name in steps[0]}

    @staticmethod
    def _checked(metrics: Tensors) -> dict[str, float]:
        """As numbers. This is where the host waits for the device."""
        values = torch.stack([value.double() for value in metrics.values()]).tolist()
        numbers = dict(zip(metrics, values, strict=True))
        if not math.isfinite(numbers["gradient_norm"]):
            raise PolicyError("the policy's gradient has a NaN or infinite value")
        return numbers
