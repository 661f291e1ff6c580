"""The step on NumPy arrays: a compiled loop over the formulas."""

from typing import NamedTuple

import numpy as np

from tcvrp_env.jit import formula, kernel, lean_kernel
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.plan import COST_PARTS
from tcvrp_env.step import formulas
from tcvrp_env.step.formulas import STATE, Record, relative
from tcvrp_env.step.observation import View
from tcvrp_env.step.tables import (
    DEMAND,
    DISTANCE,
    EARLY,
    LATE,
    LATEST,
    PRICE,
    SERVICE,
    TRAVEL_TIME,
    Tables,
    fill_legs,
    leg,
)

OUTCOMES = ("cost", *COST_PARTS, "served")
MASK, UNSERVED, HERE = range(3)  # rows of `View.flags`
URGENCY = 2  # the row of `View.legs` after DISTANCE and TRAVEL_TIME


class _Fleet(NamedTuple):
    capacity: float
    vehicles: float
    scale: float
    horizon: float


class _Now(NamedTuple):
    clock: float
    load: float
    routes: float
    done: bool


class Episodes:
    """`copies` episodes on each instance of `tables`. A finished episode ignores its actions.

    Attributes:
        states: (episodes,) of STATE.
        unserved: (episodes, nodes) bool.
        trails: (episodes, 2 * nodes) the nodes driven to, valid up to each state's `steps`.
    """

    def __init__(self, tables: Tables, copies: int = 1) -> None:
        self.tables = tables
        self.shape = (len(tables.terms) * copies, tables.nodes.shape[-1])  # episodes, nodes
        self.states = np.zeros(self.shape[0], STATE)
        self.unserved = np.zeros(self.shape, np.bool_)
        self._scratch = np.empty((2, self.shape[1]))
        self.trails = np.zeros((self.shape[0], 2 * self.shape[1]), np.int32)

    def restart(self, episodes: Array, view: View) -> None:
        """Begin these episodes afresh, and write what they see into their rows of `view`."""
        tables = self.tables
        _restart(
            tables.terms, tables.nodes, tables.matrices, self.states, self.unserved, episodes, *view
        )

    def start(self) -> View:
        view = View.empty(*self.shape)
        self.restart(np.arange(self.shape[0]), view)
        return view

    def step(self, actions: Array) -> tuple[View, Array, int]:
        """Take int64 `actions`, which the caller has checked to lie in 0..n.

        Returns what the episodes then see, their rewards, and how many actions were masked.
        """
        tables, view, rewards = self.tables, View.empty(*self.shape), np.empty(self.shape[0])
        masked = _step(
            tables.terms, tables.nodes, tables.matrices, self.states, self.unserved,
            self.trails, actions, rewards, self._scratch, *view,
        )  # fmt: skip
        return view, rewards, masked

    def first_masked(self, actions: Array) -> int:
        """The first running episode whose action is masked, or -1."""
        tables = self.tables
        return _first_masked(
            tables.terms, tables.nodes, tables.matrices, self.states, self.unserved, actions
        )

    def outcomes(self, episodes: Array) -> Array:
        """(OUTCOMES, all episodes): the totals of these episodes so far, and 0 for the others."""
        return _outcomes(self.states, episodes)

    def routes(self, episodes: Array) -> list[list[list[int]]]:
        """The routes of these episodes so far."""
        customers, route_ends, episode_ends = (
            part.tolist() for part in _cut_trails(self.states, self.trails, episodes)
        )
        routes = list(map(customers.__getitem__, map(slice, route_ends, route_ends[1:])))
        return list(map(routes.__getitem__, map(slice, episode_ends, episode_ends[1:])))


@formula
def _is_legal(
    terms: Record,
    nodes: Array,
    matrices: Array,
    slot: int,
    state: Record,
    unserved: bool,
    node: int,
) -> bool:
    if node == DEPOT:
        return bool(formulas.depot_is_legal(state))
    _, travel_time = leg(terms, nodes, matrices, slot, state.here, node)
    demand, latest = nodes[slot, DEMAND, node], nodes[slot, LATEST, node]
    return bool(formulas.customer_is_legal(terms, state, unserved, demand, travel_time, latest))


@kernel
def _first_masked(
    all_terms: Array, nodes: Array, matrices: Array, states: Array, unserved: Array, actions: Array
) -> int:
    copies = len(states) // len(all_terms)
    for episode, node in enumerate(actions):
        slot, state, waiting = episode // copies, states[episode], unserved[episode, node]
        if not (
            state.done or _is_legal(all_terms[slot], nodes, matrices, slot, state, waiting, node)
        ):
            return episode
    return -1


@kernel
def _restart(
    all_terms: Array,
    nodes: Array,
    matrices: Array,
    states: Array,
    unserved: Array,
    episodes: Array,
    legs: Array,
    flags: Array,
    vehicle: Array,
) -> None:
    copies = len(states) // len(all_terms)
    blank, scratch = np.zeros(1, STATE), np.empty((2, nodes.shape[2]))
    for episode in episodes:
        slot = episode // copies
        states[episode] = blank[0]
        unserved[episode] = True
        unserved[episode, DEPOT] = False
        terms, state = all_terms[slot], states[episode]
        fill_legs(terms, nodes, matrices, slot, DEPOT, scratch)
        _look(terms, nodes, slot, state, unserved, scratch, episode, legs, flags, vehicle)


@lean_kernel
def _step(
    all_terms: Array,
    nodes: Array,
    matrices: Array,
    states: Array,
    unserved: Array,
    trails: Array,
    actions: Array,
    rewards: Array,
    scratch: Array,
    legs: Array,
    flags: Array,
    vehicle: Array,
) -> int:
    copies, masked = len(states) // len(all_terms), 0
    for episode in range(len(states)):
        slot = episode // copies
        terms, state, node = all_terms[slot], states[episode], actions[episode]
        cost_before = formulas.total_cost(state)
        if not state.done:
            if not _is_legal(terms, nodes, matrices, slot, state, unserved[episode, node], node):
                state.invalid, node = True, DEPOT
                masked += 1
            distance, travel_time = leg(terms, nodes, matrices, slot, state.here, node)
            demand, service = nodes[slot, DEMAND, node], nodes[slot, SERVICE, node]
            early, late = nodes[slot, EARLY, node], nodes[slot, LATE, node]
            formulas.move(terms, state, node, distance, travel_time, demand, early, late, service)
            unserved[episode, node] = False
            trails[episode, state.steps] = node
            state.steps += 1

        fill_legs(terms, nodes, matrices, slot, state.here, scratch)
        _look(terms, nodes, slot, state, unserved, scratch, episode, legs, flags, vehicle)
        if formulas.episode_ends(state):
            prices = 0.0
            for customer in range(nodes.shape[2]):
                prices += nodes[slot, PRICE, customer] * unserved[episode, customer]
                flags[episode, MASK, customer] = customer == DEPOT
            formulas.settle(terms, state, True, prices)
        rewards[episode] = cost_before - formulas.total_cost(state)
    return masked


@formula
def _look(
    terms: Record,
    nodes: Array,
    slot: int,
    state: Record,
    unserved: Array,
    from_here: Array,
    episode: int,
    legs: Array,
    flags: Array,
    vehicle: Array,
) -> None:
    """Write an episode's rows of a `View`, and note in its state whether it is stuck."""
    # Copies in registers: the compiler cannot tell that the loops leave the records alone.
    fleet = _Fleet(terms.capacity, terms.vehicles, terms.scale, terms.horizon)
    now = _Now(state.clock, state.load, state.routes, state.done)
    count, legal_customers = nodes.shape[2], 0
    for node in range(count):
        legs[episode, DISTANCE, node] = relative(from_here[DISTANCE, node], fleet.scale)
    for node in range(count):
        legs[episode, TRAVEL_TIME, node] = relative(from_here[TRAVEL_TIME, node], fleet.horizon)
    for node in range(count):
        travel_time, waiting = from_here[TRAVEL_TIME, node], unserved[episode, node]
        late = nodes[slot, LATE, node]
        legs[episode, URGENCY, node] = formulas.urgency(now, waiting, travel_time, late)
    for node in range(count):
        travel_time, waiting = from_here[TRAVEL_TIME, node], unserved[episode, node]
        demand, latest = nodes[slot, DEMAND, node], nodes[slot, LATEST, node]
        legal = formulas.customer_is_legal(fleet, now, waiting, demand, travel_time, latest)
        flags[episode, MASK, node] = legal
        legal_customers += legal
    for node in range(count):
        flags[episode, UNSERVED, node] = unserved[episode, node]
    for node in range(count):
        flags[episode, HERE, node] = 0
    state.stuck = legal_customers == 0
    flags[episode, MASK, DEPOT] = formulas.depot_is_legal(state)
    flags[episode, HERE, state.here] = 1
    for index, value in enumerate(formulas.vehicle_view(terms, state)):
        vehicle[episode, index] = value


@kernel
def _cut_trails(states: Array, trails: Array, episodes: Array) -> tuple[Array, Array, Array]:
    """All customers in a row, where each route ends among them, and each episode among those."""
    customers = np.empty(len(episodes) * trails.shape[1], np.int64)
    route_ends = np.zeros(len(customers) + 1, np.int64)
    episode_ends = np.zeros(len(episodes) + 1, np.int64)
    visits = routes = 0
    for index, episode in enumerate(episodes):
        steps = states[episode].steps
        for step in range(steps + 1):
            if step < steps and trails[episode, step] != DEPOT:
                customers[visits] = trails[episode, step]
                visits += 1
            elif visits > route_ends[routes]:
                routes += 1
                route_ends[routes] = visits
        episode_ends[index + 1] = routes
    return customers[:visits], route_ends[: routes + 1], episode_ends


@kernel
def _outcomes(states: Array, episodes: Array) -> Array:
    table = np.zeros((len(OUTCOMES), len(states)))
    for episode in episodes:
        state = states[episode]
        windows = (state.earliness, state.lateness)
        penalties = (state.balance, state.unused_capacity, state.unserved_price)
        values = (
            formulas.total_cost(state),
            state.distance,
            *windows,
            *penalties,
            0.0,
            0.0,
            0.0,
            0.0,
            state.served,
        )
        for row, value in enumerate(values):
            table[row, episode] = value
    return table
