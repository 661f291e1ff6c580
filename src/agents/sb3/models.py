"""Saved Stable-Baselines3 models, and any model as a function of the observation."""

from os import PathLike
from typing import Any

import gymnasium as gym
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from agents.stepwise import Act
from tcvrp_env.step.observation import Observation


def load_model(
    path: str | PathLike[str], env: gym.Env[Any, Any] | VecEnv | None = None
) -> MaskablePPO:
    """A saved MaskablePPO. With our network, `env` may have another number of customers.

    SB3's files hold pickles, so load only those you trust.
    """
    names = () if env is None else ("observation_space", "action_space")
    spaces = {name: getattr(env, name) for name in names}
    return MaskablePPO.load(str(path), env, custom_objects=spaces)  # type: ignore[arg-type]


def as_function(model: BaseAlgorithm) -> Act:
    """The model's deterministic action, with the mask if its algorithm takes one."""

    def act(obs: Observation) -> Any:
        masks = {"action_masks": obs["action_mask"]} if isinstance(model, MaskablePPO) else {}
        return model.predict(obs, deterministic=True, **masks)[0]

    return act
