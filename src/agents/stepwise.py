"""Plans from any function of the observation, by stepping the Gymnasium environment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tcvrp_env import Instance, Plan, Rules
from tcvrp_env.envs.single import RoutingEnv
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import PROBLEM, ROUTE, VEHICLE, Observation

type Act = Callable[[Observation], Any]


def nearest_neighbour(obs: Observation) -> int:
    """Of the customers `worth_visiting`, the one whose service can start soonest; else home."""
    clock, waits = obs["vehicle"][VEHICLE.index("clock")], obs["problem"][PROBLEM.index("wait")]
    start = np.maximum(clock + obs["travel_time"], obs["early"] * waits)
    start = np.where(worth_visiting(obs), start, np.inf)
    start[DEPOT] = np.finfo(start.dtype).max
    return int(start.argmin())


def worth_visiting(obs: Observation) -> Array:
    """(..., nodes): the legal customers of one observation or a batch, less the plain mistakes.

    Those are a detour that its prize does not pay for, unless the vehicle must go on and none does,
    and a pickup that would end the route's deliveries while one is still legal.
    """
    legal = obs["action_mask"] > 0
    legal[..., DEPOT] = False
    if "optional" in obs:
        must_go_on = obs["action_mask"][..., :1] == 0
        paying = legal & _pays(obs)
        legal = np.where(must_go_on & ~paying.any(-1, keepdims=True), legal, paying)
    if "pickup" in obs and "route" in obs:
        deliveries = legal & (obs["pickup"] == 0)
        ends_them = _entry(obs, "route", ROUTE, "pickups_last") > 0
        legal = np.where(ends_them & deliveries.any(-1, keepdims=True), deliveries, legal)
    worth: Array = legal
    return worth


def _pays(obs: Observation) -> Array:
    """Whether a customer saves more than the way to it, and from it home, adds."""
    saved = obs["prize"] + obs["demand"] * _entry(obs, "problem", PROBLEM, "capacity_penalty")
    saved, home = np.where(obs["optional"], saved, np.inf), obs["home_distance"]
    added = obs["distance"] - obs["distance"][..., :1]
    if "partner" in obs:  # an origin brings its target along, and a target is not optional by then
        partner, is_origin = obs["partner"].astype(int), obs["shipment"][..., 0] > 0
        onward = np.take_along_axis(obs["coords"], partner[..., None], -2) - obs["coords"]
        added = added + np.linalg.norm(onward, axis=-1) * is_origin
        home = np.where(is_origin, np.take_along_axis(home, partner, -1), home)
        saved = saved + np.where(is_origin, np.take_along_axis(saved, partner, -1), 0)
        saved = np.where(obs["on_board"], np.inf, saved)
    cost = added + home
    if "route" in obs:
        is_open, rate, fixed = (
            _entry(obs, "route", ROUTE, name) for name in ("open", "distance_cost", "fixed_cost")
        )
        is_home = _entry(obs, "vehicle", VEHICLE, "stops") == 0
        cost = rate * (cost - home * is_open) + fixed * is_home
    pays: Array = saved > cost
    return pays


def _entry(obs: Observation, key: str, names: tuple[str, ...], name: str) -> Array:
    """(..., 1), so that it broadcasts over the nodes."""
    values: Array = obs[key][..., names.index(name), None]
    return values


def play_stepwise(act: Act, instances: Sequence[Instance], rules: Rules, pairs: bool) -> list[Plan]:
    """A masked action raises: cutting the episode short would pass a fault off as a cost."""
    plans = []
    for instance in instances:
        env = RoutingEnv(instance=instance, rules=rules, pairs=pairs, on_invalid="raise")
        (obs, _), done, actions = env.reset(), False, []
        while not done:
            actions.append(int(act(obs)))
            obs, _, done, _, _ = env.step(actions[-1])
        plans.append(plan_of_actions(instance, actions, rules))
    return plans
