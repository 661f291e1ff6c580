"""The problem in the terms of OR-Tools' routing model."""

from typing import Any

import numpy as np

from agents.baselines.model import Model, Tours
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.geometry import Array


def unsupported(instance: Instance, rules: Rules) -> str | None:
    """What OR-Tools cannot be given here, if anything.

    Soft windows and the fleet clock fix when a vehicle leaves. A release time can only be a lower
    bound on that, which OR-Tools would exceed to spare the route a wait or an early arrival.
    """
    if "release" not in instance.features:
        return None
    if rules.soft_windows:
        return "release times under soft windows"
    is_timed = any(kind.duration_cost or kind.max_duration < np.inf for kind in instance.fleet)
    if rules.clock == "fleet" and is_timed:
        return "release times with max_duration or duration_cost on the fleet clock"
    return None


class Formulation:
    """`routing` is a model for OR-Tools. `chained` vehicles each leave when the last is home."""

    def __init__(self, library: Any, model: Model, chained: bool) -> None:
        self.model, self.chained = model, chained
        self.positions = [k for k, kind in enumerate(model.kinds) for _ in range(kind.vehicles)]
        self.fleet = [model.kinds[position] for position in self.positions]  # by vehicle
        starts, ends = [kind.start for kind in self.fleet], [kind.end for kind in self.fleet]
        self.manager = library.RoutingIndexManager(len(model.late), len(starts), starts, ends)
        self.routing = library.RoutingModel(self.manager)
        self.solver = self.routing.solver()
        self.starts = [self.routing.Start(vehicle) for vehicle in range(len(starts))]
        self.ends = [self.routing.End(vehicle) for vehicle in range(len(starts))]
        nodes = sorted(set(range(len(model.late))) - {*starts, *ends})
        self.indices = {node: self.manager.NodeToIndex(node) for node in nodes}
        self._add_distance()
        self._add_loads()
        self._add_time()
        self._add_shipments()
        self._add_choice_of_customers()

    def routes(self, tours: Tours) -> list[list[int]]:
        """For each vehicle, the indices that it visits."""
        routes: list[list[int]] = [[] for _ in self.fleet]
        for position in range(len(self.model.kinds)):
            own = (route for kind, route in tours if kind == position)
            for vehicle, route in enumerate(own, self.positions.index(position)):
                routes[vehicle] = [self.indices[customer] for customer in route]
        return routes

    def tours(self, solution: Any) -> Tours:
        tours = []
        for position, index in zip(self.positions, self.starts, strict=True):
            route = []
            while not self.routing.IsEnd(index := solution.Value(self.routing.NextVar(index))):
                route.append(self.manager.IndexToNode(index))
            tours.append((position, route))
        return [tour for tour in tours if tour[1]]

    def _dimension(
        self,
        name: str,
        transits: Array,
        limits: list[int],
        *,
        slack: int = 0,
        from_zero: bool = True,
    ) -> Any:
        """A quantity that grows by a node's entry of `transits`, or by a leg's, up to a limit."""
        routing = self.routing
        if transits.ndim == 1:
            callback = routing.RegisterUnaryTransitVector(transits.tolist())
        else:
            callback = routing.RegisterTransitMatrix(transits.tolist())
        routing.AddDimensionWithVehicleCapacity(callback, slack, limits, from_zero, name)
        return routing.GetDimensionOrDie(name)

    def _add_distance(self) -> None:
        routing, distances = self.routing, self.model.distances
        rates = {kind.distance_cost for kind in self.model.kinds}
        costs = {rate: routing.RegisterTransitMatrix((rate * distances).tolist()) for rate in rates}
        for vehicle, kind in enumerate(self.fleet):
            routing.SetArcCostEvaluatorOfVehicle(costs[kind.distance_cost], vehicle)
            routing.SetFixedCostOfVehicle(kind.fixed_cost, vehicle)
        if "max_distance" in self.model.instance.features:
            any_route = int(distances.max(axis=1).sum())
            limits = [any_route if k.max_distance is None else k.max_distance for k in self.fleet]
            self._dimension("distance", distances, limits)

    def _add_loads(self) -> None:
        model, capacities = self.model, [kind.capacity for kind in self.fleet]
        collected = model.pickup.copy()
        for origin, target, amount in model.shipments:
            collected[[origin, target]] += (amount, -amount)
        if model.demand.any():
            delivered = self._dimension("delivered", model.demand, capacities)
        if not collected.any():
            return
        pickups_last = model.rules.pickups_last and model.pickup.any()
        if not model.demand.any() or (pickups_last and not model.shipments):
            self._dimension("collected", collected, capacities)
        else:  # both are on board at once
            load = self._dimension("load", collected - model.demand, capacities, from_zero=False)
            for start, end in zip(self.starts, self.ends, strict=True):
                self.solver.Add(load.CumulVar(start) == delivered.CumulVar(end))
        if pickups_last:
            limits = [len(collected)] * len(self.fleet)
            pickups = self._dimension("pickups", np.sign(model.pickup), limits)
            for node in np.flatnonzero(model.demand).tolist():
                pickups.CumulVar(self.indices[node]).SetMax(0)

    def _add_time(self) -> None:
        """A customer's time is its start of service, and slack is waiting."""
        model, rules, speed = self.model, self.model.rules, self.model.instance.speed
        transits = model.durations + (model.service * model.possible)[:, None]
        longest_wait = int(model.early[model.possible].max()) if rules.wait else 0
        limits = [model.horizon] * len(self.fleet)
        time = self._dimension("time", transits, limits, slack=longest_wait, from_zero=False)
        early_rate = model.rate(speed * rules.early_penalty)
        late_rate = model.rate(speed * rules.late_penalty)
        if rules.wait and early_rate:
            time.SetSlackCostCoefficientForAllVehicles(early_rate)

        windows = [
            (self.indices[node], int(model.early[node]), int(model.late[node]))
            for node in np.flatnonzero(model.possible).tolist()
        ]
        windows += [(end, 0, kind.late) for end, kind in zip(self.ends, self.fleet, strict=True)]
        for index, early, late in windows:
            if rules.wait:
                time.CumulVar(index).SetMin(early)
            elif early > 0:
                time.SetCumulVarSoftLowerBound(index, early, early_rate)
            if not rules.soft_windows:
                time.CumulVar(index).SetMax(late)
            elif late < model.horizon:
                time.SetCumulVarSoftUpperBound(index, late, late_rate)
        for vehicle, kind in enumerate(self.fleet):
            time.SetSpanCostCoefficientForVehicle(kind.duration_cost, vehicle)
            if kind.max_duration is not None:
                time.SetSpanUpperBoundForVehicle(kind.max_duration, vehicle)
        self._add_departures(time, transits, longest_wait)

    def _add_departures(self, time: Any, transits: Array, longest_wait: int) -> None:
        model, released, arrivals = self.model, None, time
        limits = [model.horizon] * len(self.fleet)
        if model.release.any():  # the same all along a route, and no less than any release on it
            released = self._dimension("released", 0 * model.release, limits, from_zero=False)
            for node in np.flatnonzero(model.possible).tolist():
                released.CumulVar(self.indices[node]).SetMin(int(model.release[node]))
        # A free start would let a vehicle evade the price of being early, or of waiting.
        is_timed = model.rules.soft_windows or any(
            kind.duration_cost or kind.max_duration is not None for kind in model.kinds
        )
        is_fixed = not model.rules.departure_floats and not released and (is_timed or self.chained)
        if is_fixed and is_timed and self.chained and longest_wait:
            arrivals = self._arrivals(time, transits, longest_wait)

        for vehicle, (start, kind) in enumerate(zip(self.starts, self.fleet, strict=True)):
            leaves, in_use = time.CumulVar(start), self.routing.ActiveVehicleVar(vehicle)
            if self.chained and vehicle:
                ready = arrivals.CumulVar(self.ends[vehicle - 1]) + kind.loading * in_use
                self.solver.Add(leaves == ready if is_fixed else leaves >= ready)
            else:
                earliest = min(kind.early + kind.loading, model.horizon)
                if not model.rules.soft_windows:  # it may have no time left to be used in
                    earliest = min(earliest, kind.late)
                leaves.SetRange(earliest, earliest if is_fixed else model.horizon)
            if released:
                self.solver.Add(leaves >= released.CumulVar(start) + kind.loading * in_use)

    def _arrivals(self, time: Any, transits: Array, longest_wait: int) -> Any:
        """A second clock, which waits no longer than it must. On the first, one vehicle could wait
        on purpose, so that the next leaves later."""
        limits = [self.model.horizon] * len(self.fleet)
        arrivals = self._dimension("arrival", transits, limits, slack=longest_wait, from_zero=False)
        for node, index in self.indices.items():
            opens = int(self.model.early[node] * self.model.possible[node])
            too_early = opens - arrivals.CumulVar(index)
            self.solver.Add(arrivals.SlackVar(index) == self.solver.Max(too_early, 0))
        for start in self.starts:
            arrivals.SlackVar(start).SetValue(0)
            self.solver.Add(arrivals.CumulVar(start) == time.CumulVar(start))
        return arrivals

    def _add_shipments(self) -> None:
        routing, model = self.routing, self.model
        if not model.shipments:
            return
        # Time does not order two customers at one place, so stops are counted.
        limits = [len(model.late)] * len(self.fleet)
        stops = self._dimension("stops", np.ones_like(model.late), limits)
        for shipment in model.shipments:
            origin, target = (self.indices[node] for node in shipment[:2])
            routing.AddPickupAndDelivery(origin, target)
            self.solver.Add(routing.VehicleVar(origin) == routing.VehicleVar(target))
            self.solver.Add(stops.CumulVar(origin) < stops.CumulVar(target))

    def _add_choice_of_customers(self) -> None:
        """A customer is mandatory only where a vehicle is sure to be there for it."""
        model, customers = self.model, self.model.possible.sum()
        one_each = not self.chained and all(kind.vehicles >= customers for kind in model.kinds)
        for node, index in self.indices.items():
            if not model.possible[node]:
                self.routing.AddDisjunction([index], 0)
                self.routing.ActiveVar(index).SetValue(0)
            elif not (one_each and model.direct[node] and model.expected[node]):
                self.routing.AddDisjunction([index], int(model.prize[node]))
