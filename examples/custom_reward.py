"""A reward of your own: one function from a batch of steps to a batch of rewards.

python examples/custom_reward.py
tcvrp train --env VRPTW-v0 --reward examples/custom_reward.py:fewer_vehicles
"""

import gymnasium as gym

from agents.stepwise import nearest_neighbour

VEHICLE_PRICE = 2.0


def fewer_vehicles(step):
    """The built-in reward, less a price for every route. See `tcvrp_env.rewards.Step`."""
    return -step.cost - VEHICLE_PRICE * step.routes


if __name__ == "__main__":
    env = gym.make("tcvrp_env:VRPTW-v0", reward=fewer_vehicles)
    obs, info = env.reset(seed=0)
    total, terminated = 0.0, False
    while not terminated:
        obs, reward, terminated, _, info = env.step(nearest_neighbour(obs))
        total += reward
    # The reward changes what is learned, never the cost that is reported.
    print(f"return {total:.3f}, cost {info['cost']:.3f}, {len(info['routes'])} routes")
