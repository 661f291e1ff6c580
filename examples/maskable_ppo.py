"""Stable-Baselines3's MaskablePPO, with the attention network and the batched environment.

python examples/maskable_ppo.py --updates 50
"""

import argparse
from pathlib import Path

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecMonitor

import agents
from agents.sb3 import MaskableAttentionPolicy, RoutingVecEnv, TrajectoryBuffer, load_model
from agents.stepwise import nearest_neighbour
from tcvrp_env import Task

ENVS, STEPS = 32, 64

parser = argparse.ArgumentParser()
parser.add_argument("--updates", type=int, default=50)
parser.add_argument("--out", type=Path, default="runs/maskable_ppo.zip")
args = parser.parse_args()

model = MaskablePPO(
    MaskableAttentionPolicy,
    VecMonitor(RoutingVecEnv("TCVRP-v0", ENVS, num_customers=50)),
    rollout_buffer_class=TrajectoryBuffer,  # lets a minibatch encode each instance once
    n_steps=STEPS,
    batch_size=4 * STEPS,
    n_epochs=1,
    learning_rate=2e-3,
    gamma=1.0,  # the return is then minus the cost
    vf_coef=0.02,  # returns are large, and their error would drown the policy's gradient
    seed=0,
    verbose=1,
)
model.learn(args.updates * ENVS * STEPS)
args.out.parent.mkdir(parents=True, exist_ok=True)
model.save(args.out)

task = Task.of("TCVRP-v0")
planners = {"MaskablePPO": load_model(args.out), "nearest neighbour": nearest_neighbour}
print(agents.compare(task.sample(16, seed=1), planners, task.rules))
