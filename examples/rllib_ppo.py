"""Masked PPO in RLlib, sampling on local Ray workers. Needs the extra "ecosystem".

python examples/rllib_ppo.py --updates 20 --workers 2
"""

import argparse
import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

# Ray reads this on import. Despite its name, it keeps Ray on the loopback address on Linux too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import gymnasium as gym
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from torch import nn

NODE_KEYS = ("distance", "home_distance", "demand", "late", "urgency")


class MaskedNodeScorer(TorchRLModule, ValueFunctionAPI):
    """RLlib knows nothing of masks, so the module applies the observation's to its logits."""

    def setup(self):
        (vehicle_features,) = self.observation_space["vehicle"].shape
        self.score = nn.Sequential(nn.Linear(len(NODE_KEYS), 32), nn.ReLU(), nn.Linear(32, 1))
        self.value = nn.Sequential(nn.Linear(vehicle_features, 64), nn.ReLU(), nn.Linear(64, 1))

    def _forward(self, batch, **kwargs):
        obs = batch[Columns.OBS]
        logits = 5 * self.score(torch.stack([obs[key] for key in NODE_KEYS], dim=-1)).squeeze(-1)
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(obs["action_mask"] == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(batch[Columns.OBS]["vehicle"]).squeeze(-1)


@contextmanager
def local_ray(cpus):
    """Ray on this computer alone, without a dashboard or usage statistics."""
    # Even so, Ray asks the clouds' metadata services where it runs, unless this file tells it.
    with TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        with (
            patch.dict(os.environ, HOME=home, RAY_USAGE_STATS_ENABLED="0"),
            ray.init(address="local", num_cpus=cpus, include_dashboard=False),
        ):
            yield


def train(updates, workers):
    # The prefix makes each worker import tcvrp_env, which registers the id there.
    register_env("tcvrp", lambda options: gym.make("tcvrp_env:TCVRP-v0", **options))
    config = (
        PPOConfig()
        .environment("tcvrp", env_config={"on_invalid": "raise"})
        .env_runners(num_env_runners=workers, num_envs_per_env_runner=8)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedNodeScorer))
        .training(gamma=1.0, lambda_=0.9, lr=5e-3, num_epochs=4, vf_clip_param=float("inf"))
        .training(train_batch_size_per_learner=2048, minibatch_size=256)
        .debugging(seed=0)
    )
    algorithm = config.build_algo()
    for update in range(1, updates + 1):
        sampled = algorithm.train()["env_runners"]
        print(f"update {update}: cost {-sampled['episode_return_mean']:.3f}")
    algorithm.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--updates", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    with local_ray(cpus=args.workers + 1):
        train(args.updates, args.workers)
