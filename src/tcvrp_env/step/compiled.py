"""The step on NumPy arrays: a compiled loop over the formulas."""

import numpy as np

from tcvrp_env.jit import formula, kernel, minimum, routine
from tcvrp_env.problem.batch import ROW
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.records import Record, fetch, store
from tcvrp_env.step import episodes, masking, normalising, routes
from tcvrp_env.step.episodes import STATE
from tcvrp_env.step.normalising import relative
from tcvrp_env.step.observation import FLAG_ROWS, VEHICLE, View
from tcvrp_env.step.params import check_playable
from tcvrp_env.step.places import (
    DISTANCE,
    TRAVEL_TIME,
    Places,
    fill_legs,
    leg,
    node_at,
    partner,
    way_home,
)
from tcvrp_env.step.tables import Tables, dearest_unserved_price

MASK, UNSERVED, HERE, ON_BOARD = range(4)  # rows of `View.flags`, and two of `Episodes.flags`
URGENCY = 2  # the row of `View.legs` after DISTANCE and TRAVEL_TIME
RESTART, LOOK, SKIP = -1, -2, -3  # as actions: reset; only observe; leave the row untouched
_VEHICLE_WIDTH, _FLAG_ROWS = len(VEHICLE), len(FLAG_ROWS)
_BLANK = np.zeros(1, STATE)


class Episodes:
    """`copies` episodes on each instance of `tables`. A finished episode ignores its actions.

    Attributes:
        states: (episodes,) of STATE.
        flags: (episodes, 2, nodes) int8: the mask, and who is unserved.
        trails: (episodes, most steps) the actions taken, valid up to each state's `steps`.
    """

    def __init__(self, tables: Tables, copies: int = 1) -> None:
        check_playable(tables.rules, tables.features)
        self.tables = tables
        self.shape = count, nodes = (len(tables.params) * copies, tables.nodes.shape[-1])
        self.states = np.zeros(count, STATE)
        self.flags = np.zeros((count, 2, nodes), np.int8)
        self.trails = np.zeros((count, 2 * nodes + tables.layout.kinds), np.int32)
        self._legs, self._scratch = np.empty((2, nodes)), np.zeros(masking.SCRATCH, np.int64)

    def start(self) -> View:
        return self.step(np.full(self.shape[0], RESTART))[0]

    def step(self, actions: Array, view: View | None = None) -> tuple[View, Array, int]:
        """Take int64 `actions`, which the caller has checked to be nodes or commands.

        Returns what the episodes then see, their rewards, and how many actions were masked.
        """
        tables, rewards = self.tables, np.empty(self.shape[0])
        view = view or View.empty(*self.shape, tables.layout)
        masked = _step(
            tables.params, tables.fleets, tables.nodes, tables.matrices, self.states, self.flags,
            self.trails, actions, rewards, self._legs, self._scratch, *view,
        )  # fmt: skip
        return view, rewards, masked

    def actions(self, episode: int) -> list[int]:
        """Those taken so far, with a masked one as the drive home that it meant."""
        taken: list[int] = self.trails[episode, : self.states["steps"][episode]].tolist()
        return taken


@kernel
def _step(
    params: Array,
    fleets: Array,
    nodes: Array,
    matrices: Array,
    states: Array,
    own_flags: Array,
    trails: Array,
    actions: Array,
    rewards: Array,
    from_here: Array,
    scratch: Array,
    legs: Array,
    flags: Array,
    vehicles: Array,
) -> int:
    copies, masked = len(states) // len(params), 0
    for episode in range(len(states)):
        if actions[episode] == SKIP:
            continue
        slot = episode // copies if copies > 1 else episode
        places, fleet = Places(params[slot], nodes[slot], matrices), fleets[slot]
        state, action = states[episode], actions[episode]
        legal, unserved = own_flags[episode, MASK], own_flags[episode, UNSERVED]
        if action == RESTART:
            states[episode] = _BLANK[0]
            for node in range(len(unserved)):
                unserved[node] = node >= places.params.depots
            state.here = fleet[0].start
            store(state.route, routes.start(fleet[0], -np.inf))
        elif action != LOOK and not state.done:
            if not legal[action]:
                state.invalid, action = True, DEPOT
                masked += 1
            _move(places, fleet, state, action)
            unserved[action], trails[episode, state.steps] = 0, action
            state.steps += 1

        vehicle = fleet[state.kind]
        fill_legs(places, state.here, from_here)
        if not places.params.is_plain:
            way = way_home(places, vehicle, state.here)
            from_here[DISTANCE, DEPOT], from_here[TRAVEL_TIME, DEPOT] = way
        masking.set_mask(places, vehicle, state, unserved, from_here, scratch, legal)
        if action >= 0 and episodes.episode_ends(places.params, vehicle, state):
            _settle(places, fleet, state, unserved, legal)
        rewards[episode] = episodes.reward(state)
        _show_legs(places, state, unserved, from_here, legs[episode])
        _show_flags(places, state, legal, unserved, flags[episode])
        _show_vehicle(places.params, vehicle, state, vehicles[episode])
    return masked


@formula
def _move(places: Places, fleet: Array, state: Record, action: int) -> None:
    vehicle, boards = fleet[state.kind], 0.0
    way = (
        way_home(places, vehicle, state.here)
        if action == DEPOT
        else leg(places, state.here, action)
    )
    if places.params.has_shipments:
        boards += partner(places, ROW.target, action) > 0
        boards -= partner(places, ROW.origin, action) > 0
    node = node_at(places, action)
    route = episodes.move(places, vehicle, state, fetch(state.route), action, way, node, boards)
    store(state.route, episodes.hand_over(places.params, fleet[state.kind], state, route))


@routine
def _settle(places: Places, fleet: Array, state: Record, unserved: Array, legal: Array) -> None:
    params, prices, prizes, missing = places.params, 0.0, 0.0, 0.0
    for node in range(len(unserved)):
        legal[node] = node == DEPOT
        if unserved[node]:
            prize = places.nodes[ROW.prize, node]
            prizes += episodes.own_prize(prize)
            missing += episodes.is_required(params, prize)
            if episodes.gave_up(state) or episodes.is_required(params, prize):
                prices += dearest_unserved_price(places, fleet, node)
    episodes.settle(params, fleet[state.kind], state, state.stops == 0, prices, prizes, missing)


@formula
def _show_legs(
    places: Places, state: Record, unserved: Array, from_here: Array, legs: Array
) -> None:
    # Copies in registers: the compiler cannot tell that the loops leave the records alone.
    params, clock = places.params, state.route.time.finish
    scale, length_cap = params.scale, params.length_cap
    horizon, time_cap = params.horizon, params.time_cap
    for node in range(len(unserved)):
        legs[DISTANCE, node] = relative(minimum(from_here[DISTANCE, node], length_cap), scale)
    for node in range(len(unserved)):
        legs[TRAVEL_TIME, node] = relative(minimum(from_here[TRAVEL_TIME, node], time_cap), horizon)
    for node in range(len(unserved)):
        travel_time, late = from_here[TRAVEL_TIME, node], places.nodes[ROW.late, node]
        legs[URGENCY, node] = normalising.urgency(clock, unserved[node] != 0, travel_time, late)


@formula
def _show_flags(places: Places, state: Record, legal: Array, unserved: Array, flags: Array) -> None:
    for node in range(len(legal)):
        flags[MASK, node] = legal[node]
    for node in range(len(legal)):
        flags[UNSERVED, node] = unserved[node]
    for node in range(len(legal)):
        flags[HERE, node] = 0
    flags[HERE, state.here] = 1
    for node in range(len(legal) if len(flags) > _FLAG_ROWS else 0):
        flags[ON_BOARD, node] = masking.is_on_board(places, unserved, node)


@formula
def _show_vehicle(params: Record, vehicle: Record, state: Record, shown: Array) -> None:
    route = fetch(state.route)
    for index, value in enumerate(normalising.vehicle_entry(params, vehicle, state, route)):
        shown[index] = value
    if len(shown) > _VEHICLE_WIDTH:
        for index, value in enumerate(normalising.route_entry(params, vehicle, state, route)):
            shown[_VEHICLE_WIDTH + index] = value
