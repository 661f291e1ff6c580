"""`replan`: freeze what is under way, and search on the rest of the day."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike

import numpy as np

from agents.planning.budget import Budget
from agents.replanning.freezing import frozen
from agents.replanning.slots import Slot, frozen_count, goods_on_board, is_closed, open_slots
from agents.search import compile_search
from agents.search.remainders import search_remainder
from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count, check_number
from tcvrp_env.files import read_plan_settings
from tcvrp_env.files.progress import read_timetable
from tcvrp_env.problem.instance import listed_instances
from tcvrp_env.problem.progress import Past, Progress
from tcvrp_env.problem.remainder import Owner, Remainder

type _Route = tuple[int, list[int], Past]  # with its vehicle


def replan(
    plan: Plan | str | PathLike[str],
    instance: Instance,
    now: float,
    *,
    delays: Mapping[int, float] | None = None,
    absent: Collection[int] = (),
    move_cost: float | None = None,
    rules: str | Rules | None = None,
    seconds: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
) -> Plan:
    """The whole day's plan for the orders as they are `now`. They are matched by id.

    Args:
        plan: a `Plan`, or the path of one in JSON.
        delays: for some vehicles, by their numbers from 0, how much later they now are.
        absent: vehicles that drop out before they leave.
        move_cost: a customer changes vehicle only to save more than this; by default a mean leg.
        rules: by default the plan's.
        seconds, iterations, seed: as for `solve`.
    """
    [instance], now = listed_instances([instance]), check_number("now", now, signed=True)
    if isinstance(plan, Plan):
        old, own_rules = plan.timetable, plan.rules
    elif isinstance(plan, str | PathLike):
        old, own_rules = read_timetable(plan), read_plan_settings(plan)[0] or Rules()
    else:
        raise InputError(f"plan must be a Plan or a JSON file's path, not a {type(plan).__name__}")
    if (rules := Rules.of(rules or own_rules)).clock == "fleet":
        raise InputError('replanning needs vehicles that drive at once: give clock="vehicle"')
    compile_search()
    budget, seed = Budget.of(seconds, iterations), check_count("seed", seed, least=0)
    start = frozen(old, instance, rules, now, delays or {}, absent)

    if move_cost is None:
        legs = [min(trip.distance, instance.scale * len(trip.stops)) for trip in start.trips]
        move_cost = sum(legs) / max(start.served + len(start.routes), 1)
    vehicle_of = {
        label: v for v, route in zip(old.vehicles, old.routes, strict=True) for label in route
    }
    former = {row: vehicle_of[k] for k, row in instance.row_of.items() if k in vehicle_of}
    search = _Search(former, check_number("move_cost", move_cost), seed)
    # Only an order without a vehicle is a reason to send one out again before its time.
    is_second_round = bool(start.unserved or start.violations)
    found = search.improved(start, budget.part(0.5 if is_second_round else 1), further_trips=False)
    if is_second_round:
        found = search.improved(found, budget.part(1 if budget.timed else 0.5), further_trips=True)
    return replace(found, progress=replace(_progress(found), moved=search.moved(found)))


class _Search:
    """`former` is each customer's vehicle in the plan that is being changed."""

    def __init__(self, former: Mapping[int, int], move_cost: float, seed: int) -> None:
        self.former, self.move_cost, self.seed = former, move_cost, seed

    def moved(self, plan: Plan) -> dict[int, int]:
        return {
            customer: self.former[customer]
            for vehicle, route in zip(plan.vehicles, plan.routes, strict=True)
            for customer in route
            if self.former.get(customer, vehicle) != vehicle
        }

    def improved(self, plan: Plan, budget: Budget, further_trips: bool) -> Plan:
        progress, legal = _progress(plan), _legal(plan)
        slots = open_slots(plan, progress, further_trips)
        if not slots or not (customers := _open_customers(plan, slots)):
            return legal
        release = np.where(plan.instance.release > progress.now, plan.instance.release, -np.inf)
        owners, fleet = self._owners(plan, slots), [slot.kind for slot in slots]
        waiting = np.flatnonzero(plan.instance.is_delivery | (release > -np.inf)).tolist()
        at_depot = [*set(waiting).difference(*(slot.aboard for slot in slots))]
        remainder = Remainder.of(plan.instance, customers, fleet, owners, at_depot, release=release)
        start = [(k, plan.routes[s.route]) for k, s in enumerate(slots) if s.route is not None]
        tours = search_remainder(remainder, plan.rules, start, budget, self.seed)

        routes = [(v, route[: frozen_count(route, past)], past) for v, route, past in _routes(plan)]
        later: list[_Route] = []
        for kind, tour in tours:  # in the order of the slots, which is that of a vehicle's trips
            if (index := slots[kind].route) is None:
                later.append((slots[kind].vehicles.pop(0), tour, Past()))
            else:
                routes[index][1].extend(tour)
        return min(legal, _legal(_judged(plan, routes + later)), key=self._rank)

    def _rank(self, plan: Plan) -> tuple[int, int, float]:
        dropped, moved = self.former.keys() & plan.missing, self.moved(plan)
        orders = moved.keys() - {each.target for each in plan.instance.shipments}
        return len(plan.missing), len(dropped), plan.cost + self.move_cost * len(orders)

    def _owners(self, plan: Plan, slots: list[Slot]) -> dict[int, Owner]:
        last_slot = {slot.vehicles[0]: index for index, slot in enumerate(slots)}
        owners = {
            customer: Owner(last_slot[vehicle], self.move_cost)
            for customer, vehicle in self.former.items()
            if vehicle in last_slot
        }
        for index, slot in enumerate(slots):
            for customer in () if slot.route is None else plan.routes[slot.route]:
                if self.former.get(customer) == slot.vehicles[0]:
                    owners[customer] = Owner(index, self.move_cost)
            owners |= dict.fromkeys(slot.aboard, Owner(index, math.inf))
        return owners


def _open_customers(plan: Plan, slots: list[Slot]) -> set[int]:
    """Not those that are frozen, nor those whose goods are on a vehicle that will not come."""
    instance, progress, closed = plan.instance, _progress(plan), set[int]()
    for _, route, past in _routes(plan):
        done = route[: frozen_count(route, past)]
        is_back = is_closed(route, past) and past.times[-1].arrival <= progress.now
        closed.update(done, () if is_back else goods_on_board(plan, route, past))
        closed.update(instance.partner[done].tolist())
    closed.difference_update(*(slot.aboard for slot in slots))
    closed.update(each.origin for each in instance.shipments if each.target in closed)
    return set(instance.customers) - closed


def _legal(plan: Plan) -> Plan:
    """Without the last stops that break a rule. Search cannot see goods that stay on board."""
    while any(trip.violations for trip in plan.trips):
        routes = _routes(plan)
        for (_, route, past), trip in zip(routes, plan.trips, strict=True):
            count, last = frozen_count(route, past), route[-1]
            gone = (last, plan.instance.partner[last]) if trip.violations else ()
            route[count:] = [each for each in route[count:] if each not in gone]
        plan = _judged(plan, routes)
    return plan


def _progress(plan: Plan) -> Progress:
    assert plan.progress is not None
    return plan.progress


def _routes(plan: Plan) -> list[_Route]:
    return list(zip(plan.vehicles, map(list, plan.routes), _progress(plan).pasts, strict=True))


def _judged(like: Plan, routes: list[_Route]) -> Plan:
    kept = sorted((each for each in routes if each[1]), key=lambda each: each[0])
    vehicles, tours, pasts = zip(*kept, strict=True) if kept else ((), (), ())
    progress = replace(_progress(like), pasts=pasts)
    return evaluate(like.instance, tours, like.rules, vehicles, progress)
