"""Search's plans as a Minari dataset, for offline RL. `plan.actions` is a plan as an episode.

python examples/minari_dataset.py --episodes 1000
"""

import argparse

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

import agents


def demonstration(env, seed):
    observations, rewards, ends = [env.reset(seed=seed)[0]], [], []
    plan = agents.solve(env.instance, env.rules, "search", iterations=2000)
    for action in plan.actions:
        obs, reward, terminated, _, _ = env.step(action)
        observations.append(obs)
        rewards.append(reward)
        ends.append(terminated)
    return EpisodeBuffer(
        seed=seed,
        observations={key: np.stack([obs[key] for obs in observations]) for key in observations[0]},
        actions=plan.actions,
        rewards=rewards,
        terminations=ends,
        truncations=[False] * len(ends),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--name", default="tcvrp/vrptw/search-v0")
    args = parser.parse_args()

    env = gym.make("tcvrp_env:VRPTW-v0", on_invalid="raise")
    dataset = minari.create_dataset_from_buffers(
        args.name,
        [demonstration(env, seed) for seed in range(args.episodes)],
        env=env,
        eval_env=env,
        algorithm_name="ruin and recreate",
        description="Plans of tcvrp's search, as episodes.",
    )
    cost = -np.mean([episode.rewards.sum() for episode in dataset])
    print(f"{dataset.total_steps} steps at a mean cost {cost:.3f}, in {dataset.storage.data_path}")
