"""Advantages and losses, as plain functions of tensors.

Rewards and advantages are (steps, instances, episodes). A loss is given for each decision.
"""

import torch
from torch import Tensor, nn


def shared_baseline(returns: Tensor, leader_weight: float = 1.0) -> Tensor:
    """Returns (instances, episodes), standardised within each instance, as in POMO and GRPO.

    The advantage of an instance's best episode is multiplied by `leader_weight`.
    """
    spread = returns.std(-1, keepdim=True)
    # Without this, returns that differ only by rounding would get advantages of full size.
    noise = 1e-4 * returns.abs().amax(-1, keepdim=True) + 1e-12
    advantages = (returns - returns.mean(-1, keepdim=True)) / (spread + noise)
    is_leader = returns == returns.amax(-1, keepdim=True)
    return torch.where(is_leader, leader_weight * advantages, advantages)


def rollout_baseline(returns: Tensor, baseline: Tensor) -> Tensor:
    """Returns less a baseline's on each instance, (instances, 1), scaled to a mean square of 1."""
    advantages = returns - baseline
    return advantages / (advantages.square().mean().sqrt() + 1e-8)


def gae(rewards: Tensor, values: Tensor, is_decision: Tensor, gae_lambda: float) -> Tensor:
    """Generalised advantages, undiscounted. A forced step's reward goes to the decision before."""
    advantages = torch.zeros_like(rewards)
    onward = torch.zeros_like(rewards[0])  # the estimated return from the next step on
    for step in reversed(range(len(rewards))):
        onward = rewards[step] + onward
        advantages[step] = (onward - values[step]) * is_decision[step]
        onward = onward - (1 - gae_lambda) * advantages[step]
    return advantages


def clipped_policy_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """Minus PPO's clipped surrogate. At a ratio of 1 its gradient is REINFORCE's."""
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def value_loss(values: Tensor, returns: Tensor) -> Tensor:
    return nn.functional.huber_loss(values, returns, reduction="none")


def entropy(log_probs: Tensor) -> Tensor:
    """Of distributions along the last axis."""
    return -(log_probs.softmax(-1) * log_probs).sum(-1)  # on masked actions, `exp` is far slower


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """Schulman's estimate of KL(old, new), which is never negative."""
    return log_ratio.exp() - 1 - log_ratio


def moments(values: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and variance where `counted` is true. Indexing would make the host wait for a GPU."""
    count = counted.sum().clamp(min=1)
    mean = (values * counted).sum() / count
    return mean, ((values - mean).square() * counted).sum() / count


def explained_variance(predicted: Tensor, returns: Tensor, counted: Tensor | None = None) -> Tensor:
    """1 for a perfect baseline and 0 for a constant one. NaN if the returns are all alike."""
    counted = torch.ones_like(returns, dtype=torch.bool) if counted is None else counted
    variance, unexplained = (moments(each, counted)[1] for each in (returns, returns - predicted))
    return torch.where(variance > 0, 1 - unexplained / variance, torch.nan)
