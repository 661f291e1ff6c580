"""A variant as a wrapper: no route may be longer than `limit`, as for an electric vehicle.

make train ENV=examples/range_limit.py:make
"""

import gymnasium as gym
import numpy as np

LIMIT = 2.83  # just enough to reach any customer in the unit square, and to return
OPTIONS = {"horizon": 10, "capacity": 100}  # so that it is the range that ends most routes


class RangeLimit(gym.Wrapper):
    def __init__(self, env, limit):
        super().__init__(env)
        self.limit = limit  # in the unit of obs["distance"]
        spare = gym.spaces.Box(-np.inf, limit, (env.action_space.n,), np.float32)
        self.observation_space = gym.spaces.Dict({**env.observation_space, "spare_range": spare})

    def reset(self, **keywords):
        obs, info = self.env.reset(**keywords)
        return self.observe(obs, self.limit), info

    def step(self, action):
        left = self.left - self.legs[action] if action else self.limit
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self.observe(obs, left), reward, terminated, truncated, info

    def observe(self, obs, left):
        """Adds the range that would be left at home after each node, and masks by it."""
        self.left, self.legs = left, obs["distance"]
        obs["spare_range"] = spare = left - obs["distance"] - obs["home_distance"]
        obs["action_mask"][1:] &= spare[1:] >= 0
        self.mask = obs["action_mask"]
        return obs

    def action_masks(self):
        """Only for MaskablePPO, which would otherwise get the inner environment's."""
        return self.mask.astype(bool)


def make(limit=LIMIT, **options):
    return RangeLimit(gym.make("tcvrp_env:VRPTW-v0", **OPTIONS | options), limit)
