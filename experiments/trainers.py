"""MaskablePPO with an MLP and with our network, and our trainer, at equal time on TCVRP 50."""

import time

import typer
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import agents
from agents.sb3 import RoutingVecEnv, load_model
from agents.stepwise import nearest_neighbour
from experiments.common import RUNS, TEST_SEED, default_run, policy
from tcvrp_env import Task


def trained_mlp(seconds: float) -> MaskablePPO:
    path = RUNS / f"maskable-mlp-{seconds:g}s.zip"
    if not path.exists():
        env = VecNormalize(RoutingVecEnv("TCVRP-v0", 256), norm_obs=False, gamma=1.0)
        model = MaskablePPO(
            "MultiInputPolicy", env, n_steps=32, batch_size=512, n_epochs=3, gamma=1.0, seed=0,
            learning_rate=1e-3, policy_kwargs={"net_arch": [128, 128]},
        )  # fmt: skip
        end = time.perf_counter() + seconds
        model.learn(10**12, lambda *_: time.perf_counter() < end).save(path)
    return load_model(path)


def main(seconds: float = 300, count: int = 64) -> None:
    maskable, ours = default_run(seconds, algo="maskable-ppo"), default_run(seconds)
    planners = {
        "MaskablePPO, MLP, greedy": trained_mlp(seconds),
        "nearest neighbour": nearest_neighbour,
        "MaskablePPO, our network, greedy": policy(maskable, "greedy"),
        "our trainer, greedy": policy(ours, "greedy"),
        "MaskablePPO, our network, best": policy(maskable),
        "our trainer, best": policy(ours),
        "PyVRP": {"method": "pyvrp", "seconds": 1.0},
    }
    print(agents.compare(Task.of("TCVRP-v0").sample(count, TEST_SEED), planners, "tcvrp"))


if __name__ == "__main__":
    typer.run(main)
