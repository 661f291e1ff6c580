"""Size transfer: where most customers must go unserved, show the policy only the promising ones.

The network measures lengths by the extent of the nodes it is shown, so this also zooms in.
"""

import numpy as np
from torch import nn

from agents.policy.attention import AttentionPolicy
from agents.reduction import customers_to_consider, promising_customers
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import NO_DEADLINE, PAIR_KEYS, PROBLEM, VEHICLE, Observation

_MARGIN = 1.5  # times the fleet's capacity; about what there is to choose from in training
_ALWAYS_SHOWN = 64  # up to so many customers, all are shown


def may_hide_customers(policy: nn.Module, num_customers: int) -> bool:
    return isinstance(policy, AttentionPolicy) and num_customers > _ALWAYS_SHOWN


def shown_customers(instance: Instance, rules: Rules, policy: nn.Module) -> Array:
    """Their row numbers, ascending; never none."""
    if may_hide_customers(policy, instance.num_customers):
        shown = customers_to_consider(instance, rules, _MARGIN)
        if len(shown):
            return shown
    return np.arange(1, instance.num_customers + 1)


def shown_nodes(obs: Observation, policy: nn.Module) -> Array:
    """The same choice from one observation, with the depot and the vehicle's place."""
    nodes, problem = len(obs["demand"]), dict(zip(PROBLEM, obs["problem"], strict=True))
    if not may_hide_customers(policy, nodes - 1) or problem["serve_all"] or problem["soft_windows"]:
        return np.arange(nodes)
    customers = promising_customers(
        distance=obs["home_distance"],
        travel_time=obs["home_time"],
        demand=obs["demand"],
        early=obs["early"],
        late=np.where(obs["late"] < NO_DEADLINE, obs["late"], np.inf),
        service=obs["service"],
        vehicles=round(problem["fleet_size"] * (nodes - 1)),
        fleet_clock=bool(problem["fleet_clock"]),
        margin=_MARGIN,
    )
    shown = np.union1d(customers, [DEPOT, obs["here"].argmax()])
    return shown if len(customers) and obs["action_mask"][shown].any() else np.arange(nodes)


def narrowed(obs: Observation, nodes: Array) -> Observation:
    """The observation as it would be if the instance had only these nodes."""
    shown = {key: each[nodes] for key, each in obs.items() if key not in ("vehicle", "problem")}
    shown |= {key: shown[key][:, nodes] for key in PAIR_KEYS if key in obs}
    customers, vehicle = len(obs["demand"]) - 1, dict(zip(VEHICLE, obs["vehicle"], strict=True))
    for name in ("stops", "routes", "mean_stops", "stops_spread"):
        vehicle[name] *= customers / (len(nodes) - 1)
    vehicles = obs["problem"][PROBLEM.index("fleet_size")] * customers
    fleet_room = vehicles * vehicle["vehicles_left"] - 1 + vehicle["room"]
    demand_left = shown["demand"] @ shown["unserved"]
    vehicle["demand_pressure"] = demand_left / (demand_left + fleet_room + 1e-6)
    return shown | {"vehicle": np.array([*vehicle.values()], np.float32), "problem": obs["problem"]}


def focus_batch(batch: Batch, rules: Rules, policy: nn.Module, multiple: int = 1) -> Batch:
    """For training: each instance's shown customers, and the next nearest up to a common size.

    Rounding that up to a `multiple` keeps the number of different shapes small.
    """
    if rules.serve_all or not may_hide_customers(policy, batch.num_customers):
        return batch
    instances = batch.instances()
    shown = [shown_customers(instance, rules, policy) for instance in instances]
    size, focused = -(-max(map(len, shown)) // multiple) * multiple, []
    for instance, customers in zip(instances, shown, strict=True):
        distance = instance.legs(DEPOT, np.arange(1, batch.num_customers + 1))[0].copy()
        distance[customers - 1] = -1
        focused.append(instance.subset(1 + np.argsort(distance)[:size]))
    return Batch.of(focused)
