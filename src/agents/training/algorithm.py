"""What all algorithms share: the policy, its optimisers, seeds, and the optimisers' step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.protocol import Environment, Tensors
from agents.errors import PolicyError
from agents.policy.actor import Actor
from agents.training.backend import Backend
from agents.training.clock import Clock
from agents.training.distributed import ProcessGroup
from agents.training.memory import Memory
from agents.training.optimizer import flat_state, make_optimizers, restore_state
from agents.training.settings import Settings

_MAX_GRADIENT_NORM = 1.0


class Algorithm(ABC):
    """Subclass it and write `update`.

    An update's randomness follows from the seed and its number, so resuming saves no stream.
    """

    static_shapes = False  # if true, no shape may depend on a value that lies on the device

    def __init__(
        self,
        policy: nn.Module,
        envs: Sequence[Environment],
        settings: Settings,
        backend: Backend,
        group: ProcessGroup | None = None,
    ) -> None:
        self.settings, self.backend, self.group = settings, backend, group or ProcessGroup()
        self.envs = [
            replace(env, policy=policy, on_device=backend.on_gpu, multiple=backend.size_multiple)
            if isinstance(env, BuiltinEnvironment)
            else env
            for env in envs
        ]
        self.actor = Actor(policy).to(backend.device).train()
        self.optimizers = make_optimizers(policy, settings.optimizer, settings.learning_rate)
        if not self.optimizers:
            raise PolicyError("the policy has no parameters to train")
        self.memory, self.clock = Memory(self.actor, backend.memory), Clock()
        self.set_up()

    @abstractmethod
    def update(self, number: int, progress: float) -> dict[str, float]:
        """Do update `number`, from 0, with `progress` of the budget spent.

        Returns its metrics, among them the "instances" and "steps" that it played.
        """

    def set_up(self) -> None:
        """Refuse here what the algorithm cannot train, and make what else it needs."""
        return

    def modules(self) -> nn.Module:
        """All that a checkpoint holds, beside the optimisers."""
        return nn.ModuleDict({"actor": self.actor})

    def state(self) -> Tensors:
        return flat_state(self.modules(), self.optimizers)

    def restore(self, tensors: Tensors, updates: int) -> None:
        """Go on from a `state` that was saved after so many `updates`."""
        restore_state(tensors, self.modules(), self.optimizers)

    def close(self) -> None:
        """Free what must not wait for the garbage collector."""
        return

    def env(self, number: int) -> Environment:
        return self.envs[number % len(self.envs)]

    def rng(self, number: int, stream: int = 1) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.group.rank, number, stream])

    def instance_count(self, number: int) -> int:
        """This process's share. Where all must be served, a larger size has fewer instances."""
        env, sizes = self.env(number), self.settings.sizes
        count = self.settings.batch_size // self.group.size
        if sizes and isinstance(env, BuiltinEnvironment) and env.task.rules.serve_all:
            count = count * min(sizes) // env.task.num_customers
        return max(count, self.settings.minibatches)

    def lr_scales(self, number: int, progress: float) -> Tensor:
        """The learning rate's factor for each of an update's optimiser steps."""
        steps = self.settings.epochs * self.settings.minibatches
        scales = [self.settings.lr_scale(number * steps + 1 + k, progress) for k in range(steps)]
        return torch.tensor(scales, device=self.backend.device)

    def optimizer_step(self, parts: Iterable[Tensors], lr_scale: Tensor) -> Tensors:
        """One step on the sum of the parts' "loss". Returns the sums of their other entries."""
        self.actor.zero_grad()
        sums: Tensors = {}
        for part in parts:
            if not (loss := part.pop("loss")).requires_grad:
                raise PolicyError("the policy's logits do not depend on its parameters")
            loss.backward()
            sums = {name: value.detach() + sums.get(name, 0) for name, value in part.items()}
        self.group.average_gradients(self.actor)
        norm = nn.utils.clip_grad_norm_(self.actor.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        is_recorded = lr_scale.is_cuda and torch.cuda.is_current_stream_capturing()
        for optimizer in self.optimizers:
            rate = self.settings.learning_rate * lr_scale
            optimizer.param_groups[0].update(lr=rate, capturable=is_recorded)
            optimizer.step()
        return sums | {"gradient_norm": norm}


def means(steps: Sequence[Tensors]) -> Tensors:
    return {name: torch.stack([step[name] for step in steps]).mean() for name in steps[0]}


def as_numbers(metrics: Tensors) -> dict[str, float]:
    """This is where the host waits for the device."""
    values = torch.stack([value.double() for value in metrics.values()]).tolist()
    numbers = dict(zip(metrics, values, strict=True))
    if not math.isfinite(numbers["gradient_norm"]):
        raise PolicyError("the policy's gradient has a NaN or infinite value")
    return numbers
