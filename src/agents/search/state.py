"""The memory of one search.

Routes are linked lists in one array of stops. Its first rows are the instance's nodes. No route
holds a depot's row, so 0 means "none". Then each route has a head and a tail, at its start and end.
Route 0 is not used. The next ones stay empty, one for each kind of vehicle: a customer who is
cheapest there gets a free route of that kind. Times count from the instance's opening.

A "felt" cost is the one that annealing goes by: with penalties, and with prizes scaled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tcvrp_env.problem.batch import Node
from tcvrp_env.problem.geometry import Array
from tcvrp_env.records import Record, record_dtype
from tcvrp_env.step.routes import SEGMENT, Excess, Leg

NONE = 0
LIMITS = len(Excess._fields)
LOAD, TIME, DISTANCE = range(LIMITS)  # as in `Excess`
STRICT = 1e30  # a penalty that no saving makes up for

# A node's data. One more place, with no way to or from it, is the end of open routes.
PLACE = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("node", record_dtype(Node)),
        ("loss", np.float64),  # what it costs unserved: its prize, or the unserved price
        ("origin", np.uint32),  # of the shipment that ends here
        ("target", np.uint32),  # of the shipment that begins here
        ("owner", np.uint32),  # a kind of vehicle; any other that serves it pays `move_cost`
        ("move_cost", np.float64),
        ("is_at_depot", np.bool_),  # its goods are, so no vehicle on the road can serve it
        ("is_required", np.bool_),
        ("is_reachable", np.bool_),  # a trip for it alone may be legal
        ("listed_in", np.int64),  # the last iteration that put it in the pool
        ("sort_key", np.float64),  # scratch, for ordering the pool
    ],
    align=True,
)

# Rows are unsigned, which spares each look-up the test for a negative index. A function is compiled
# again for each type that it is called with, so computed rows go through this.
unsigned: Callable[[Any], int] = np.uint32  # type: ignore[assignment]

STOP = np.dtype(
    [
        *((name, np.uint32) for name in ("place", "next_place", "next", "previous")),
        ("route", np.uint32),  # NONE while unserved
        ("position", np.uint32),  # the head's is 0
        ("leg", record_dtype(Leg)),  # to the next stop
        ("before", SEGMENT),  # from the head to here
        ("after", SEGMENT),  # from the next stop to the tail
        ("delay_rate", np.float64),  # under soft windows, what reaching the next stop later costs
    ],
    align=True,
)

ROUTE = np.dtype(
    [
        *((name, np.uint32) for name in ("head", "kind", "stops")),
        ("cost", np.float64),
        ("move_costs", np.float64),  # of its customers who have other owners; not in `cost`
        ("excess", record_dtype(Excess)),
        ("delivery", np.float64),
        ("waiting", np.float64),
        # On the fleet clock: when it may begin, when it ends, and when the later routes need it to.
        *((name, np.float64) for name in ("ready", "finish", "due")),
        ("changed_in", np.int64),  # the last iteration that changed it
        ("ruined_in", np.int64),  # the last that removed a string from it
        ("listed_in", np.int64),  # the last insertion that made it a candidate
    ],
    align=True,
)

# Sums over the plan, from which its cost follows.
TOTALS = np.dtype(
    [
        *((name, np.float64) for name in ("cost", "loss", "missing", "delivered")),
        *((name, np.float64) for name in ("served", "routes", "squared_stops")),
        ("excess", np.float64, (LIMITS,)),
        ("broken", np.float64, (LIMITS,)),  # routes with any such excess
    ]
)
CURRENT, ACCEPTED, BEST = range(3)  # rows of `State.totals`

# The search's counters and settings.
RUN = np.dtype(
    [
        ("random", np.uint64),  # the generator's state
        *((name, np.int64) for name in ("iteration", "insertion", "pool_size", "changed_size")),
        ("nodes", np.int64),  # of the instance, and so the place where open routes end
        ("real_depots", np.int64),  # a vehicle that starts at a later depot is on the road
        ("first_route", np.int64),
        ("last_route", np.int64),  # no later one has ever been used
        ("best_size", np.int64),
        ("temperature", np.float64),
        ("negligible", np.float64),  # smaller changes of cost are rounding
        ("missing_cost", np.float64),  # of each required customer unserved, above any saving
        ("felt_missing_cost", np.float64),  # the same, or 0 to leave just the unserved price
        ("unreachable", np.float64),  # required customers whom no trip alone can serve
        ("prize_share", np.float64),  # scales the capacity penalty, or else the prizes
        ("penalty", np.float64, (LIMITS,)),  # for a unit of each excess
        ("usual_penalty", np.float64, (LIMITS,)),
        ("penalty_step", np.float64, (LIMITS,)),  # their relative change in one iteration
        ("opens_route", np.bool_),  # this iteration, for the first customer in the pool
        ("has_optional", np.bool_),
        ("has_owners", np.bool_),  # then customers change vehicles only by insertion
        ("is_strict", np.bool_),  # it never passes through illegal plans
        ("best_is_accepted", np.bool_),  # and is not yet written to BEST_TOUR
    ],
    align=True,
)


class State(NamedTuple):
    params: Record
    run: Record
    totals: Array  # (3,) of TOTALS
    fleet: Array  # (kinds,) of VEHICLE, whose counts are of the vehicles still at home
    places: Array  # (nodes + 1,) of PLACE
    stops: Array  # of STOP: the plan being changed
    routes: Array  # of ROUTE
    accepted_stops: Array  # the plan that a rejected change returns to
    accepted_routes: Array
    legs_from: Array  # (places, places) of Leg; empty if legs are computed
    legs_to: Array  # the same, transposed, so that the legs of one customer lie in one row
    neighbours: Array  # (nodes, some) each customer, then the closest; zero until needed
    lists: Array  # (LISTS, stops) uint32
    bounds: Array  # (stops,) scratch


# Rows of `State.lists`: the customers that this iteration may insert (of a shipment, its origin),
# the routes that it has changed, the routes and the stops that one insertion tries, and the best
# plan, as each route's kind, customers and a 0.
POOL, CHANGED, TRIED_ROUTES, TRIED_STOPS, BEST_TOUR = range(5)
LISTS = 5
