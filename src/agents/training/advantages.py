"""How much better than expected each step turned out. All are (steps, instances, episodes)."""

import torch
from torch import Tensor


def against_siblings(rewards: Tensor, leader_weight: float) -> Tensor:
    """An episode's return, standardised among those of its instance. It needs no critic."""
    returns = rewards.sum(0)
    spread = returns.std(-1, keepdim=True)
    # Episodes that differ only by rounding must not look like a lesson.
    noise = 1e-4 * returns.abs().amax(-1, keepdim=True) + 1e-12
    advantages = (returns - returns.mean(-1, keepdim=True)) / (spread + noise)
    is_leader = returns == returns.amax(-1, keepdim=True)
    return torch.where(is_leader, leader_weight * advantages, advantages).expand_as(rewards)


def against_baseline(rewards: Tensor, baseline_returns: Tensor) -> Tensor:
    """An episode's return less that of a baseline on its instance, (instances,)."""
    advantages = rewards.sum(0) - baseline_returns[:, None]
    return (advantages / (advantages.square().mean().sqrt() + 1e-8)).expand_as(rewards)


def generalised(rewards: Tensor, values: Tensor, is_decision: Tensor, decay: float) -> Tensor:
    """GAE, undiscounted. The reward of a forced step goes to the decision before it."""
    advantages = torch.zeros_like(rewards)
    onward = torch.zeros_like(rewards[0])  # the estimated return from the next step on
    for step in reversed(range(len(rewards))):
        onward = rewards[step] + onward
        advantages[step] = (onward - values[step]) * is_decision[step]
        onward = onward - (1 - decay) * advantages[step]
    return advantages
