"""The rollout buffer: an update's episodes, handed out in batches of whole instances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.policy.rollout import Rollout
from agents.training.memory import Limits
from agents.training.metrics import OUTCOMES
from tcvrp_env import InputError

# Records episodes that are these rows of an update's, and keeps their observations if asked.
type Player = Callable[[EpisodeBatch, slice, bool], Rollout]


class Minibatch(NamedTuple):
    """The decisions of one optimiser step. Each instance's are in a row, so it is encoded once."""

    instances: Tensor  # (instances,)
    rows: Tensor  # (instances, decisions): where each lies among the buffer's flattened steps
    valid: Tensor  # like `rows`; false for padding


@dataclass
class Batch:
    """A minibatch, or what of it fits in memory. Tensors are (instances, decisions, ...)."""

    instances: Tensor
    rows: Tensor
    weights: Tensor  # each decision's share of the whole minibatch; 0 for padding
    fixed: Tensors
    changing: Tensors
    actions: Tensor
    old_log_probs: Tensor

    def pick(self, per_step: Tensor) -> Tensor:
        """This batch's part of (steps, instances, episodes)."""
        return per_step.flatten()[self.rows]

    def taken(self, per_action: Tensor) -> Tensor:
        return per_action.gather(-1, self.actions[..., None])[..., 0]

    def mean(self, values: Tensor) -> Tensor:
        """This batch's term of the mean over the minibatch."""
        return (values * self.weights).sum()


class RolloutBuffer:
    """Tensors are (steps, instances, episodes).

    A step with one legal action is no decision, and that covers those after an episode's end.
    Observations that would not fit in memory are not kept, but replayed from the actions.
    """

    def __init__(
        self,
        episodes: EpisodeBatch,
        player: Player,
        limits: Limits,
        minibatches: int,
        *,
        static: bool = False,
    ) -> None:
        """With `static`, minibatches are not trimmed, for which the host must ask the device."""
        self.episodes, self._limits, keep = episodes, limits, limits.keeps_observations
        played = [player(some, rows, keep) for some, rows in in_groups(episodes, limits.instances)]
        self.actions = _joined([each.actions for each in played])
        self.log_probs = _joined([each.log_probs for each in played])
        self.is_decision = _joined([each.choices for each in played]) > 1
        self._raw_rewards = _joined([each.rewards for each in played])
        self.outcomes = {
            key: torch.cat([each.outcomes[key] for each in played])
            for key in played[0].outcomes
            if all(key in each.outcomes for each in played)
        }
        self.reward_unit = self.outcomes.get("reward_unit", torch.ones_like(self._raw_rewards[0]))
        self.rewards = (self._raw_rewards / self.reward_unit).float()

        self._fixed, steps = played[0].fixed, played[0].observations
        self._changing = {
            key: torch.stack([obs.pop(key) for obs in steps]).flatten(0, 2)
            for key in list(steps[0] if keep else ())
        }
        self.minibatches = self._split(minibatches, static)

    def metrics(self) -> Tensors:
        found, steps = self.outcomes, self.outcomes["steps"]
        unknown = steps.new_full((), torch.nan, dtype=torch.float64)  # all processes need each name
        means = {name: found[name].nanmean() if name in found else unknown for name in OUTCOMES}
        return means | {
            "reward": self._raw_rewards.sum(0).mean(),
            "instances": steps.new_full((), len(steps)),
            "steps": steps.sum(),
        }

    def batches(self, minibatch: Minibatch) -> Iterator[Batch]:
        weights = minibatch.valid / minibatch.valid.sum().clamp(min=1)
        count, length = self._limits.batch_shape(weights.shape[1])
        for first in range(0, len(weights), count):
            for start in range(0, weights.shape[1], length):
                part = slice(first, first + count), slice(start, start + length)
                instances, rows = minibatch.instances[part[0]], minibatch.rows[part]
                observe = self._kept if self._limits.keeps_observations else self._replayed
                yield Batch(
                    instances, rows, weights[part], *observe(instances, rows),
                    self.actions.flatten()[rows], self.log_probs.flatten()[rows],
                )  # fmt: skip

    def _split(self, count: int, static: bool) -> list[Minibatch]:
        rows = torch.arange(self.actions.numel(), device=self.actions.device)
        rows = rows.view_as(self.actions).transpose(0, 1).flatten(1)
        valid = self.is_decision.flatten()[rows]
        if static:
            parts = torch.arange(len(rows), device=rows.device).tensor_split(count)
            return [Minibatch(part, rows[part], valid[part]) for part in parts]

        valid, order = valid.sort(dim=1, descending=True, stable=True)
        rows, lengths, minibatches = rows.gather(1, order), valid.sum(1), []
        # Instances of like length go together, so that little of a minibatch is padding.
        for part in lengths.argsort(stable=True).tensor_split(count):
            length = max(int(lengths[part].max()), 1)
            minibatches.append(Minibatch(part, rows[part, :length], valid[part, :length]))
        # The order rotates, or every update would end with a step on its longest episodes.
        first = int(lengths.sum()) % count
        return minibatches[first:] + minibatches[:first]

    def _kept(self, instances: Tensor, rows: Tensor) -> tuple[Tensors, Tensors]:
        fixed = {key: values[instances] for key, values in self._fixed.items()}
        return fixed, {
            key: values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for key, values in self._changing.items()
        }

    def _replayed(self, instances: Tensor, rows: Tensor) -> tuple[Tensors, Tensors]:
        count, copies = self.episodes.shape
        episodes = self.episodes.select(instances.tolist(), copies)
        steps, copy = rows // (count * copies), rows % copies
        fixed, obs = episodes.reset(rows.device)
        changing = {key: each.new_empty(*rows.shape, *each.shape[2:]) for key, each in obs.items()}
        for step in range(int(steps.max()) + 1):
            row, column = (steps == step).nonzero(as_tuple=True)
            for key, values in changing.items():
                values[row, column] = obs[key][row, copy[row, column]]
            if not episodes.is_over():
                obs, rewards = episodes.step(self.actions[step, instances])
                if not torch.allclose(rewards, self._raw_rewards[step, instances]):
                    raise InputError(
                        "episodes this large are replayed, but the same seed and actions gave "
                        "other rewards: take all randomness from self.np_random"
                    )
        return fixed, changing


def in_groups(episodes: EpisodeBatch, size: int) -> Iterator[tuple[EpisodeBatch, slice]]:
    """The episodes of `size` instances at a time, and which rows those are."""
    count, copies = episodes.shape
    for first in range(0, count, size):
        rows = slice(first, first + size)
        yield episodes if size >= count else episodes.select(range(count)[rows], copies), rows


def _joined(groups: list[list[Tensor]]) -> Tensor:
    """Each group's steps as (steps, instances, episodes), the shorter ones padded with 0."""
    longest, stacks = max(map(len, groups)), map(torch.stack, groups)
    return torch.cat([nn.functional.pad(x, (0, 0, 0, 0, 0, longest - len(x))) for x in stacks], 1)
