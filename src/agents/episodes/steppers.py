"""Stepping many Gymnasium episodes at once: on single environments, or on a vector one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from tcvrp_env import InputError, Instance
from tcvrp_env.problem.geometry import Array

# From a key and some places among the episodes that were stepped to their values of that entry.
type Entries = Callable[[str, slice], Any]


class Start(NamedTuple):
    """What an episode is reset with."""

    seed: int
    instance: Instance | None = None


class Step(NamedTuple):
    entries: Entries
    rewards: Any
    ends: dict[int, dict[str, Any]]  # the last info of those that ended, by their place among these


class Stepper(Protocol):
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    sample: Any  # the environment that plays a lone episode; attributes are read from it

    def reset(self, starts: Sequence[Start]) -> Entries: ...
    def step(self, running: Array, actions: Array) -> Step:
        """Step the episodes at the indices `running`, each with its own one of `actions`."""


class SingleStepper:
    """An environment for each episode. Unlike `SyncVectorEnv` it skips those that have ended."""

    def __init__(self, make: Callable[[], gym.Env[Any, Any]], first: gym.Env[Any, Any]) -> None:
        self._make, self._envs, self.sample = make, [first], first
        self.observation_space, self.action_space = first.observation_space, first.action_space

    def reset(self, starts: Sequence[Start]) -> Entries:
        while len(self._envs) < len(starts):
            self._envs.append(self._make())
            if self._envs[-1].unwrapped is self.sample.unwrapped:
                raise InputError("the function must make a new environment each time it is called")
        observations = [
            env.reset(seed=seed, options=None if instance is None else {"instance": instance})[0]
            for env, (seed, instance) in zip(self._envs, starts, strict=False)
        ]
        return _entries_of(observations)

    def step(self, running: Array, actions: Array) -> Step:
        envs, observations, rewards, ends = self._envs, [], list[Any](), {}
        for index, action in zip(running.tolist(), actions.tolist(), strict=True):
            obs, reward, terminated, truncated, info = envs[index].step(action)
            if terminated or truncated:
                ends[len(rewards)] = info
            observations.append(obs)
            rewards.append(reward)
        return Step(_entries_of(observations), rewards, ends)


def _entries_of(observations: list[Any]) -> Entries:
    return lambda key, places: [obs[key] for obs in observations[places]]


class VectorStepper:
    """A vector environment for each number of episodes. What follows an autoreset is ignored."""

    def __init__(self, make: Callable[[int], VectorEnv[Any, Any, Any]]) -> None:
        self._make, self.sample = make, make(1)
        self._envs = {1: self.sample}
        self.observation_space = self.sample.single_observation_space
        self.action_space = self.sample.single_action_space
        if self.sample.metadata.get("autoreset_mode") is AutoresetMode.DISABLED:
            raise InputError("the vector environment must reset by itself: enable its autoreset")

    def reset(self, starts: Sequence[Start]) -> Entries:
        if len(starts) not in self._envs:
            self._envs[len(starts)] = self._make(len(starts))
        self._env, (seeds, instances) = self._envs[len(starts)], zip(*starts, strict=True)
        options = None if instances[0] is None else {"instances": list(instances)}
        self._obs, _ = self._env.reset(seed=list(seeds), options=options)  # type: ignore[arg-type]
        return lambda key, places: self._obs[key][places]

    def step(self, running: Array, actions: Array) -> Step:
        every = np.argmax(self._obs["action_mask"], -1)  # a legal action for the ignored ones
        every[running] = actions
        self._obs, rewards, terminated, truncated, info = self._env.step(every)
        info = info.get("final_info", info)
        ends = {
            int(place): {
                key: values[running[place]]
                for key, values in info.items()
                if isinstance(values, np.ndarray)
                and f"_{key}" in info
                and info[f"_{key}"][running[place]]
            }
            for place in np.flatnonzero((terminated | truncated)[running])
        }
        return Step(lambda key, places: self._obs[key][running[places]], rewards[running], ends)
