"""Many days side by side: the compiled loop over the rules, and what it shows."""

import numpy as np

from tcvrp_env.jit import formula, kernel, routine, where
from tcvrp_env.live import observation, rules
from tcvrp_env.live.observation import VALUE_AT, View
from tcvrp_env.live.rules import DRIVE, LUCK, NOBODY, STATE, Day
from tcvrp_env.problem import batch as batches
from tcvrp_env.problem.batch import ROW, Batch
from tcvrp_env.problem.geometry import Array, project
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.rules import Rules
from tcvrp_env.records import Record
from tcvrp_env.step.compiled import LOOK, RESTART, SKIP
from tcvrp_env.step.normalising import bounded, relative
from tcvrp_env.step.observation import NO_DEADLINE, OBSERVATION_LIMIT
from tcvrp_env.step.params import PARAMS, instance_params
from tcvrp_env.step.places import DISTANCE, Places, fill_legs

MASK, VISIBLE, OPEN, ON_BOARD = range(len(observation.FLAG_ROWS))
_BLANK, _NO_MATRICES = np.zeros(1, STATE), np.empty((0, 2, 0, 0))


class Days:
    """Slots that each hold a day and its episode. A finished episode ignores its actions.

    With `skips`, no turn is given to a vehicle that can only wait, and when one waits at the depot
    so do the others that are free there, since they are alike. That spares training most steps.
    """

    def __init__(self, slots: int, customers: int, vehicles: int, skips: bool = False) -> None:
        nodes, self.shape, self.skips = customers + 1, (slots, customers + 2, vehicles), skips
        self.params, self.kinds = np.zeros(slots, PARAMS), np.zeros(slots, batches.VEHICLE)
        self.nodes, self.positions = np.zeros((slots, len(ROW), nodes)), np.zeros((slots, nodes, 2))
        self.luck, self.states = np.zeros(slots, LUCK), np.zeros(slots, STATE)
        self.vehicles = np.zeros((slots, vehicles), rules.VEHICLE)
        self.takers = np.zeros((slots, nodes), np.int64)
        self.drives = np.zeros((slots, 2 * nodes), DRIVE)
        self.flags = np.zeros((slots, 1, nodes + 1), np.int8)  # the mask
        self._legs = np.empty((2, nodes))
        self._prepared: tuple[Batch, Array, Array, Array] | None = None

    def load(self, slots: Array, batch: Batch, rows: Array, luck: Array, given: Rules) -> None:
        """Put these `rows` of the batch into `slots`. Their episodes must then RESTART."""
        if self._prepared is None or self._prepared[0] is not batch:
            self._prepared = batch, instance_params(batch, given), _nodes(batch), _positions(batch)
        _, params, nodes, positions = self._prepared
        self.params[slots], self.kinds[slots] = params[rows], batch.fleets[rows, 0]
        self.nodes[slots], self.positions[slots] = nodes[rows], positions[rows]
        self.luck[slots] = luck

    def step(self, actions: Array, view: View | None = None) -> tuple[View, Array, int]:
        """As `Episodes.step`."""
        view, rewards = view or View.empty(*self.shape), np.empty(self.shape[0])
        masked = _step(
            self.params, self.kinds, self.nodes, _NO_MATRICES, self.positions, self.luck,
            self.states, self.vehicles, self.takers, self.drives, self.flags, self.skips,
            actions, rewards, self._legs, *view,
        )  # fmt: skip
        return view, rewards, masked

    def day(self, slot: int) -> Day:
        places = Places(self.params[slot], self.nodes[slot], _NO_MATRICES)
        own = (self.kinds, self.luck, self.states, self.vehicles, self.takers, self.drives)
        return Day(places, *(each[slot] for each in own))

    def driven(self, slot: int) -> Array:
        """Of DRIVE, in the order of departure for each vehicle."""
        drives: Array = self.drives[slot, : self.states["drives"][slot]]
        return drives


def _nodes(batch: Batch) -> Array:
    """A demand counts as a pickup, and a shipment appears when the later of its ends does."""
    nodes = batch.all_rows.copy()
    nodes[:, ROW.pickup] += nodes[:, ROW.demand]
    nodes[:, ROW.demand] = 0
    partners = (nodes[:, ROW.origin] + nodes[:, ROW.target]).astype(int)
    release = nodes[:, ROW.release]
    release[:, DEPOT] = -np.inf
    release[:] = np.maximum(release, np.take_along_axis(release, partners, 1))
    return nodes


def _positions(batch: Batch) -> Array:
    """From the depot. On the globe each is projected alone, or hidden orders would move it."""
    positions: Array = batch.positions - batch.positions[:, :1]
    for row in np.flatnonzero(batch.headers["geographic"]):
        lat_lon = batch.nodes[row, [ROW.x, ROW.y]].T
        positions[row] = [project(np.array([lat_lon[DEPOT], each]))[1] for each in lat_lon]
    return positions


@kernel
def _step(
    params: Array, kinds: Array, nodes: Array, matrices: Array, positions: Array, luck: Array,
    states: Array, vehicles: Array, takers: Array, drives: Array, masks: Array, skips: bool,
    actions: Array, rewards: Array, legs: Array,
    values: Array, flags: Array, coords: Array, own: Array, fleet: Array,
) -> int:  # fmt: skip
    masked = 0
    for slot in range(len(states)):
        action, state, legal = actions[slot], states[slot], masks[slot, MASK]
        if action == SKIP:
            continue
        places = Places(params[slot], nodes[slot], matrices)
        day = Day(
            places, kinds[slot], luck[slot], state, vehicles[slot], takers[slot], drives[slot]
        )
        if action == RESTART:
            states[slot] = _BLANK[0]
            rules.restart(day)
        elif action != LOOK and not state.done:
            masked += not legal[action]
            state.invalid, state.steps = not legal[action], state.steps + 1
            _act(day, action, skips)
        while _set_mask(day, legal) == 1 and skips and not state.done:
            _act(day, len(legal) - 1, skips)
        before, state.cost = state.cost, state.distance + state.lateness + state.unserved_price
        rewards[slot] = before - state.cost
        fill_legs(places, day.vehicles[state.acting].here, legs)
        _show_rows(day, positions[slot], legs[DISTANCE], values[slot], coords[slot])
        _show_flags(day, legal, flags[slot])
        _show_vehicles(day, coords[slot], own[slot], fleet[slot])
    return masked


@routine
def _act(day: Day, action: int, skips: bool) -> None:
    acting = day.state.acting
    if action == len(day.takers):
        for number in range(acting, int(day.kind.count)):
            vehicle = day.vehicles[number]
            is_alike = vehicle.here == day.vehicles[acting].here and vehicle.free <= day.state.clock
            if number == acting or (skips and is_alike):
                rules.wait(day, number)
    elif not day.state.invalid:
        rules.drive(day, acting, action)
    rules.advance(day)


@formula
def _set_mask(day: Day, legal: Array) -> int:
    count = 0
    for action in range(len(legal)):
        legal[action] = rules.is_legal(day, action)
        count += legal[action]
    return count


@formula
def _show_rows(day: Day, positions: Array, ways: Array, values: Array, coords: Array) -> None:
    """Row by row and without branches, which the compiler can vectorise."""
    params, nodes, count = day.places.params, day.places.nodes, len(ways)
    capacity, span, length = params.capacity, params.horizon, params.horizon * params.speed
    release, clock = nodes[ROW.release], day.state.clock
    most, limit = NO_DEADLINE, OBSERVATION_LIMIT
    for row, given, unit, low, high in (
        (VALUE_AT.pickup, nodes[ROW.pickup], capacity, 0.0, most),
        (VALUE_AT.shipped, nodes[ROW.shipped], capacity, -most, most),
        (VALUE_AT.early, nodes[ROW.early], span, 0.0, most),
        (VALUE_AT.late, nodes[ROW.late], span, -most, most),
        (VALUE_AT.service, nodes[ROW.service], span, 0.0, limit),
        (VALUE_AT.distance, ways, length, 0.0, limit),
    ):
        for node in range(count):
            values[row, node] = where(
                release[node] <= clock, bounded(given[node], unit, low, high), 0.0
            )
    for node in range(count):
        other = nodes[ROW.origin, node] + nodes[ROW.target, node]
        values[VALUE_AT.partner, node] = other * (release[node] <= clock)
    for node in range(count):
        for axis in range(2):
            place = bounded(positions[node, axis], length, -limit, limit)
            coords[node, axis] = where(release[node] <= clock, place, 0.0)
    for row in range(len(values)):
        values[row, count] = 0
    for axis in range(2):
        coords[count, axis] = coords[day.vehicles[day.state.acting].here, axis]


@formula
def _show_flags(day: Day, legal: Array, flags: Array) -> None:
    count, release, clock = len(day.takers), day.places.nodes[ROW.release], day.state.clock
    for node in range(count):
        is_seen = release[node] <= clock
        flags[VISIBLE, node], flags[OPEN, node] = is_seen, is_seen & (day.takers[node] == NOBODY)
    for node in range(count + 1):
        flags[MASK, node], flags[ON_BOARD, node] = legal[node], 0
    for node in (DEPOT, count):
        flags[VISIBLE, node] = flags[OPEN, node] = 0
    for node in range(count if day.vehicles[day.state.acting].on_board else 0):
        flags[ON_BOARD, node] = rules.is_on_board(day, node, day.state.acting)


@formula
def _room(day: Day, vehicle: Record) -> float:
    return float(max(1 - (vehicle.load.pickup + vehicle.load.shipped) / day.kind.capacity, 0.0))


@formula
def _show_vehicles(day: Day, coords: Array, own: Array, fleet: Array) -> None:
    params, state, hidden = day.places.params, day.state, 0
    for customer in range(1, len(day.takers)):
        hidden += not rules.is_visible(day, customer)
    acting = day.vehicles[state.acting]
    entry = (
        relative(state.clock, params.horizon),
        _room(day, acting),
        1.0 * (acting.here == DEPOT),
        hidden / params.customers,
        relative(day.luck.wait_time, params.horizon),
        day.luck.noise,
        relative(params.late_rate, params.speed),
    )
    for index, value in enumerate(entry):
        own[index] = value
    for number in range(len(fleet)):
        vehicle, exists = day.vehicles[number], 1.0 * (number < day.kind.count)
        free_in = max(rules.expected_free(day, vehicle) - state.clock, 0.0)
        row = (
            np.float64(coords[vehicle.here, 0]),
            np.float64(coords[vehicle.here, 1]),
            relative(free_in, params.horizon),
            _room(day, vehicle),
            1.0 * (vehicle.here == DEPOT),
            1.0 * (number == state.acting),
        )
        for index, value in enumerate(row):
            fleet[number, index] = exists * value
