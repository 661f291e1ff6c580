"""How often an episode of PDPTW-v0 meets a dead end that the mask has missed."""

import math
from collections.abc import Callable
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer

import agents
from agents.stepwise import nearest_neighbour
from experiments.common import TEST_SEED
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import FIXED_KEYS, Observation

AT_ONCE = 250
Player = Callable[[Observation], Array]  # from a batch of observations to their actions


def dead_ends(player: Player, customers: int, seed: int) -> Array:
    """For the first episode of each of AT_ONCE environments, whether it ended in one."""
    env = gym.make_vec("PDPTW-v0", AT_ONCE, num_customers=customers)
    (obs, _), over = env.reset(seed=seed), np.zeros(AT_ONCE, bool)
    met = over.copy()
    # Later episodes do not count, and their instances would each make a policy encode anew.
    first = {key: obs[key].copy() for key in FIXED_KEYS if key in obs}
    while not over.all():
        obs, _, terminated, _, info = env.step(player(obs | first))
        met |= terminated & ~over & info.get("dead_end", False)
        over |= terminated
    return met


def each_of(batch: Observation) -> list[Observation]:
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def main(
    agent: Annotated[list[str], typer.Argument(help="Runs or shipped models, played greedily.")],
    episodes: int = 1_000,
) -> None:
    rng = np.random.default_rng(TEST_SEED)
    players: dict[str, Player] = {
        "random": lambda obs: ((1 + rng.random(obs["here"].shape)) * obs["action_mask"]).argmax(1),
        "nearest neighbour": lambda obs: np.array([*map(nearest_neighbour, each_of(obs))]),
        **{name: agents.load(name).predict for name in agent},
    }
    seeds = range(TEST_SEED, TEST_SEED + math.ceil(episodes / AT_ONCE))
    for customers in (50, 100):
        for name, player in players.items():
            met = np.concatenate([dead_ends(player, customers, seed) for seed in seeds])
            margin = 1.96 * met.std() / math.sqrt(len(met))
            print(f"{customers} customers, {name}: {met.mean():.1%} ± {margin:.1%} of {len(met)}")


if __name__ == "__main__":
    typer.run(main)
