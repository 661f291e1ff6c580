"""PPO. By default it has no critic: an episode is compared with the others on its instance."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.errors import PolicyError
from agents.policy.rollout import Rollout, play, sampler
from agents.training import losses
from agents.training.algorithm import Algorithm, as_numbers, means
from agents.training.buffer import Batch, RolloutBuffer

# From a step's number to the uniform numbers (instances, episodes) that sample its actions.
type Noise = Callable[[int], Tensor]

_VALUE_WEIGHT = 0.5
_CHECKED_UPDATES = 10  # for noise in the policy, which a last layer of zeros hides at first


class Targets(NamedTuple):
    advantages: Tensor  # (steps, instances, episodes)
    explained_variance: Tensor  # by the baseline, of the returns
    returns: Tensor | None = None  # like the advantages: for a value head to learn, if there is one


class PPO(Algorithm):
    """An update plays whole episodes on new instances, then takes clipped steps on them."""

    def update(self, number: int, progress: float) -> dict[str, float]:
        episodes, noise = self.draw(number)
        metrics = as_numbers(self.learn(episodes, noise, self.lr_scales(number, progress)))
        # Before the first step, the ratio is 1 unless the policy is random in itself.
        is_exact = not (self.backend.on_gpu or self.backend.bfloat16)
        is_noisy = metrics.pop("first_kl") > (1e-6 if is_exact else 1e-3)
        if is_noisy and number < _CHECKED_UPDATES and not self.actor.is_ours:
            raise PolicyError(
                "the policy gave other probabilities for the same observations and weights, "
                "which breaks PPO's ratio: remove dropout, batch normalisation and other noise"
            )
        return metrics

    def draw(self, number: int) -> tuple[EpisodeBatch, Noise]:
        """All that chance decides in an update."""
        rng, count = self.rng(number), self.instance_count(number)
        episodes = self.env(number).draw(rng, count, self.settings.episodes)

        @functools.cache
        def noise(step: int) -> Tensor:
            return torch.from_numpy(rng.random(episodes.shape, np.float32))

        return episodes, noise

    def learn(self, episodes: EpisodeBatch, noise: Noise, lr_scales: Tensor) -> Tensors:
        buffer = self.collect(episodes, noise)
        targets = self.targets(buffer)
        minibatches, steps = buffer.minibatches * self.settings.epochs, []
        for minibatch, lr_scale in zip(minibatches, lr_scales, strict=True):
            # A minibatch is one batch, or several whose gradients add up if it would not fit.
            parts = (self.loss(batch, targets, lr_scale) for batch in buffer.batches(minibatch))
            steps.append(self.optimizer_step(parts, lr_scale))
        first = {"first_kl": steps[0]["kl"], "explained_variance": targets.explained_variance}
        return buffer.metrics() | means(steps) | first

    def collect(self, episodes: EpisodeBatch, noise: Noise) -> RolloutBuffer:
        def sample(some: EpisodeBatch, rows: slice, keep: bool) -> Rollout:
            choose = sampler(lambda step: noise(step)[rows])
            with self.backend.autocast():
                return play(self.actor, some, choose, record=True, keep_observations=keep)

        limits, count = self.memory.limits(episodes), self.settings.minibatches
        return RolloutBuffer(episodes, sample, limits, count, static=self.static_shapes)

    def targets(self, buffer: RolloutBuffer) -> Targets:
        returns = buffer.rewards.sum(0)
        advantages = losses.shared_baseline(returns, self.settings.leader_weight)
        explained = losses.explained_variance(returns.mean(-1, keepdim=True), returns)
        return Targets(advantages.expand_as(buffer.rewards), explained)

    def loss(self, batch: Batch, targets: Targets, lr_scale: Tensor) -> Tensors:
        """The "loss" to minimise, and what is logged beside it."""
        settings = self.settings
        with self.backend.autocast():
            log_probs, values = self.actor(batch.fixed, batch.changing, targets.returns is not None)
        log_ratio = batch.taken(log_probs) - batch.old_log_probs
        ratio, advantages = log_ratio.exp(), batch.pick(targets.advantages)

        policy_loss = batch.mean(losses.clipped_policy_loss(ratio, advantages, settings.clip))
        entropy = batch.mean(losses.entropy(log_probs))
        results = {
            "loss": policy_loss - settings.entropy * lr_scale * entropy,
            "policy_loss": policy_loss,
            "entropy": entropy,
            "kl": batch.mean(losses.approximate_kl(log_ratio.detach())),
            "clip_fraction": batch.mean((ratio.detach() - 1).abs() > settings.clip),
        }
        if targets.returns is not None:
            value_loss = batch.mean(losses.value_loss(values, batch.pick(targets.returns)))
            loss = results["loss"] + _VALUE_WEIGHT * value_loss
            results |= {"loss": loss, "value_loss": value_loss}
        return results
