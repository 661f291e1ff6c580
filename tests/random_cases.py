"""Seeded instances, rules and play of every kind, for property tests."""

import numpy as np

from tcvrp_env import Instance, Rules


def random_instance(rng, customers=None):
    n = customers or int(rng.integers(1, 9))
    side, opening = rng.choice([1, 50]), rng.choice([0, 480])
    speed = rng.uniform(0.5, 2) * rng.choice([1, side])
    hour = side / speed
    early = opening + hour * rng.uniform(-0.5, 3, n + 1) * (rng.random(n + 1) < 0.6)
    late = np.where(rng.random(n + 1) < 0.8, early + hour * rng.uniform(0, 3, n + 1), np.inf)
    early[0], late[0] = opening, opening + hour * rng.choice([2.5, 5, np.inf])
    demand = rng.integers(0, 8, n + 1) * rng.choice([1, 0.1])
    service = hour * rng.uniform(0, 0.3, n + 1)
    demand[0] = service[0] = 0
    legs = {"coords": side * rng.random((n + 1, 2))}
    kind = rng.choice(["flat", "flat", "rounded", "durations", "both", "geographic"])
    if kind == "rounded":
        legs["rounding"] = str(rng.choice(["dimacs", "nearest"]))
    elif kind == "durations":
        legs = {"durations": hour * rng.random((n + 1, n + 1))}
    elif kind == "both":
        legs["distances"], legs["durations"] = rng.random((2, n + 1, n + 1)) * [[[side]], [[hour]]]
    elif kind == "geographic":
        legs = {"coords": 50 + legs["coords"] / 111, "geographic": True}
    return Instance(
        **legs,
        demand=demand,
        early=early,
        late=late,
        service=service,
        capacity=max(demand.max(), 0.1) * rng.choice([0.8, 1, 2, 4]),
        vehicles=int(rng.integers(1, n + 2)),
        speed=speed,
    )


def random_rules(rng):
    name = str(rng.choice(["tcvrp", "vrptw", "soft", "soft-wait"]))
    changes = {"clock": str(rng.choice(["fleet", "vehicle"]))}
    if rng.random() < 0.3:
        changes |= {"capacity_penalty": rng.uniform(0, 20), "balance_penalty": rng.uniform(0, 2)}
    return Rules.of(name, **changes)


def legal_actions(rng, mask):
    """A random legal action for each row of `mask`."""
    return ((1 + rng.random(mask.shape)) * mask).argmax(-1)


def play(env, actions, **reset):
    """The rewards of `actions` from a reset, then the last observation, `terminated` and info."""
    obs, info = env.reset(**reset)
    rewards, terminated = [], False
    for action in actions:
        obs, reward, terminated, truncated, info = env.step(action)
        assert truncated is False
        rewards.append(reward)
    return rewards, obs, terminated, info
