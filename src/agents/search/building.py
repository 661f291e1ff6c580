"""From an instance to a search's empty state, and the order in which it is first filled."""

import numpy as np

from agents.search.state import LISTS, PLACE, ROUTE, RUN, STOP, STRICT, TOTALS, State
from tcvrp_env import Instance, Rules
from tcvrp_env.jit import kernel
from tcvrp_env.problem.batch import OPEN, ROW, Node
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step import routes
from tcvrp_env.step.durations import beyond_rounding
from tcvrp_env.step.episodes import own_prize
from tcvrp_env.step.places import Places, trip_alone
from tcvrp_env.step.tables import Tables, dearest_unserved_price

_LARGE = 1_000  # customers; up to here, a fraction of a second mends any first plan
_NEIGHBOURS, _FEW_NEIGHBOURS = 100, 32  # kept for each customer; few if the instance is large
_SECTOR = 4  # customers in one, in square roots of their number
_MOST_TABULATED = 400  # customers; beyond, computing a leg is quicker than fetching it
# In units of a long leg. They keep sums precise, and each outweighs any number of the one before.
_LONGEST_ROAD, _MISSING, _NO_ROAD = 1e3, 3e4, 1e6


def new_state(instance: Instance, rules: Rules, seed: int) -> State:
    tables, nodes = Tables.of([instance], rules), instance.num_nodes
    length = instance.extent[0] or instance.scale
    fleet = tables.fleets[0].copy()
    fleet["end"][fleet["end"] == OPEN] = nodes
    if instance.has_matrix:
        fleet["max_distance"] = np.minimum(fleet["max_distance"], _NO_ROAD * length / 2)
    places = _places(instance, rules, tables)
    first_route = 1 + len(fleet)
    routes = np.zeros(first_route + min(instance.vehicles, instance.num_customers), ROUTE)
    routes["head"] = nodes + 2 * np.arange(len(routes))
    routes["kind"][1:first_route] = np.arange(len(fleet))
    routes["ready"], routes["due"] = -np.inf, np.inf
    stops = np.zeros(nodes + 2 * len(routes), STOP)
    stops["place"][:nodes] = np.arange(nodes)
    stops["route"][nodes:] = np.arange(len(routes)).repeat(2)

    run = np.zeros(1, RUN)
    run["random"] = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    run["nodes"], run["first_route"], run["last_route"] = nodes, first_route, first_route
    run["negligible"] = 1e-9 * length
    dearest = max(places["loss"].max(where=places["is_required"], initial=0), 10 * length)
    run["missing_cost"] = _MISSING * max(dearest / 10, length * fleet["distance_cost"].max())
    run["felt_missing_cost"] = run["missing_cost"]
    run["unreachable"] = (places["is_required"] & ~places["is_reachable"]).sum()
    run["has_optional"] = not places["is_required"][instance.depots : nodes].all()
    run["prize_share"], run["penalty"], run["is_strict"] = 1.0, STRICT, True
    totals = np.zeros(3, TOTALS)
    totals["loss"], totals["missing"] = places["loss"].sum(), places["is_required"].sum()

    legs = _leg_table(instance, length)
    neighbours = _FEW_NEIGHBOURS if is_large(instance, rules) else _NEIGHBOURS
    return State(
        params=tables.params[0],
        run=run[0],
        totals=totals,
        fleet=fleet,
        places=places,
        stops=stops,
        routes=routes,
        accepted_stops=stops.copy(),
        accepted_routes=routes.copy(),
        legs_from=legs,
        legs_to=legs.T.copy() if instance.has_matrix else legs,
        neighbours=np.zeros((nodes, min(neighbours, instance.num_customers)), np.uint32),
        lists=np.zeros((LISTS, len(stops)), np.uint32),
        bounds=np.zeros(len(stops)),
    )


def is_large(instance: Instance, rules: Rules) -> bool:
    """Whether the search should save time by looking only near each customer from the start.

    That does not suit a choice of customers, nor rules under which long detours pay.
    """
    is_local = rules.wait and rules.required(instance)[instance.depots :].all()
    return bool(is_local and instance.num_customers > _LARGE)


def sweep(instance: Instance) -> Array:
    """The customers in narrow sectors around their nearest depot, the far ones of each first.

    Inserted so, they fill compact routes. In a random order the first routes cross the whole map,
    and the plan is up to five times as long.
    """
    places = instance.positions @ np.array([1, 1j])
    offsets = places[instance.depots :, None] - places[: instance.depots]
    depot = abs(offsets).argmin(1)
    offset = offsets[np.arange(len(depot)), depot]
    rank = np.lexsort([np.angle(offset), depot]).argsort()
    sector = rank // int(_SECTOR * len(rank) ** 0.5)
    order: Array = instance.depots + np.lexsort([-abs(offset), sector])
    return order


def _places(instance: Instance, rules: Rules, tables: Tables) -> Array:
    all_places = np.zeros(instance.num_nodes + 1, PLACE)
    places, rows = all_places[:-1], tables.nodes[0]
    for name in Node._fields:
        places["node"][name] = rows[getattr(ROW, name)]
    for name in ("x", "y", "origin", "target"):
        places[name] = rows[getattr(ROW, name)]
    places["is_required"] = rules.required(instance)
    places["loss"][instance.depots :] = own_prize(instance.prize[instance.depots :])
    _judge_trips(tables.params, tables.fleets, tables.nodes, tables.matrices, all_places)
    return all_places


@kernel
def _judge_trips(
    params: Array, fleets: Array, nodes: Array, matrices: Array, places: Array
) -> None:
    given = Places(params[0], nodes[0], matrices)
    for customer in range(params[0].depots, nodes.shape[2]):
        place = places[customer]
        if place.is_required:
            place.loss = dearest_unserved_price(given, fleets[0], customer)
        for vehicle in fleets[0]:
            trip = trip_alone(given, vehicle, -np.inf, customer)
            is_late = (
                not params[0].soft_windows
                and beyond_rounding(params[0], trip.time, trip.lateness) > 0
            )
            is_legal = routes.is_legal(routes.excess(params[0], vehicle, trip), trip)
            place.is_reachable |= is_legal and not is_late


def _leg_table(instance: Instance, length: float) -> Array:
    nodes = instance.num_nodes
    if not instance.has_matrix and instance.num_customers > _MOST_TABULATED:
        return np.zeros((0, 0), STOP["leg"])
    legs = np.zeros((nodes + 1, nodes + 1), STOP["leg"])
    distances, times = instance.matrices()
    if instance.has_matrix:
        long_time = instance.extent[1] or 1.0
        bounds = np.concatenate([instance.late, [kind.late for kind in instance.fleet]])
        too_late = bounds.max(where=np.isfinite(bounds), initial=0) + abs(instance.opening)
        times = np.minimum(times, too_late + _LONGEST_ROAD * long_time)
        roads = np.minimum(distances, _LONGEST_ROAD * length)
        distances = np.where(np.isinf(distances), _NO_ROAD * length, roads)
    legs["distance"][:nodes, :nodes], legs["time"][:nodes, :nodes] = distances, times
    return legs
