"""A day in compiled code: who acts, what an action does, and what it costs.

`day` is a `Day`. Times count from the depot's opening. Windows and loads are the static step's
segments, under soft windows with waiting.
"""

import math
from typing import NamedTuple

import numpy as np

from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.batch import ROW, Node
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.records import Record, fetch, record_dtype, store
from tcvrp_env.step import episodes, loads, routes
from tcvrp_env.step.places import Places, leg, node_at, partner
from tcvrp_env.step.routes import Leg, Segment

NOBODY = -1
COSTS = ("distance", "lateness", "unserved_price")
# An episode so far. It starts as all zeros.
STATE = np.dtype(
    [
        *((name, np.int64) for name in ("acting", "served", "drives", "steps")),
        *((name, np.float64) for name in ("clock", "cost", *COSTS)),
        *((name, np.bool_) for name in ("done", "invalid")),
    ],
    align=True,
)
# What is drawn with a day: the seed and σ of its travel noise, and the longest wait.
LUCK = np.dtype([("seed", np.uint64), ("noise", np.float64), ("wait_time", np.float64)])
VEHICLE = np.dtype(
    [
        ("here", np.int64),  # or where it is driving to
        ("on_board", np.int64),  # shipments
        ("load", record_dtype(loads.LoadSegment)),  # since it was last home
        # Observations must not show these three early: they hold the leg's travel noise, and the
        # moment at which a new order will cut a wait short.
        *((name, np.float64) for name in ("arrival", "free", "lateness")),
        ("due", np.float64),  # the arrival without noise, or the end of a whole wait
        ("waits", np.bool_),
    ],
    align=True,
)
DRIVE = np.dtype(
    [("vehicle", np.int64), ("node", np.int64), ("departure", np.float64), ("arrival", np.float64)]
)


class Day(NamedTuple):
    places: Places
    kind: Record  # of `batch.VEHICLE`
    luck: Record
    state: Record
    vehicles: Array  # (vehicles,) of VEHICLE
    takers: Array  # (nodes,) the vehicle that has taken each customer, or NOBODY
    drives: Array  # (2 · nodes,) of DRIVE, valid up to the state's `drives`


@formula
def restart(day: Day) -> None:
    for node in range(len(day.takers)):
        day.takers[node] = NOBODY
    for vehicle in day.vehicles:
        vehicle.here = vehicle.on_board = 0
        vehicle.arrival = vehicle.free = vehicle.lateness = vehicle.due = 0.0
        vehicle.waits = False
        store(vehicle.load, routes.start(day.kind, 0.0).load)


@formula
def is_visible(day: Day, customer: int) -> bool:
    return bool(day.places.nodes[ROW.release, customer] <= day.state.clock)


@formula
def is_on_board(day: Day, customer: int, number: int) -> bool:
    origin = partner(day.places, ROW.origin, customer)
    return bool(origin > 0 and day.takers[origin] == number and day.takers[customer] == NOBODY)


@formula
def is_legal(day: Day, action: int) -> bool:
    number, vehicle = day.state.acting, day.vehicles[day.state.acting]
    if day.state.done or action == len(day.takers):
        return bool(action == DEPOT if day.state.done else True)
    if action == DEPOT:
        return bool(vehicle.here != DEPOT and vehicle.on_board == 0)
    if day.takers[action] != NOBODY or not is_visible(day, action):
        return False
    if partner(day.places, ROW.origin, action) > 0 and not is_on_board(day, action, number):
        return False
    load = loads.merge_loads(fetch(vehicle.load), loads.load_at(node_at(day.places, action)))
    return bool(loads.room(day.kind, load) >= 0)


@formula
def stop_at(day: Day, node: int) -> Node:
    return routes.end_node(day.kind) if node == DEPOT else node_at(day.places, node)


@formula
def reached(day: Day, node: int, arrival: float) -> Segment:
    """The visit of a vehicle that arrives then."""
    before = routes.start(day.kind, arrival)
    return routes.append(day.places.params, before, Leg(0.0, 0.0), stop_at(day, node))


@formula
def expected_free(day: Day, vehicle: Record) -> float:
    """When it will be free, as far as anyone can tell by now."""
    clock = day.state.clock
    if vehicle.free <= clock or not (vehicle.waits or vehicle.arrival > clock):
        return float(vehicle.free)
    if vehicle.waits:
        return float(vehicle.due)
    return float(reached(day, vehicle.here, max(vehicle.due, clock)).time.finish)


@formula
def travel_factor(luck: Record, origin: int, target: int) -> float:
    """Log-normal with mean 1. It follows from the seed and the leg, whoever drives it and when."""
    if luck.noise == 0:
        return 1.0
    bits = luck.seed + np.uint64(origin * 65_536 + target) * np.uint64(0x9E3779B97F4A7C15)
    for factor in (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)):  # SplitMix64
        bits = (bits ^ (bits >> np.uint64(29))) * factor
    bits ^= bits >> np.uint64(32)
    first, second = (bits >> np.uint64(32)) + 0.5, (bits & np.uint64(0xFFFFFFFF)) + 0.5
    normal = math.sqrt(-2 * math.log(first / 2**32)) * math.cos(2 * math.pi * second / 2**32)
    return math.exp(luck.noise * (normal - luck.noise / 2))


@routine
def drive(day: Day, number: int, node: int) -> None:
    """The vehicle leaves as soon as it is free."""
    state, vehicle = day.state, day.vehicles[number]
    way, entry = leg(day.places, vehicle.here, node), day.drives[state.drives]
    vehicle.due = vehicle.free + way.time
    vehicle.arrival = vehicle.free + way.time * travel_factor(day.luck, vehicle.here, node)
    entry.vehicle, entry.node, entry.departure = number, node, vehicle.free
    entry.arrival = vehicle.arrival
    visit = reached(day, node, vehicle.arrival)
    vehicle.here, vehicle.free, vehicle.waits = node, visit.time.finish, False
    vehicle.lateness += visit.lateness
    state.distance, state.drives = state.distance + way.distance, state.drives + 1
    if node == DEPOT:
        store(vehicle.load, visit.load)
        return
    store(vehicle.load, loads.merge_loads(fetch(vehicle.load), visit.load))
    vehicle.on_board += int(partner(day.places, ROW.target, node) > 0)
    vehicle.on_board -= int(partner(day.places, ROW.origin, node) > 0)
    day.takers[node], state.served = number, state.served + 1


@routine
def wait(day: Day, number: int) -> None:
    vehicle, clock = day.vehicles[number], day.state.clock
    vehicle.due = vehicle.free = min(clock + day.luck.wait_time, day.kind.late)
    vehicle.waits = True
    for release in day.places.nodes[ROW.release, 1:]:
        if clock < release < vehicle.free:
            vehicle.free = release


@routine
def advance(day: Day) -> None:
    """On to the next vehicle that is free. If nothing is left to decide, all drive home."""
    state, params, count = day.state, day.places.params, int(day.kind.count)
    state.acting = 0
    for number in range(1, count):
        if day.vehicles[number].free < day.vehicles[state.acting].free:
            state.acting = number
    state.clock = day.vehicles[state.acting].free
    state.done = state.invalid or state.served == params.customers or state.clock >= day.kind.late
    for number in range(count):
        vehicle = day.vehicles[number]
        if state.done and vehicle.here != DEPOT:
            drive(day, number, DEPOT)
        if state.done or vehicle.arrival <= state.clock:
            state.lateness += params.late_rate * vehicle.lateness
            vehicle.lateness = 0.0
    for number in range(count if state.done else 0):
        state.clock = max(state.clock, day.vehicles[number].arrival)
    for customer in range(1, len(day.takers) if state.done else 0):
        if day.takers[customer] == NOBODY:
            state.unserved_price += episodes.unserved_price(day.places, day.kind, customer)
