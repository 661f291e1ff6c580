"""The peers' steps per second at 50 customers, as JSON. Needs rl4co and jumanji, and not tcvrp."""

import json
import time

import jax
import jumanji
import numpy as np
import torch
from jumanji.environments.routing.cvrp.generator import UniformGenerator
from rl4co.envs import CVRPTWEnv

REPEATS = 5
rng = np.random.default_rng(0)


def legal(mask):
    return ((1 + rng.random(mask.shape)) * mask).argmax(-1)


def jumanji_rate(envs, steps):
    """Compiled steps, one call each. All reset together, which spares it an autoreset wrapper."""
    env = jumanji.environments.CVRP(UniformGenerator(num_nodes=50, max_capacity=40, max_demand=10))
    batched = jax.vmap if envs > 1 else lambda function: function
    reset, step = jax.jit(batched(env.reset)), jax.jit(batched(env.step))
    keys = jax.random.split(jax.random.PRNGKey(0), envs) if envs > 1 else jax.random.PRNGKey(0)
    (state, timestep), actions = reset(keys), []
    while not np.all(timestep.last()) and len(actions) < 55:  # no episode is over before this
        actions.append(jax.numpy.asarray(legal(np.asarray(timestep.observation.action_mask))))
        state, timestep = step(state, actions[-1])

    def episode():
        state, timestep = reset(keys)
        for action in actions:
            state, timestep = step(state, action)
            jax.block_until_ready(timestep.observation.action_mask)  # an agent needs it to go on

    return best_rate(episode, envs * len(actions), steps // len(actions))


@torch.inference_mode()
def rl4co_rate(envs, steps):
    env = CVRPTWEnv(generator_params={"num_loc": 50})
    torch.manual_seed(0)
    state, actions = env.reset(batch_size=[envs]), []
    while not state["done"].all():
        actions.append(torch.from_numpy(legal(state["action_mask"].numpy())))
        state = env.step(state.set("action", actions[-1]))["next"]

    def episode():
        torch.manual_seed(0)
        state = env.reset(batch_size=[envs])
        for action in actions:
            state = env.step(state.set("action", action))["next"]

    return best_rate(episode, envs * len(actions), steps // len(actions))


def best_rate(episode, steps_each, episodes):
    fastest = np.inf
    for _ in range(REPEATS):
        started = time.perf_counter()
        for _ in range(episodes):
            episode()
        fastest = min(fastest, time.perf_counter() - started)
    return steps_each * episodes / fastest


sizes = {1: 2000, 64: 500, 1024: 500}
rates = {f"Jumanji, {envs}": jumanji_rate(envs, steps) for envs, steps in sizes.items()}
rates |= {f"RL4CO, {envs}": rl4co_rate(envs, steps) for envs, steps in sizes.items()}
print(json.dumps(rates))
