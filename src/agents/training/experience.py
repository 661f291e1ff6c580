"""A rollout rearranged for learning: each instance's decisions in one row."""

from dataclasses import dataclass

import torch
from torch import Tensor

from agents.policy.rollout import Rollout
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

    def minibatches(self, count: int, trim: bool = True) -> list[Minibatch]:
        """With `trim`, each is as short as it can be, which the host must ask the device."""
        rows = torch.arange(self.actions.numel(), device=self.actions.device)
        rows = rows.view_as(self.actions).transpose(0, 1).flatten(1)
        real = self.is_decision.flatten()[rows]
        if not trim:
            parts = torch.arange(len(rows), device=rows.device).tensor_split(count)
            return [self._minibatch(part, rows[part], real[part]) for part in parts]

        real, order = real.sort(dim=1, descending=True, stable=True)
        rows, lengths, minibatches = rows.gather(1, order), real.sum(1), []
        # Instances of like length go together, so that little of a minibatch is padding.
        for part in lengths.argsort(stable=True).tensor_split(count):
            length = max(int(lengths[part].max()), 1)
            minibatches.append(self._minibatch(part, rows[part, :length], real[part, :length]))
        # Nor must the longest always have the last word.
        first = int(lengths.sum()) % count
        return minibatches[first:] + minibatches[:first]

    def _minibatch(self, instances: Tensor, rows: Tensor, real: Tensor) -> Minibatch:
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
