"""The paper's algorithm: PPO with a value head, and generalised advantages."""

import torch

from agents.training import losses
from agents.training.buffer import RolloutBuffer
from agents.training.ppo import PPO, Targets
from tcvrp_env import InputError


class ActorCritic(PPO):
    def set_up(self) -> None:
        if not hasattr(self.actor.policy, "logits_and_value"):
            raise InputError("actor-critic needs a policy with encode and logits_and_value methods")

    @torch.no_grad()
    def targets(self, buffer: RolloutBuffer) -> Targets:
        values, decided = torch.zeros_like(buffer.rewards), buffer.is_decision
        for minibatch in buffer.minibatches:
            for batch in buffer.batches(minibatch):
                with self.backend.autocast():
                    values.view(-1)[batch.rows] = self.actor(batch.fixed, batch.changing, True)[1]
        raw = losses.gae(buffer.rewards, values, decided, self.settings.gae_lambda)
        mean, variance = losses.moments(raw, decided)
        returns = raw + values
        explained = losses.explained_variance(values, returns, decided)
        return Targets((raw - mean) / (variance.sqrt() + 1e-8), explained, returns)
