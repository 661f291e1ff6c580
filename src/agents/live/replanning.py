"""A live day by replanning: the rest of the day is planned again whenever an order appears."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agents.live.stepping import nearest_neighbour
from agents.planning.budget import Budget
from agents.search.remainders import search_remainder
from tcvrp_env.jit import kernel
from tcvrp_env.live import rules
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.observation import FLEET_AT, VEHICLE
from tcvrp_env.live.rules import NOBODY, Day
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.remainder import LEAST_ROOM, Owner, Remainder
from tcvrp_env.step import routes
from tcvrp_env.step.observation import Observation
from tcvrp_env.step.places import leg

_FIRST_ITERATIONS = 500  # at least, for the orders that the day begins with
_FULL = 0.08  # with less room, a vehicle that has nothing to do goes home to unload


class Reserves(NamedTuple):
    """What is kept in hand for orders to come, and for slow legs. Times are shares of the day."""

    margin: float = 0.0  # a vehicle leaves so long before it must
    closing: float = 0.0  # routes are planned to end so much sooner
    service: float = 0.0  # each stop is planned to take so much longer
    room: float = 0.0  # this share of each vehicle is planned to stay empty
    windows: float = 0.0  # they are planned to close so much sooner


class Replanner:
    """Plays one day. Vehicles wait as long as they can, since a stop once taken is final."""

    def __init__(
        self,
        env: LiveEnv,
        iterations: int,
        reserves: Callable[[Observation], Reserves],
        strictness: float = 1.0,
    ) -> None:
        """Lateness is planned to cost `strictness` times what it does."""
        self.env, self.iterations, self.reserves = env, iterations, reserves
        self._rules = replace(env.rules, late_penalty=strictness * env.rules.late_penalty)
        self._routes: dict[int, list[int]] = {}  # by vehicle
        self._known, self._reserves = 0, Reserves()

    def __call__(self, obs: Observation) -> int:
        day, wait = self.env.day, len(obs["action_mask"]) - 1
        if (known := int(obs["visible"].sum())) > self._known:
            self._known, self._reserves = known, self.reserves(obs)
            self._replan(obs, day)
        own = dict(zip(VEHICLE, obs["vehicle"].tolist(), strict=True))
        route = self._routes.setdefault(self.env.acting_vehicle, [])
        route[:] = [stop for stop in route if obs["open"][stop]]
        if not route and own["clock"] + own["wait_time"] >= 1:
            return nearest_neighbour(obs)  # a plan may run on after closing, but the day does not
        if not route and own["at_home"]:
            return wait
        if own["hidden"] and (route or own["room"] >= _FULL):
            slack = _slack(day, np.array([*route, DEPOT]))
            if slack >= day.luck["wait_time"] + self._reserves.margin * day.kind["late"]:
                return wait
        return route.pop(0) if route else DEPOT if obs["action_mask"][DEPOT] else wait

    def _replan(self, obs: Observation, day: Day) -> None:
        instance, reserves, span = self.env.instance, self._reserves, day.kind["late"]
        [kind], now = instance.fleet, instance.opening + day.state["clock"]
        alike = defaultdict[tuple[int, float], list[int]](list)  # by where and when they are free
        for number, here in enumerate(day.vehicles["here"][: kind.count].tolist()):
            alike[here, float(obs["fleet"][number, FLEET_AT.free_in])].append(number)

        fleet, owners = [], {}
        for index, ((here, free_in), numbers) in enumerate(alike.items()):
            load = day.vehicles["load"][numbers[0]]
            room = kind.capacity * (1 - reserves.room) - load["pickup"]
            fleet.append(
                replace(
                    kind,
                    count=len(numbers),
                    start=here,
                    early=now + free_in * span,
                    capacity=max(room, load["shipped"], LEAST_ROOM),
                )
            )
            for origin, target, _ in instance.shipments:
                if (day.takers[origin], day.takers[target]) == (numbers[0], NOBODY):
                    owners[target] = Owner(index, np.inf)

        late = np.maximum(instance.late - reserves.windows * span, instance.early)
        late[DEPOT] = instance.late[DEPOT] - reserves.closing * span
        service = instance.service + reserves.service * span
        service[DEPOT], zeros = 0, np.zeros(instance.num_nodes)
        remainder = Remainder.of(
            instance,
            np.flatnonzero(obs["open"]).tolist(),
            fleet,
            owners,
            late=late,
            service=service,
            demand=zeros,
            pickup=instance.pickup + instance.demand,
            release=zeros - np.inf,
        )
        vehicles = list(alike.values())
        start = [(k, self._routes.get(n, [])) for k, own in enumerate(vehicles) for n in own]
        least = 0 if day.state["steps"] else _FIRST_ITERATIONS
        budget = Budget(max(self.iterations, least), timed=False)
        tours = search_remainder(remainder, self._rules, start, budget)
        self._routes = {vehicles[index].pop(0): route for index, route in tours}


@kernel
def _slack(day: Day, stops: Array) -> float:
    """How long the acting vehicle can put off these stops without being any later for one."""
    here, route = day.vehicles[day.state.acting].here, routes.start(day.kind, day.state.clock)
    for stop in stops:
        way = leg(day.places, here, stop)
        here, route = stop, routes.append(day.places.params, route, way, rules.stop_at(day, stop))
    return float(route.time.latest - day.state.clock)
