"""The thesis's algorithm: REINFORCE against a frozen policy's greedy rollout (Kool et al.).

With one minibatch and one epoch, which are its defaults, PPO's loss has REINFORCE's gradient.
"""

import copy

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from agents.episodes.protocol import EpisodeBatch
from agents.policy.actor import Actor
from agents.policy.rollout import greedy, play
from agents.training import losses
from agents.training.buffer import RolloutBuffer, in_groups
from agents.training.ppo import PPO, Targets

_T_TEST_INSTANCES, _T_TEST_LEVEL = 512, 0.05


class Reinforce(PPO):
    def set_up(self) -> None:
        self.baseline = copy.deepcopy(self.actor)

    def modules(self) -> nn.Module:
        return nn.ModuleDict({"actor": self.actor, "baseline": self.baseline})

    def update(self, number: int, progress: float) -> dict[str, float]:
        metrics = super().update(number, progress)
        if (number + 1) % self.settings.baseline_every == 0:
            self._challenge_baseline(number)
        return metrics

    def targets(self, buffer: RolloutBuffer) -> Targets:
        once = buffer.episodes.select(range(buffer.episodes.shape[0]), 1)
        baseline = (self._greedy_returns(self.baseline, once) / buffer.reward_unit[:, :1]).float()
        returns = buffer.rewards.sum(0)
        advantages = losses.rollout_baseline(returns, baseline).expand_as(buffer.rewards)
        return Targets(advantages, losses.explained_variance(baseline, returns))

    def _challenge_baseline(self, number: int) -> None:
        """Replace the baseline if a paired t-test on new instances finds the policy better."""
        rng = np.random.default_rng([self.settings.seed, 0, number, 2])  # alike in all processes
        episodes = self.envs[0].draw(rng, _T_TEST_INSTANCES, 1)
        ours, theirs = (
            self._greedy_returns(actor, episodes)[:, 0].cpu()
            for actor in (self.actor, self.baseline)
        )
        if stats.ttest_rel(ours, theirs, alternative="greater").pvalue < _T_TEST_LEVEL:
            self.baseline.load_state_dict(self.actor.state_dict())

    def _greedy_returns(self, actor: Actor, episodes: EpisodeBatch) -> Tensor:
        """(instances, 1)."""
        groups = in_groups(episodes, self.memory.limits(episodes).instances)
        with self.backend.autocast():
            return torch.cat([play(actor, some, greedy).returns for some, _ in groups])
