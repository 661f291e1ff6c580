"""Imitation and then PPO, within one budget and on one schedule of the learning rate."""

from agents.training.imitation import Imitation
from agents.training.ppo import PPO


class ImitationThenPPO(Imitation, PPO):
    """Search teaches good routes quickly. PPO then teaches how to go on from one's own mistakes."""

    def update(self, number: int, progress: float) -> dict[str, float]:
        phase = Imitation if progress < self.settings.imitation_share else PPO
        return phase.update(self, number, progress)
