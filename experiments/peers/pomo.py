"""Train RL4CO's POMO on VRPTW for a while, and print its gap. Needs rl4co, and not tcvrp.

Usage: python pomo.py routefinder50.npz SECONDS COUNT
"""

import sys
from datetime import timedelta

import numpy as np
import torch
from rl4co.envs import MTVRPEnv
from rl4co.models import POMO
from rl4co.utils.trainer import RL4COTrainer

path, seconds, count = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
torch.manual_seed(0)
env = MTVRPEnv(generator_params={"num_loc": 50, "variant_preset": "vrptw"}, check_solution=False)
# Small batches and a high rate: in minutes, the number of updates is what counts.
model = POMO(
    env, batch_size=16, train_data_size=30_000, val_data_size=16, test_data_size=16,
    optimizer_kwargs={"lr": 3e-4},
)  # fmt: skip
trainer = RL4COTrainer(
    max_time=timedelta(seconds=seconds), accelerator="cpu", precision="32-true", logger=False,
    limit_val_batches=0, enable_checkpointing=False, enable_progress_bar=False,
)  # fmt: skip
trainer.fit(model)

known = {key: torch.from_numpy(values[:count]).float() for key, values in np.load(path).items()}
instances = env.generator(batch_size=[count])
instances["locs"], instances["service_time"] = known["coords"], known["service"]
instances["demand_linehaul"] = known["demand"] / known["capacity"][:, None]
instances["time_windows"] = torch.stack([known["early"], known["late"]], -1)
costs = []
with torch.inference_mode():
    for part in instances.split(10):
        state = model.augment(env.reset(part))
        rewards = model.policy.eval()(state, env, phase="test", num_starts=50)["reward"]
        costs.append(-rewards.view(-1, len(part)).amax(0))
gap = torch.cat(costs).mean() / known["best_cost"].mean() - 1
print(f"{16 * trainer.global_step} instances, gap {gap:.2%}")
