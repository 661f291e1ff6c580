"""Stable-Baselines3's vector interface over the batched step."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from tcvrp_env.envs.batch import check_reset_options
from tcvrp_env.envs.vector import RoutingVectorEnv
from tcvrp_env.live.envs import LiveVectorEnv
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import Observation
from tcvrp_env.tasks import LIVE


class RoutingVecEnv(VecEnv):
    """`num_envs` of `env_id`, with `gym.make`'s keywords. Wrap it in `VecMonitor` for logs."""

    def __init__(self, env_id: str = "TCVRP-v0", num_envs: int = 256, **options: Any) -> None:
        kind = LiveVectorEnv if env_id == LIVE else RoutingVectorEnv
        self.env = kind(num_envs, env_id, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> Observation:
        given = [check_reset_options(options, ["instance"]) for options in self._options]
        instances = [options["instance"] for options in given if options]
        obs, _ = self.env.reset(
            seed=self._seeds[0], options={"instances": instances} if instances else None
        )
        self._reset_seeds()
        self._reset_options()
        return obs

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, terminated, _, info = self.env.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if info:
            over, final = terminated.nonzero()[0], info["final_info"]
            outcomes = {key: final[key].take(over).tolist() for key in final if key[0] != "_"}
            outcomes["terminal_observation"] = info["final_obs"][over]
            outcomes["TimeLimit.truncated"] = [False] * len(over)
            for index, *values in zip(over.tolist(), *outcomes.values(), strict=True):
                infos[index] = dict(zip(outcomes, values, strict=True))
        return obs, rewards.astype(np.float32), terminated, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Any:
        return self.env.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "instance":
            instances = self.env.instances
            return [instances[index] for index in self._get_indices(indices)]
        owner = self if attr_name.endswith("_space") else self.env
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"{attr_name} cannot be set: give options when making the environment")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """For the vector environment's methods that give one result for each environment."""
        results = getattr(self.env, method_name)(*args, **kwargs)
        if indices is None:
            return list(results)
        return [results[index] for index in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
