"""One episode of legal actions, chosen at random.

python examples/random_agent.py
"""

import gymnasium as gym

import tcvrp_env  # noqa: F401 (registers the environments)

env = gym.make("TCVRP-v0", num_customers=50)
env.action_space.seed(0)
obs, info = env.reset(seed=0)

terminated = False
while not terminated:
    action = env.action_space.sample(mask=obs["action_mask"])
    obs, reward, terminated, _, info = env.step(action)

print(f"cost {info['cost']:.3f}, with {info['served']} customers served")
print(*info["routes"], sep="\n")
