"""Size transfer: where most customers must go unserved, show the policy only the promising ones.

The network measures lengths by the extent of the nodes it is shown, so this also zooms in.
"""

import numpy as np
from torch import nn

from agents.policy.attention import AttentionPolicy
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.tolerances import load_limit
from tcvrp_env.step.observation import (
    EXTRA_ENTRIES,
    NO_DEADLINE,
    PAIR_KEYS,
    PROBLEM,
    VEHICLE,
    Observation,
)

_MARGIN = 1.5  # times the fleet's capacity; about what there is to choose from in training
_ALWAYS_SHOWN = 64  # up to so many customers, all are shown
# None of these changes what is shown on the paper's settings.
_LEAST_SHOWN = 30
_LARGE_DEMAND = 0.26  # of a vehicle
_SIZES = 40  # classes of demand; where some are large, the nearest two of each are shown


def may_hide_customers(policy: nn.Module, num_customers: int) -> bool:
    """A user's entry may make any customer worth a trip."""
    is_ours = isinstance(policy, AttentionPolicy) and not policy.architecture.extra_entries
    return is_ours and num_customers > _ALWAYS_SHOWN


def shown_customers(instance: Instance, rules: Rules, policy: nn.Module) -> Array:
    """Their row numbers, ascending; never none."""
    nodes, has_choice = np.arange(instance.num_nodes), not (rules.serve_all or rules.soft_windows)
    if instance.features or not has_choice or not may_hide_customers(policy, len(nodes) - 1):
        return nodes[instance.depots :]
    both_ways = np.array([instance.legs(DEPOT, nodes), instance.legs(nodes, DEPOT)])
    distance, travel_time = np.minimum(both_ways, np.array(instance.leg_caps)[:, None]).mean(axis=0)
    shown = _promising_customers(
        distance=distance,
        travel_time=travel_time,
        demand=instance.demand / instance.capacity,
        early=instance.early - instance.early[DEPOT],
        late=instance.late - instance.early[DEPOT],
        service=instance.service,
        vehicles=instance.vehicles,
        fleet_clock=rules.clock == "fleet",
    )
    return shown if len(shown) else nodes[1:]


def shown_nodes(obs: Observation, policy: nn.Module) -> Array:
    """The same choice from one observation, with the depot and the vehicle's place."""
    nodes, problem = len(obs["demand"]), dict(zip(PROBLEM, obs["problem"], strict=True))
    if not may_hide_customers(policy, nodes - 1) or problem["serve_all"] or problem["soft_windows"]:
        return np.arange(nodes)
    if obs.keys() & EXTRA_ENTRIES.keys():  # the instance has further features
        return np.arange(nodes)
    customers = _promising_customers(
        distance=obs["home_distance"],
        travel_time=obs["home_time"],
        demand=obs["demand"],
        early=obs["early"],
        late=np.where(obs["late"] < NO_DEADLINE, obs["late"], np.inf),
        service=obs["service"],
        vehicles=round(problem["fleet_size"] * (nodes - 1)),
        fleet_clock=bool(problem["fleet_clock"]),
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
    if batch.features or rules.serve_all or not may_hide_customers(policy, batch.num_customers):
        return batch
    instances = batch.instances()
    shown = [shown_customers(instance, rules, policy) for instance in instances]
    size, focused = -(-max(map(len, shown)) // multiple) * multiple, []
    for instance, customers in zip(instances, shown, strict=True):
        distance = instance.legs(DEPOT, np.arange(1, batch.num_customers + 1))[0].copy()
        distance[customers - 1] = -1
        focused.append(instance.subset(1 + np.argsort(distance)[:size]))
    return Batch.of(focused)


def _promising_customers(
    *,
    distance: Array,
    travel_time: Array,
    demand: Array,
    early: Array,
    late: Array,
    service: Array,
    vehicles: float,
    fleet_clock: bool,
) -> Array:
    """Row numbers, ascending, of the customers that a good plan is likely to choose from.

    These are the nearest, until their demand would fill the fleet `_MARGIN` times, and the few
    beyond them whose large demand makes up for the way. A customer counts towards that only as far
    as its window covers the fleet's working time, so tight or missed windows widen the circle.

    Args:
        distance, travel_time: (nodes,) between the depot, in row 0, and each node.
        demand: (nodes,) as a share of one vehicle's capacity.
        early, late, service: (nodes,) in the unit of `travel_time`, from the depot's opening.
    """
    nearest = 1 + np.argsort(distance[1:], kind="stable")
    nearest = nearest[demand[nearest] <= load_limit(1.0)]
    fill_the_fleet = _until(nearest, demand, vehicles)
    if len(fill_the_fleet) == len(nearest):
        everyone: Array = np.sort(nearest)
        return everyone

    # So many customers, scattered over a disc, lie about its radius / sqrt(count) apart.
    count, edge = len(fill_the_fleet), fill_the_fleet[-1]
    hop, hop_time = distance[edge] / np.sqrt(count), travel_time[edge] / np.sqrt(count)
    at_stops = count * hop_time + service[fill_the_fleet].sum()
    trip = 2 * travel_time[edge] + at_stops / vehicles
    working_time = trip * (vehicles if fleet_clock else 1)
    last_arrival = np.minimum(late, late[DEPOT] - travel_time - service)
    open_for = np.clip(last_arrival - np.maximum(early, travel_time), 0, working_time)
    dependable = demand * open_for / (working_time or 1.0)

    # The length of a route filled with customers like this one.
    per_load = 2 * distance[nearest] + hop / np.maximum(demand[nearest], 1e-9)
    cheapest = nearest[np.argsort(per_load, kind="stable")]
    shown = [
        nearest[:_LEAST_SHOWN],
        _until(nearest, dependable, _MARGIN * vehicles),
        _until(cheapest, dependable, _MARGIN * vehicles / 2),
    ]
    if demand[nearest].max() > _LARGE_DEMAND:  # filling a vehicle then takes one of a certain size
        in_time = nearest[open_for[nearest] > 0]
        sizes = np.rint(demand[in_time] * _SIZES)
        shown += [in_time[sizes == size][:2] for size in np.unique(sizes)]
    return np.unique(np.concatenate(shown))


def _until(customers: Array, demand: Array, total: float) -> Array:
    """The first of `customers` whose demand adds up to `total`, or all of them."""
    return customers[: np.searchsorted(np.cumsum(demand[customers]), total) + 1]
