"""Steps per second at 50 customers: the environment's own time, resets included."""

import json
import subprocess
import time
import timeit
from pathlib import Path

import gymnasium as gym
import numpy as np
import typer
from stable_baselines3.common.vec_env import DummyVecEnv

from agents.sb3 import RoutingVecEnv

REPEATS = 5  # the best counts, for us and for the peers


def rate(reset, step, envs: int, steps: int) -> float:
    """Choose random legal actions once, then time their replay from the same seed."""
    rng, obs, actions = np.random.default_rng(0), reset(), []
    for _ in range(steps):
        mask = obs["action_mask"]
        actions.append(((1 + rng.random(mask.shape)) * mask).argmax(-1))
        obs = step(actions[-1])
    fastest = np.inf
    for _ in range(REPEATS):
        reset()
        started = time.perf_counter()
        for action in actions:
            obs = step(action)
        fastest = min(fastest, time.perf_counter() - started)
    return envs * steps / fastest


def single(env_id: str = "TCVRP-v0") -> float:
    env = gym.make(env_id)

    def step(action):
        obs, _, terminated, _, _ = env.step(action)
        return env.reset()[0] if terminated else obs

    return rate(lambda: env.reset(seed=0)[0], step, 1, 20_000)


def vector(envs: int, env_id: str = "TCVRP-v0", copy: bool = True) -> float:
    env = gym.make_vec(env_id, envs, copy=copy)
    return rate(lambda: env.reset(seed=0)[0], lambda actions: env.step(actions)[0], envs, 500)


def states() -> float:
    """Pairs of `get_state` and `set_state`."""
    env = gym.make("TCVRP-v0")
    env.reset(seed=0)
    times = timeit.repeat(lambda: env.set_state(env.get_state()), number=2000, repeat=REPEATS)
    return 2000 / min(times)


def sb3(env) -> float:
    def reset():
        env.seed(0)
        return env.reset()

    return rate(reset, lambda actions: env.step(actions)[0], env.num_envs, 100)


def main(peers: Path | None = None) -> None:
    """--peers is the python of another environment, which has rl4co and jumanji."""
    rates = {
        "gym.make": single(),
        "get and set state": states(),
        "make_vec, 64": vector(64),
        "make_vec, 1024": vector(1024),
        "the same, copy=False": vector(1024, copy=False),
        "MTVRP-v0, 1024": vector(1024, "MTVRP-v0"),
        "PDPTW-v0, 1024": vector(1024, "PDPTW-v0"),
        "RoutingVecEnv, 256": sb3(RoutingVecEnv("TCVRP-v0", 256)),
        "DummyVecEnv, 256": sb3(DummyVecEnv([lambda: gym.make("TCVRP-v0")] * 256)),
    }
    if peers:
        script = Path(__file__).parent / "peers/step_rate.py"
        rates |= json.loads(subprocess.check_output([peers, script]).splitlines()[-1])
    for name, steps_per_second in rates.items():
        print(f"{name:20} {steps_per_second:12,.0f}")


if __name__ == "__main__":
    typer.run(main)
