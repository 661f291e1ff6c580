"""In a kernel: which actions are legal in an episode's state."""

import numpy as np

from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.batch import ROW
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.records import Record, fetch
from tcvrp_env.step import episodes, loads
from tcvrp_env.step.finishing import GROUPS, ORDERS, STOPS, WATCHED, can_finish
from tcvrp_env.step.places import TRAVEL_TIME, Places, drive, leg, node_at, partner
from tcvrp_env.step.routes import Segment
from tcvrp_env.step.tables import LATEST

_SORTED = WATCHED + 1  # deliveries on board, one of which may be the customer itself
SCRATCH = _SORTED + WATCHED  # int64 cells of working memory


@formula
def set_mask(
    places: Places,
    vehicle: Record,
    state: Record,
    unserved: Array,
    from_here: Array,
    scratch: Array,
    legal: Array,
) -> None:
    """Fill `legal`, (nodes,), and note in the state whether it is stuck."""
    nodes, route, count = places.nodes, fetch(state.route), 0
    room = loads.room(vehicle, route.load) if episodes.may_serve(vehicle, state) else -1.0
    for node in range(len(legal)):
        arrival, latest = route.time.finish + from_here[TRAVEL_TIME, node], nodes[LATEST, node]
        passes = episodes.passes_screen(room, nodes[ROW.demand, node], arrival, latest)
        legal[node] = passes & (unserved[node] != 0)
        count += legal[node]
    if not places.params.is_plain:
        count = _keep_finishable(places, vehicle, state, unserved, scratch, legal)
    state.stuck = count == 0
    has_work = state.stops == 0 and count > 0 and _has_work(places, vehicle, state, legal)
    legal[DEPOT] = episodes.depot_is_legal(vehicle, state, has_work)


@formula
def is_on_board(places: Places, unserved: Array, node: int) -> bool:
    origin = partner(places, ROW.origin, node)
    return bool(origin > 0 and unserved[node] and not unserved[origin])


@routine
def _keep_finishable(
    places: Places, vehicle: Record, state: Record, unserved: Array, scratch: Array, legal: Array
) -> int:
    """Returns how many customers stay legal."""
    route, count = fetch(state.route), 0
    watched = _sort_deliveries(places, unserved, scratch) if state.on_board > 0 else 0
    for node in range(len(legal)):
        if legal[node]:
            way = leg(places, state.here, node)
            onward = drive(places, vehicle, route, way, node_at(places, node))
            is_ready = not unserved[partner(places, ROW.origin, node)]
            legal[node] = is_ready and _can_deliver(places, vehicle, onward, node, watched, scratch)
            count += legal[node]
    return count


@formula
def _sort_deliveries(places: Places, unserved: Array, first: Array) -> int:
    """Put those on board with the earliest deadlines `first`. Returns how many there are."""
    late, count = places.nodes[ROW.late], 0
    for node in range(len(unserved)):
        if is_on_board(places, unserved, node):
            rank = count
            while rank > 0 and late[first[rank - 1]] > late[node]:
                first[rank], rank = first[rank - 1], rank - 1
            first[rank], count = node, min(count + 1, _SORTED)
    return count


@formula
def _can_deliver(
    places: Places, vehicle: Record, route: Segment, here: int, watched: int, scratch: Array
) -> bool:
    due, count = scratch[_SORTED:], 0
    for index in range(-1, watched):
        stop = partner(places, ROW.target, here) if index < 0 else scratch[index]
        if stop > 0 and stop != here and count < WATCHED:
            due[count], count = stop, count + 1
    for index in range(count, WATCHED):
        due[index] = 0
    for group in range(len(GROUPS)):
        if group > 0 and count <= GROUPS[group - 1, -1] + 1:
            break
        ranks, size, orders = GROUPS[group], 0, 1
        while size < STOPS and ranks[size] < count:
            size, orders = size + 1, orders * (size + 1)
        for order in ORDERS[:orders]:
            stops = (
                due[ranks[order[0]]],
                due[ranks[order[1]]],
                due[ranks[order[2]]],
                due[ranks[order[3]]],
            )
            if can_finish(places, vehicle, route, here, stops, count <= STOPS):
                break
        else:
            return False
    return True


@routine
def _has_work(places: Places, vehicle: Record, state: Record, legal: Array) -> bool:
    """Whether a legal customer must be served, or would pay for a trip."""
    params, nodes, route = places.params, places.nodes, fetch(state.route)
    for node in range(len(legal)):
        if not legal[node]:
            continue
        saved = episodes.worth(params, nodes[ROW.prize, node], nodes[ROW.demand, node])
        target = partner(places, ROW.target, node)
        if target > 0:
            saved += episodes.worth(params, nodes[ROW.prize, target], nodes[ROW.demand, target])
        if saved == np.inf:
            return True
        if episodes.must_leave(places, vehicle, state, route, node, saved, 1.0 + (target > 0)):
            return True
    return False
