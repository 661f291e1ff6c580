"""The problem in PyVRP's terms, and routes into and out of them."""

from typing import Any

import numpy as np
import pyvrp
from pyvrp import Activity, ActivityType

from agents.baselines.model import FAR, Kind, Model, Tours
from agents.baselines.units import long_leg
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.geometry import Array

_NO_LIMIT = np.iinfo(np.int64).max


def unsupported(instance: Instance, rules: Rules) -> str | None:
    """What PyVRP cannot be given here, if anything."""
    rules, features, shipped = rules.on(instance), instance.features, instance.partner > 0
    has_goods = (instance.demand > 0) | (instance.pickup > 0)
    lacks = {
        "soft windows": rules.soft_windows,
        "demand or pickup at a shipment's customer": has_goods[shipped].any(),
        "release time for a shipment": (instance.release[shipped] > instance.opening).any(),
        "pickups_last beside customers with neither demand nor pickup": (
            _orders_pickups(instance, rules) and not has_goods[instance.depots :].all()
        ),
    }
    if rules.clock == "fleet":  # one vehicle drives all routes, and only its load begins afresh
        per_route = sorted(features & {"max_distance", "max_duration", "shipments"})
        per_route += ["duration_cost"] * bool(instance.fleet[0].duration_cost)
        lacks |= {f"{name} on the fleet clock": True for name in per_route}
    return next((name for name, is_lacking in lacks.items() if is_lacking), None)


class Formulation:
    """`data` is a model for PyVRP, with these customers `required` and these `prizes` for others.

    With `chained`, one vehicle that reloads at the depot keeps the fleet's clock exactly.
    """

    def __init__(self, model: Model, required: Array, prizes: Array, chained: bool) -> None:
        self.model, self.chained = model, chained
        instance, is_shipped = model.instance, np.append(model.instance.partner > 0, False)
        depots = [*range(instance.depots), instance.num_nodes]
        clients = np.flatnonzero(model.possible & ~is_shipped).tolist()
        self.nodes = {
            ActivityType.DEPOT: depots,
            ActivityType.CLIENT: clients,
            ActivityType.PICKUP: [origin for origin, _, _ in model.shipments],
            ActivityType.DELIVERY: [target for _, target, _ in model.shipments],
        }
        self.activities = {
            node: Activity(kind, index)
            for kind, nodes in self.nodes.items()
            for index, node in enumerate(nodes)
        }
        # PyVRP counts loading into a route's duration. So it is added to the times at which a
        # vehicle may leave instead, as far as it is the same wherever a release time applies.
        loadings = [kind.loading for kind in model.kinds]
        common = 0 if chained else min(loadings)
        loads_inside = chained or "release" in instance.features
        self.loading = np.maximum(model.service - common, 0) * loads_inside
        if chained:
            self.loading[-1] = model.kinds[0].loading

        distances, durations = self._legs()
        # Without any deadline PyVRP skips its bookkeeping of time.
        has_deadline = bool(model.late.min() < model.horizon or durations.max() > model.horizon)
        has_deadline |= any(instance.shift(kind)[1] < np.inf for kind in instance.fleet)
        self.late = model.late if has_deadline else np.full_like(model.late, _NO_LIMIT)
        prizes = np.where(required, 0, prizes)
        self.data = pyvrp.ProblemData(
            locations=[pyvrp.Location(0, 0) for _ in distances],  # only the matrices are read
            clients=[self._client(node, required, prizes, common) for node in clients],
            depots=[pyvrp.Depot(node, service_duration=int(self.loading[node])) for node in depots],
            vehicle_types=[self._vehicle_type(kind, has_deadline) for kind in model.kinds],
            distance_matrices=[distances],
            duration_matrices=[durations],
            shipments=[self._shipment(*each, required, prizes) for each in model.shipments],
        )

    def solution(self, tours: Tours) -> pyvrp.Solution:
        if self.chained and tours:
            end = self.model.kinds[0].end
            tours = [(0, [node for _, route in tours for node in (*route, end)][:-1])]
        routes = [
            pyvrp.Route(self.data, [self.activities[node] for node in route], kind)
            for kind, route in tours
        ]
        return pyvrp.Solution(self.data, routes)

    def tours(self, solution: pyvrp.Solution) -> Tours:
        tours: Tours = []
        for route in solution.routes():
            for visit in route:
                if visit.is_depot():
                    tours.append((route.vehicle_type(), []))
                else:
                    tours[-1][1].append(self.nodes[visit.type][visit.idx])
        return [tour for tour in tours if tour[1]]

    def _legs(self) -> tuple[Any, Any]:
        model, kind = self.model, self.model.kinds[0]
        distances, durations = model.distances.copy(), model.durations.copy()
        if _orders_pickups(model.instance, model.rules):
            backwards = np.ix_(model.pickup > 0, model.demand > 0)
            distances[backwards] = FAR * long_leg(model.instance)[0] * model.units.length
            durations[backwards] = model.horizon + 1
        if self.chained:  # the legs hold all costs, so that each route pays its fixed cost
            distances *= kind.distance_cost
            distances[kind.start, model.possible] += kind.fixed_cost
            distances[-1], durations[-1] = distances[kind.start], durations[kind.start]
        for legs in (distances, durations):
            np.fill_diagonal(legs, 0)
        return distances, durations

    def _client(self, node: int, required: Array, prizes: Array, loading: int) -> pyvrp.Client:
        model = self.model
        release = (
            int(min(model.release[node] + loading, self.late[node])) if model.release[node] else 0
        )
        return pyvrp.Client(
            location=node,
            delivery=[int(model.demand[node])],
            pickup=[int(model.pickup[node])],
            service_duration=int(model.service[node]),
            tw_early=int(model.early[node]),
            tw_late=int(self.late[node]),
            release_time=release,
            prize=int(prizes[node]),
            required=bool(required[node]),
        )

    def _shipment(
        self, origin: int, target: int, amount: int, required: Array, prizes: Array
    ) -> pyvrp.Shipment:
        early, late, service = self.model.early, self.late, self.model.service
        return pyvrp.Shipment(
            pickup_location=origin,
            pickup_tw_early=int(early[origin]),
            pickup_tw_late=int(late[origin]),
            pickup_service_duration=int(service[origin]),
            delivery_location=target,
            delivery_tw_early=int(early[target]),
            delivery_tw_late=int(late[target]),
            delivery_service_duration=int(service[target]),
            amount=[amount],
            prize=int(prizes[origin] + prizes[target]),
            required=bool(required[origin]),
        )

    def _vehicle_type(self, kind: Kind, has_deadline: bool) -> pyvrp.VehicleType:
        inside, end = int(self.loading[kind.start]), self.activities[kind.end].idx
        late = kind.late if has_deadline else _NO_LIMIT
        vehicle = pyvrp.VehicleType(
            capacity=[kind.capacity],
            start_depot=kind.start,
            end_depot=end,
            tw_early=min(kind.early + kind.loading - inside, late),
            tw_late=late,
        )
        if self.chained:
            return vehicle.replace(reload_depots=[end], max_reloads=kind.vehicles - 1)
        return vehicle.replace(
            num_available=kind.vehicles,
            max_distance=kind.max_distance,
            shift_duration=None if kind.max_duration is None else kind.max_duration + inside,
            fixed_cost=max(kind.fixed_cost - inside * kind.duration_cost, 0),
            unit_distance_cost=kind.distance_cost,
            unit_duration_cost=kind.duration_cost,
        )


def _orders_pickups(instance: Instance, rules: Rules) -> bool:
    return bool(rules.pickups_last and instance.pickup.any() and instance.demand.any())
