"""The spaces that an environment may have, and how a run's folder records them."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.policy.architecture import CORE_ENTRIES
from tcvrp_env import InputError
from tcvrp_env.problem.geometry import Array

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


def check_spaces(observations: gym.Space[Any], actions: gym.Space[Any]) -> spaces.Dict:
    if not isinstance(actions, spaces.Discrete) or actions.start != 0:
        raise InputError(f"the environment's actions must be Discrete, from 0, not {actions}")
    if not isinstance(observations, spaces.Dict) or "action_mask" not in observations.spaces:
        raise InputError("the environment's observation must be a Dict with an action_mask")
    for key, space in observations.items():
        if not isinstance(space, _ARRAY_SPACES):
            raise InputError(f"the entry {key!r} must be an array, not a {type(space).__name__}")
    if (shape := observations["action_mask"].shape) != (actions.n,):
        raise InputError(f"the action_mask has shape {shape}, but there are {actions.n} actions")
    return observations


def checked_mask(mask: Array) -> Array:
    """(..., actions) as int8."""
    if not ((mask == 0) | (mask == 1)).all():
        raise InputError(
            "the action_mask has values other than 0 and 1: keep it out of reach of "
            "VecNormalize (norm_obs=False) and other wrappers that rescale observations"
        )
    if not mask.any(-1).all():
        raise InputError("the action_mask is empty in an episode that has not ended")
    return mask.astype(np.int8, copy=False)


def is_routing(space: spaces.Dict) -> bool:
    """Whether it has the entries that the attention policy needs."""
    return space.keys() >= set(CORE_ENTRIES)


def flag_keys(space: spaces.Dict) -> set[str]:
    """The entries that a policy gets as int8. It gets all others as float32."""
    return {key for key, entry in space.items() if entry.dtype == np.int8} | {"action_mask"}


def space_to_json(space: spaces.Dict) -> dict[str, Any]:
    return {key: _entry_to_json(entry) for key, entry in space.items()}


def space_from_json(stored: dict[str, Any]) -> spaces.Dict:
    return spaces.Dict([(key, _entry_from_json(**entry)) for key, entry in stored.items()])


def _entry_to_json(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Box):
        low, high = (
            (bound.flat[0] if np.unique(bound).size == 1 else bound).tolist()
            for bound in (space.low, space.high)
        )
        dtype = np.dtype(space.dtype).name
        return {"kind": "Box", "low": low, "high": high, "shape": space.shape, "dtype": dtype}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    return {"kind": "MultiBinary", "n": space.n}


def _entry_from_json(kind: str, **arguments: Any) -> gym.Space[Any]:
    for name in arguments.keys() & {"low", "high"}:
        arguments[name] = np.full(arguments["shape"], arguments[name], arguments["dtype"])
    space: gym.Space[Any] = {each.__name__: each for each in _ARRAY_SPACES}[kind](**arguments)
    return space
