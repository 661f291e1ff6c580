"""Saved Stable-Baselines3 models, and any model as a function of the observation."""

from os import PathLike
from typing import Any

import gymnasium as gym
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from agents.policy.agent import Agent
from agents.sb3.policy import MaskableAttentionPolicy
from agents.stepwise import Act
from tcvrp_env import InputError
from tcvrp_env.step.observation import Observation


def load_model(
    path: str | PathLike[str], env: gym.Env[Any, Any] | VecEnv | None = None
) -> MaskablePPO:
    """A saved MaskablePPO. With our network, `env` may have another number of customers.

    SB3's files hold pickles, so load only those you trust.
    """
    names = () if env is None else ("observation_space", "action_space")
    spaces = {name: getattr(env, name) for name in names}
    return MaskablePPO.load(str(path), env, custom_objects=spaces)


def as_function(model: BaseAlgorithm) -> Act:
    """The model's deterministic action, with the mask if its algorithm takes one."""
    if isinstance(model.policy, MaskableAttentionPolicy):
        return Agent(model.policy.network).predict  # SB3's own refuses any other size
    trained_nodes = int(model.action_space.n)  # type: ignore[attr-defined]

    def act(obs: Observation) -> Any:
        if (nodes := len(obs["action_mask"])) != trained_nodes:
            raise InputError(
                f"the model takes {trained_nodes - 1} customers, not {nodes - 1}: "
                "only MaskableAttentionPolicy runs at any size"
            )
        masks = {"action_masks": obs["action_mask"]} if isinstance(model, MaskablePPO) else {}
        return model.predict(obs, deterministic=True, **masks)[0]

    return act
