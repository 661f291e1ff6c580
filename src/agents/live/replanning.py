"""A live day by replanning: the rest of the day is planned again whenever an order appears."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import dropwhile, product
from typing import NamedTuple

import numpy as np

from agents.live.stepping import nearest_neighbour
from agents.planning.budget import Budget
from agents.search.remainders import search_remainder
from tcvrp_env import Instance
from tcvrp_env.jit import kernel
from tcvrp_env.live import rules
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.observation import FLEET_AT, VEHICLE
from tcvrp_env.live.rules import NOBODY, Day
from tcvrp_env.problem.fleet import MAX_KINDS, Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.remainder import LEAST_ROOM, Owner, Remainder
from tcvrp_env.step import routes
from tcvrp_env.step.observation import Observation
from tcvrp_env.step.places import leg

_FIRST_ITERATIONS = 500  # at least, for the orders that the day begins with
_PACKING = 1.05  # loads take so much more room than their sum
_LAST_STOP = 0.05  # of a day: all stops are planned to begin so long before closing
_STALE = 0.04  # of a day: under noise, a plan is made again after so long
_FULL = 0.08  # with less room, a vehicle that has nothing to do goes home to unload

type Routes = dict[int, list[int]]  # by vehicle


class Reserves(NamedTuple):
    """What is kept in hand for orders to come, and for slow legs. Times are shares of the day."""

    margin: float = 0.0  # a vehicle leaves so long before it must
    closing: float = 0.0  # routes are planned to end so much sooner
    service: float = 0.0  # each stop is planned to take so much longer
    room: float = 0.0  # this share of each vehicle is planned to stay empty
    windows: float = 0.0  # they are planned to close so much sooner
    surcharge: float = 0.0  # on the distance of vehicles on the road, whose slack is worth keeping


class Replanner:
    """Plays one day. Vehicles wait as long as they can, since a stop once taken is final."""

    def __init__(
        self,
        env: LiveEnv,
        iterations: int,
        reserves: Callable[[Observation], Reserves],
        strictness: float = 1.5,
    ) -> None:
        """Lateness is planned to cost `strictness` times what it does."""
        self.env, self.iterations, self.reserves = env, iterations, reserves
        self._rules = replace(env.rules, late_penalty=strictness * env.rules.late_penalty)
        self._routes: Routes = {}
        self._known, self._reserves, self._planned_at = 0, Reserves(), 0.0
        self._is_short = False  # some orders are on no route, and need a further trip

    def __call__(self, obs: Observation) -> int:
        day, wait = self.env.day, len(obs["action_mask"]) - 1
        own = dict(zip(VEHICLE, obs["vehicle"].tolist(), strict=True))
        is_idle = own["at_home"] and not self._routes.get(self.env.acting_vehicle)
        age = own["clock"] - self._planned_at
        is_due = self._is_short and is_idle and age > 0
        is_due = is_due or (own["travel_noise"] and age > _STALE)
        if (known := int(obs["visible"].sum())) > self._known or (is_due and obs["open"].any()):
            self._known, self._reserves, self._planned_at = known, self.reserves(obs), own["clock"]
            self._routes = self.plan(obs, day)
            self._is_short = sum(map(len, self._routes.values())) < obs["open"].sum()
        route = self._routes.setdefault(self.env.acting_vehicle, [])
        route[:] = dropwhile(lambda stop: not obs["action_mask"][stop], route)  # another took them
        if not route and own["clock"] + own["wait_time"] >= 1:
            return nearest_neighbour(obs)  # a plan may run on after closing, but the day does not
        if not route and own["at_home"]:
            return wait
        if own["hidden"] and not self._is_short and (route or own["room"] >= _FULL):
            slack = _slack(day, np.array([*route, DEPOT]))
            if slack >= day.luck["wait_time"] + self._reserves.margin * day.kind["late"]:
                return wait
        return route.pop(0) if route else DEPOT if obs["action_mask"][DEPOT] else wait

    def plan(self, obs: Observation, day: Day) -> Routes:
        """The rest of the day."""
        return self.search(self.env.instance, np.flatnonzero(obs["open"]).tolist(), obs, day)

    def search(
        self, instance: Instance, customers: list[int], obs: Observation, day: Day
    ) -> Routes:
        """Routes for these rows of `instance`, from the present ones."""
        reserves, span = self._reserves, day.kind["late"]
        [kind], now = instance.fleet, instance.opening + day.state["clock"]
        alike = defaultdict[tuple[int, float], list[int]](list)  # by where and when they are free
        for number, here in enumerate(day.vehicles["here"][: kind.count].tolist()):
            alike[here, float(obs["fleet"][number, FLEET_AT.free_in])].append(number)

        amounts = instance.pickup + instance.demand
        fleet, owners, spare = [], {}, 0.0
        for index, ((here, free_in), numbers) in enumerate(alike.items()):
            load = day.vehicles["load"][numbers[0]]
            room = kind.capacity * (1 - reserves.room) - load["pickup"]
            fleet.append(
                replace(
                    kind,
                    count=len(numbers),
                    start=here,
                    distance_cost=1 + reserves.surcharge * (here != DEPOT),
                    early=now + free_in * span,
                    capacity=max(room, load["shipped"], LEAST_ROOM),
                )
            )
            spare += len(numbers) * (kind.capacity - load["pickup"])
            for origin, target, _ in instance.shipments:
                if (day.takers[origin], day.takers[target]) == (numbers[0], NOBODY):
                    owners[target] = Owner(index, np.inf)

        # The day ends at closing time, and leaves even an order on board unserved.
        closing = instance.late[DEPOT] - reserves.closing * span
        late = np.minimum(instance.late, closing - _LAST_STOP * span)
        late = np.maximum(late - reserves.windows * span, instance.early)
        late[DEPOT] = closing
        service = instance.service + reserves.service * span
        service[DEPOT], zeros = 0, np.zeros(instance.num_nodes)
        lacking = _PACKING * amounts[customers].sum() - spare
        trips = 1 + max(math.ceil(lacking / (kind.count * kind.capacity)), 0)
        remainder = Remainder.of(
            instance,
            customers,
            _in_trips(fleet, kind, min(trips, MAX_KINDS // len(fleet)), closing),
            owners,
            late=late,
            service=service,
            demand=zeros,
            pickup=amounts,
            release=zeros - np.inf,
        )
        vehicles = list(alike.values())
        start = [(k, self._routes.get(n, [])) for k, own in enumerate(vehicles) for n in own]
        least = 0 if day.state["steps"] else _FIRST_ITERATIONS
        budget = Budget(max(self.iterations, least), timed=False)
        tours = search_remainder(remainder, self._rules, start, budget)
        return {vehicles[k].pop(0): route for k, route in tours if k < len(fleet)}


def _in_trips(fleet: list[Vehicle], empty: Vehicle, trips: int, closing: float) -> list[Vehicle]:
    """The first trips, and then the later ones, which divide the rest of the day evenly."""
    if trips < 2:
        return fleet
    found = []
    for trip, kind in product(range(trips), fleet):
        span = max(closing - kind.early, 0.0) / trips
        early, like = kind.early + trip * span, empty if trip else kind
        found.append(replace(like, count=kind.count, early=early, late=early + span))
    return found


@kernel
def _slack(day: Day, stops: Array) -> float:
    """How long the acting vehicle can put off these stops without being any later for one."""
    here, route = day.vehicles[day.state.acting].here, routes.start(day.kind, day.state.clock)
    for stop in stops:
        way = leg(day.places, here, stop)
        here, route = stop, routes.append(day.places.params, route, way, rules.stop_at(day, stop))
    return float(route.time.latest - day.state.clock)
