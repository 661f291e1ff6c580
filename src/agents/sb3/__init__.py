"""Stable-Baselines3: our network as a maskable policy, a native `VecEnv`, and saved models."""

import importlib.util

from tcvrp_env import InputError

if importlib.util.find_spec("sb3_contrib") is None:
    raise InputError('this needs sb3-contrib: pip install sb3-contrib, or tcvrp\'s extra "sb3"')

from agents.sb3.buffer import TrajectoryBuffer
from agents.sb3.models import load_model
from agents.sb3.policy import MaskableAttentionPolicy
from agents.sb3.vec_env import RoutingVecEnv

__all__ = ["MaskableAttentionPolicy", "RoutingVecEnv", "TrajectoryBuffer", "load_model"]
