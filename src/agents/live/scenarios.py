"""Replanning on sampled futures: Bent and Van Hentenryck's multiple scenario approach."""

from collections import Counter
from functools import cached_property
from itertools import pairwise

import numpy as np

from agents.live.replanning import Replanner, Routes
from tcvrp_env import InputError, Instance
from tcvrp_env.live.rules import Day
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import Observation

_SCENARIOS = 16
_OTHER_DAYS = 64  # whose orders the scenarios are drawn from
_NOTICE = 0.03  # of a day: a vehicle reaches a new order no sooner after it appears
_COLUMNS = ("coords", "early", "late", "service", "pickup", "demand", "release")


class ScenarioPlanner(Replanner):
    """Plans each scenario with its made-up orders, drops those, and keeps the likeliest plan."""

    def plan(self, obs: Observation, day: Day) -> Routes:
        today, orders = self.env.instance, self._orders
        hidden = [row for row in today.customers if not obs["visible"][row]]
        later = np.flatnonzero(orders["release"] > today.opening + day.state["clock"])
        if not hidden or not len(later):
            return super().plan(obs, day)

        known, plans = np.flatnonzero(obs["open"]).tolist(), []
        shipments = [each for each in today.shipments if obs["visible"][each[0]]]
        rng = np.random.default_rng(int(day.state["steps"]))
        for drawn in rng.choice(later, (_SCENARIOS, len(hidden))):
            columns = {name: getattr(today, name).copy() for name in _COLUMNS}
            for name, values in columns.items():
                values[hidden] = orders[name][drawn]
            scenario = today.replace(**columns, shipments=shipments)
            routes = self.search(scenario, known + hidden, obs, day)
            plans.append({k: [row for row in routes[k] if obs["open"][row]] for k in routes})
        return consensus(plans, day.vehicles["here"].tolist())

    @cached_property
    def _orders(self) -> dict[str, Array]:
        """Of other days like this one, by column. A shipment's ends count as two stops."""
        today = self.env.instance
        drawn = self.env.task.source.draw(np.random.default_rng([0, 29]), _OTHER_DAYS).instances()
        days = [each for each in drawn if not _is_same_day(each, today)]
        if not days:
            raise InputError(
                "scenarios are drawn from other days, and this one is played alone: "
                "give run_live_day a generator, or several instances"
            )
        orders = {
            name: np.concatenate([getattr(each, name)[each.depots :] for each in days])
            for name in _COLUMNS
        }
        # Times count from today's opening, whatever the other day's date.
        shifts = np.repeat([today.opening - each.opening for each in days], today.num_customers)
        for name in ("early", "late", "release"):
            orders[name] = orders[name] + shifts
        notice = _NOTICE * (today.late[0] - today.opening)
        orders["early"] = np.maximum(orders["early"], orders["release"] + notice)
        orders["late"] = np.maximum(orders["late"], orders["early"])
        return orders


def _is_same_day(first: Instance, second: Instance) -> bool:
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in _COLUMNS)


def consensus(plans: list[Routes], places: list[int]) -> Routes:
    """The plan whose legs the others share most. `places` are where the vehicles will be free."""
    legs = [
        [leg for vehicle, route in plan.items() for leg in pairwise([places[vehicle], *route])]
        for plan in plans
    ]
    votes = Counter(leg for own in legs for leg in own)
    return plans[int(np.argmax([sum(votes[leg] for leg in own) for own in legs]))]
