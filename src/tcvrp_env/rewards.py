"""A user's own reward: one function from a batch of steps to a batch of rewards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import COST_PARTS


@dataclass(frozen=True)
class Step:
    """What one step did, as NumPy arrays of shape (episodes,), in the instance's units."""

    node: Array  # driven to
    done: Array  # the step ended the episode
    invalid: Array  # its action was masked
    cost: Array  # the built-in reward is minus this, the sum of the next ten
    distance: Array
    earliness: Array
    lateness: Array
    balance: Array
    unused_capacity: Array
    unserved_price: Array
    lost_prizes: Array
    fixed_cost: Array
    distance_surcharge: Array
    duration_cost: Array
    served: Array  # 1 at a customer
    routes: Array  # 1 on coming home
    delivered: Array
    waited: Array


type Reward = Callable[[Step], ArrayLike]
type States = Array | Mapping[str, Array]  # by the names of episodes.STATE


def own_rewards(reward: Reward, before: States, after: States) -> Array:
    """The user's rewards for the step between two states; 0 for episodes that were over."""
    totals = (*COST_PARTS, "served", "routes", "delivered", "waited")
    changes = {name: after[name] - before[name] for name in totals}
    flags = {name: after[name].copy() for name in ("done", "invalid")}
    cost = np.sum([changes[name] for name in COST_PARTS], axis=0)
    rewards = np.asarray(reward(Step(after["here"].copy(), cost=cost, **flags, **changes)), float)
    if rewards.shape != cost.shape:
        raise InputError(f"the reward function gave shape {rewards.shape}, not {cost.shape}")
    rewards = np.where(before["done"], 0.0, rewards)
    if not np.isfinite(rewards).all():
        value = rewards[~np.isfinite(rewards)][0]
        raise InputError(f"the reward function gave {value}: rewards must be finite, not NaN")
    return rewards
