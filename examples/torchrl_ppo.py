"""Masked PPO in TorchRL, through its Gym wrapper. Needs the extra "ecosystem".

python examples/torchrl_ppo.py --updates 50
"""

import argparse

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import GymWrapper, RewardSum, TransformedEnv
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

STEPS, MINIBATCHES, EPOCHS = 512, 4, 4
NODE_KEYS = ["distance", "home_distance", "demand", "late", "urgency"]


class NodeScorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Sequential(nn.Linear(len(NODE_KEYS), 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, action_mask, *features):
        logits = 5 * self.score(torch.stack(features, dim=-1)).squeeze(-1)
        return logits, action_mask.bool()  # the observation's mask is int8


parser = argparse.ArgumentParser()
parser.add_argument("--updates", type=int, default=50)
args = parser.parse_args()

# Without categorical_action_encoding, TorchRL's actions are one-hot.
routing = gym.make("tcvrp_env:TCVRP-v0", on_invalid="raise")
env = TransformedEnv(GymWrapper(routing, categorical_action_encoding=True), RewardSum())
env.set_seed(0)
torch.manual_seed(0)

actor = ProbabilisticActor(
    TensorDictModule(NodeScorer(), ["action_mask", *NODE_KEYS], ["logits", "mask"]),
    in_keys=["logits", "mask"],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
(vehicle_features,) = env.observation_spec["vehicle"].shape
critic = ValueOperator(
    nn.Sequential(nn.Linear(vehicle_features, 64), nn.ReLU(), nn.Linear(64, 1)), ["vehicle"]
)
add_advantages = GAE(gamma=1.0, lmbda=0.9, value_network=critic)
ppo = ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True)
optimizer = torch.optim.Adam(ppo.parameters(), lr=5e-3)

for update in range(1, args.updates + 1):
    with torch.no_grad():
        steps = add_advantages(env.rollout(STEPS, actor, break_when_any_done=False))
    for _ in range(EPOCHS):
        for rows in torch.randperm(STEPS).chunk(MINIBATCHES):
            losses = ppo(steps[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"]).backward()
            optimizer.step()
    returns = steps["next", "episode_reward"][steps["next", "done"]]
    print(f"update {update}: cost {-returns.mean():.3f}")
