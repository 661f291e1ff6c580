"""A rollout rearranged for learning: each instance's decisions in one row."""

from dataclasses import dataclass

import torch
from torch import Tensor

from agents.rollout import Rollout
from tcvrp_env.step.compiled import MASK
from tcvrp_env.step.observation import Observation, changing_entries


@dataclass
class Minibatch:
    """Whole instances. Tensors are (instances, decisions, ...), padded where `real` is false."""

    fixed: Observation
    changing: Observation
    actions: Tensor
    log_probs: Tensor
    real: Tensor
    rows: Tensor  # where each decision lies among an `Experience`'s flattened steps

    def pick(self, per_step: Tensor) -> Tensor:
        """This minibatch's part of (steps, instances, episodes)."""
        return per_step.flatten()[self.rows]


class Experience:
    """Tensors are (steps, instances, episodes, ...).

    A step with one legal action teaches nothing and is no decision; that covers the filler steps
    after an episode's end.
    """

    def __init__(self, fixed: Observation, rollout: Rollout, reward_unit: Tensor) -> None:
        self.fixed = fixed
        self.blocks = [torch.stack(block) for block in zip(*rollout.views, strict=True)]
        self.actions, self.log_probs = torch.stack(rollout.actions), torch.stack(rollout.log_probs)
        self.rewards = (torch.stack(rollout.rewards) / reward_unit[:, None]).float()
        self.is_decision = self.blocks[1][..., MASK, :].sum(-1, dtype=torch.int16) > 1

    def minibatches(self, count: int) -> list[Minibatch]:
        rows = torch.arange(self.actions.numel(), device=self.actions.device)
        rows = rows.view_as(self.actions).transpose(0, 1).flatten(1)
        real, order = self.is_decision.flatten()[rows].sort(dim=1, descending=True, stable=True)
        rows, lengths = rows.gather(1, order), real.sum(1)
        # Instances of like length go together, so that little of a minibatch is padding.
        parts = lengths.argsort(stable=True).tensor_split(count)
        return [
            self._minibatch(part, rows[part], real[part], int(lengths[part].max()))
            for part in parts
        ]

    def _minibatch(self, instances: Tensor, rows: Tensor, real: Tensor, length: int) -> Minibatch:
        rows, real = rows[:, : max(length, 1)], real[:, : max(length, 1)]

        def picked(per_step: Tensor) -> Tensor:
            return per_step.flatten(0, 2).index_select(0, rows.flatten()).unflatten(0, rows.shape)

        changing = changing_entries(*map(picked, self.blocks))
        return Minibatch(
            fixed={key: values[instances] for key, values in self.fixed.items()},
            changing={key: values.contiguous() for key, values in changing.items()},
            actions=picked(self.actions),
            log_probs=picked(self.log_probs),
            real=real,
            rows=rows,
        )
