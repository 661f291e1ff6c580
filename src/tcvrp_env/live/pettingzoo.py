"""`LiveVRPTW-v0` as a PettingZoo AEC environment, with an agent for each vehicle."""

import copy
import importlib.util
from typing import Any

import numpy as np
from gymnasium import spaces

from tcvrp_env.errors import InputError
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.step.observation import Observation
from tcvrp_env.tasks import LIVE

if importlib.util.find_spec("pettingzoo") is None:
    raise InputError(
        'this needs PettingZoo: pip install pettingzoo, or tcvrp\'s extra "pettingzoo"'
    )

from pettingzoo import AECEnv


class LiveAECEnv(AECEnv):  # type: ignore[misc]
    """It takes `gym.make`'s keywords. The vehicles are a team: each gets every reward, whole.

    An observation has the single environment's under "observation", beside its "action_mask".
    Only the vehicle whose turn it is has legal actions.
    """

    metadata = LiveEnv.metadata | {"name": LIVE, "is_parallelizable": False}

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.env = LiveEnv(**options)
        self.render_mode = self.env.render_mode
        self.possible_agents = [f"vehicle_{number}" for number in range(self.env.task.vehicles)]
        inner = self.env.task.observation_space
        space = spaces.Dict(observation=inner, action_mask=inner["action_mask"])
        self.observation_spaces = {agent: copy.deepcopy(space) for agent in self.possible_agents}
        self.action_spaces = {a: copy.deepcopy(self.env.action_space) for a in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        # PettingZoo's convention is to ignore options that are not known.
        known = {name: value for name, value in (options or {}).items() if name == "instance"}
        obs, info = self.env.reset(seed=seed, options=known)
        self.agents = self.possible_agents[: self.env.instance.vehicles]
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._show(obs, 0.0, False, info)

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        obs, reward, terminated, _, info = self.env.step(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._show(obs, reward, terminated, info)
        self._accumulate_rewards()

    def observe(self, agent: str) -> Observation:
        obs = {key: values.copy() for key, values in self._obs.items()}
        if agent != self.agent_selection:
            obs["action_mask"] = np.zeros_like(obs["action_mask"])
        return {"observation": obs, "action_mask": obs["action_mask"]}

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _show(self, obs: Observation, reward: float, is_over: bool, info: dict[str, Any]) -> None:
        self._obs, self.agent_selection = obs, self.possible_agents[self.env.acting_vehicle]
        self.rewards = dict.fromkeys(self.agents, reward)
        self.terminations = dict.fromkeys(self.agents, is_over)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: dict(info) for agent in self.agents}


env = LiveAECEnv  # the name that PettingZoo's own modules have
