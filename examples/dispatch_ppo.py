"""Stable-Baselines3's PPO on Dispatch-v0, as it stands.

python examples/dispatch_ppo.py --updates 50
"""

import argparse

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import tcvrp_env  # noqa: F401  (registers the ids)

ENVS, STEPS = 4, 16
OPTIONS = {"orders_per_wave": 20, "max_orders": 64, "iterations": 500}  # a small shop

parser = argparse.ArgumentParser()
parser.add_argument("--updates", type=int, default=50)
args = parser.parse_args()

envs = make_vec_env("Dispatch-v0", ENVS, seed=0, env_kwargs=OPTIONS)
model = PPO(
    "MultiInputPolicy",
    VecNormalize(envs, norm_obs=False, gamma=1.0),  # rewards are seconds of driving
    n_steps=STEPS,
    gamma=1.0,
    policy_kwargs={"log_std_init": -2},  # at -1 and 1 a price turns into a command
    seed=0,
)
model.learn(args.updates * ENVS * STEPS)

env = gym.make("Dispatch-v0", **OPTIONS)
players = {
    "PPO": lambda obs: model.predict(obs, deterministic=True)[0],
    "send everything": lambda obs: np.ones(OPTIONS["max_orders"]),
}
for name, player in players.items():
    costs = []
    for seed in range(1000, 1008):
        (obs, info), terminated = env.reset(seed=seed), False
        while not terminated:
            obs, _, terminated, _, info = env.step(player(obs))
        costs.append(info["cost"])
    print(f"{name}: {np.mean(costs):,.0f} s of driving a day")
