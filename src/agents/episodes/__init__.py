"""Batches of episodes, from our own step or from any Gymnasium environment."""

from agents.episodes.protocol import Environment, EpisodeBatch
from tcvrp_env.step.observation import FIXED_KEYS

__all__ = ["FIXED_KEYS", "Environment", "EpisodeBatch"]
