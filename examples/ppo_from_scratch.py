"""Masked PPO in one file, on Gymnasium's vector interface.

python examples/ppo_from_scratch.py --updates 100
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import nn
from torch.distributions import Categorical

ENVS, STEPS, MINIBATCHES, EPOCHS = 64, 32, 8, 2
LEARNING_RATE, CLIP, GAE_LAMBDA, VALUE_WEIGHT = 5e-3, 0.2, 0.9, 0.1
NODE_KEYS = ("distance", "home_distance", "demand", "late", "urgency", "unserved", "action_mask")


class ActorCritic(nn.Module):
    """Embeds each node with the vehicle's state: a logit from each, the value from their mean."""

    def __init__(self, vehicle_features, width=32):
        super().__init__()
        self.embed_nodes = nn.Linear(len(NODE_KEYS), width)
        self.embed_vehicle = nn.Linear(vehicle_features, width)
        self.logit = nn.Linear(width, 1)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, nodes, vehicle, mask):
        hidden = (self.embed_nodes(nodes) + self.embed_vehicle(vehicle)[:, None]).relu()
        logits = 5 * self.logit(hidden)[..., 0]
        policy = Categorical(logits=logits.masked_fill(~mask, -torch.inf))
        return policy, 10 * self.value(hidden.mean(1))[:, 0]  # costs are some tens


def as_inputs(obs):
    nodes = np.stack([obs[key] for key in NODE_KEYS], axis=-1)
    return torch.tensor(nodes), torch.tensor(obs["vehicle"]), torch.tensor(obs["action_mask"] == 1)


@torch.no_grad()
def collect(envs, obs, network):
    """Returns the last observation, flat columns to learn from, and finished episodes' costs."""
    rows, outcomes, costs = [], [], []
    for _ in range(STEPS):
        inputs = as_inputs(obs)
        policy, value = network(*inputs)
        action = policy.sample()
        obs, reward, terminated, _, info = envs.step(action.numpy())
        rows.append((*inputs, action, policy.log_prob(action)))
        outcomes.append((value, torch.tensor(reward).float(), torch.tensor(~terminated)))
        if terminated.any():
            costs.extend(info["final_info"]["cost"][terminated])

    # Episodes are never truncated, so an end is always worth zero. Nothing is discounted.
    targets, advantage, next_value = [], 0, network(*as_inputs(obs))[1]
    for value, reward, goes_on in reversed(outcomes):
        advantage = reward - value + goes_on * (next_value + GAE_LAMBDA * advantage)
        targets.insert(0, (advantage, advantage + value))
        next_value = value
    columns = [*zip(*rows, strict=True), *zip(*targets, strict=True)]
    return obs, [torch.cat(column) for column in columns], costs


def improve(network, optimizer, columns):
    for _ in range(EPOCHS):
        for rows in torch.randperm(ENVS * STEPS).chunk(MINIBATCHES):
            *inputs, action, old_log_prob, advantage, returns = (each[rows] for each in columns)
            policy, value = network(*inputs)
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            ratio = (policy.log_prob(action) - old_log_prob).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            surrogate = torch.minimum(ratio * advantage, clipped * advantage)
            loss = VALUE_WEIGHT * nn.functional.huber_loss(value, returns) - surrogate.mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()


def train(updates):
    # In the default mode, the step after an episode's end ignores its action and only resets.
    # SAME_STEP has no such filler step, so every row may enter the loss.
    envs = gym.make_vec("tcvrp_env:TCVRP-v0", ENVS, autoreset_mode=AutoresetMode.SAME_STEP)
    obs, _ = envs.reset(seed=0)
    torch.manual_seed(0)
    network = ActorCritic(vehicle_features=obs["vehicle"].shape[-1])
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    for update in range(1, updates + 1):
        obs, columns, costs = collect(envs, obs, network)
        improve(network, optimizer, columns)
        if costs:
            print(f"update {update}: cost {np.mean(costs):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--updates", type=int, default=100)
    train(parser.parse_args().updates)
