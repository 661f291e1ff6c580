"""Seeded instances, rules and play of every kind, for property tests."""

import numpy as np

from tcvrp_env import Instance, Rules, Vehicle
from tcvrp_env.problem.instance import FEATURES


def random_instance(rng, customers=None, metric=False):
    """With one depot and like vehicles. `metric` legs obey the triangle inequality."""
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
    if metric:
        kind = kind if kind == "geographic" else "flat"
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


def random_features(rng):
    """One feature alone, or a mixture."""
    if rng.random() < 0.4:
        return {str(rng.choice(FEATURES))}
    return {name for name in FEATURES if rng.random() < 0.35}


def random_variant(rng, customers=None, features=None, metric=False):
    """An instance with these of FEATURES, or with random ones."""
    features = random_features(rng) if features is None else set(features)
    n, depots = customers or int(rng.integers(2, 8)), 2 if "depots" in features else 1
    base = random_instance(rng, n + depots - 1, metric)
    nodes, (length, hour) = n + depots, (each or 1.0 for each in base.extent)
    is_customer = np.arange(nodes) >= depots

    def some(share):
        return is_customer & (rng.random(nodes) < share)

    def vehicle(count):
        drawn = {
            "depots": {"start": int(rng.integers(depots)), "end": int(rng.integers(depots))},
            "open_routes": {"end": None} if count == 1 or rng.random() < 0.7 else {},
            "shifts": {
                "early": base.opening + hour * rng.uniform(-0.2, 0.7),
                "late": base.opening + hour * rng.uniform(2, 5),
            },
            "max_distance": {"max_distance": length * rng.uniform(1, 3)},
            "max_duration": {"max_duration": hour * rng.uniform(1, 3.5)},
            "vehicle_costs": {
                "fixed_cost": length * rng.choice([0, 0.3, 2]),
                "distance_cost": rng.choice([0.5, 1, 2]),
                "duration_cost": length / hour * rng.choice([0, 0.2, 1]),
            },
        }
        fields = {k: v for name, each in drawn.items() if name in features for k, v in each.items()}
        return Vehicle(base.capacity * rng.choice([0.7, 1, 1.5]), count, **fields)

    early, late = base.early.copy(), base.late.copy()
    early[1:depots], late[1:depots] = early[0] + hour * rng.choice([0, 0.3]), late[0] + hour
    changes = {"demand": base.demand * is_customer, "service": base.service * is_customer}
    if "loading" in features:
        changes["service"][:depots] = hour * rng.uniform(0, 0.3, depots)
    if "pickups" in features:
        changes["pickup"] = base.capacity * rng.uniform(0, 0.5, nodes) * some(0.6)
        changes["demand"] *= (changes["pickup"] == 0) | some(0.4)
    if "shipments" in features and n > 1:
        ends = rng.permutation(np.arange(depots, nodes))[: 2 * rng.integers(1, n // 2 + 1)]
        pairs = [sorted(pair, key=lambda end: late[end]) for pair in ends.reshape(-1, 2)]
        changes["shipments"] = [(*pair, base.capacity * rng.uniform(0, 0.6)) for pair in pairs]
        changes["demand"][ends] *= rng.random() < 0.3
    if "prizes" in features:
        changes["prize"] = np.where(some(0.7), length * rng.uniform(0, 2, nodes), np.inf)
    if "release" in features:
        changes["release"] = base.opening + hour * rng.uniform(0, 1.5, nodes) * some(0.5)
    counts = (
        rng.integers(1, 3, rng.integers(2, 4)) if "mixed_fleet" in features else [base.vehicles]
    )
    fleet = [vehicle(int(count)) for count in counts]
    return base.replace(**changes, early=early, late=late, depots=depots, fleet=fleet)


def random_rules(rng, instance=None):
    """Given an instance, rules that every layer accepts for it."""
    features = instance.features if instance else set()
    presets = (
        ["tcvrp", "vrptw"] if "release" in features else ["tcvrp", "vrptw", "soft", "soft-wait"]
    )
    name = str(rng.choice(presets))
    changes = {"clock": str(rng.choice(["fleet", "vehicle"]))}
    if features & {"depots", "mixed_fleet"}:
        changes["clock"] = "vehicle"
    if "pickups" in features:
        changes["pickups_last"] = bool(rng.random() < 0.5)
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
