"""The memory of one search.

Routes are linked lists in one array of nodes. Row 0 is the depot, which no route holds, so 0 also
means "none". Rows 1..n are the customers. Each vehicle then has a head and a tail, both at the
depot, and a route goes by the row of its tail. Under the fleet clock each tail is linked to the
next head. Times count from the depot's opening.
"""

from typing import NamedTuple

import numpy as np

from tcvrp_env import Instance, Rules
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step import tables
from tcvrp_env.step.formulas import Record, fits, tolerant

NONE = 0
NEIGHBOURS = 100  # kept for each customer
STRINGS, CROSSED_STRINGS, TURNED_STRINGS, RELATED, RANDOM = range(5)  # kinds of ruin
RUINS = 5
_MOST_TABULATED = 400  # customers; beyond, computing a leg is quicker than fetching it

# Rows are unsigned, which spares each look-up the test for a negative index.
NODE = np.dtype(
    [
        ("place", np.uint32),  # the node of the instance
        ("next_place", np.uint32),
        ("next", np.uint32),
        ("previous", np.uint32),
        ("length", np.float64),  # of the leg to the next node
        ("duration", np.float64),
        ("departure", np.float64),
        ("deadline", np.float64),  # the latest arrival at the next node that makes nobody late
        ("delay_rate", np.float64),  # what reaching the next node later costs, per unit of time
        ("route", np.uint32),  # NONE while unserved
        ("stops", np.uint32),  # this and the next three are summed from the head to here
        ("load", np.float64),
        ("distance", np.float64),
        ("window_cost", np.float64),
        ("demand", np.float64),
        ("early", np.float64),
        ("late", np.float64),
        ("due", np.float64),  # the latest legal arrival
        ("service", np.float64),
        ("price", np.float64),  # of staying unserved
        ("x", np.float64),
        ("y", np.float64),
        ("sort_key", np.float64),  # scratch, for ordering the pool
        ("proximity", np.float64),  # scratch, for finding neighbours
        ("listed_in", np.int64),  # the last iteration that put it in `pool` or `changed`
        ("ruined_in", np.int64),  # of a route: the last iteration that cut a string from it
    ],
    align=True,
)

# Sums over all routes, from which the cost follows.
TOTALS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("distance", "window_cost", "unserved_price", "delivered"),
            *("served", "routes", "squared_stops"),
        )
    ]
)
CURRENT, ACCEPTED, BEST = range(3)  # rows of `State.totals`

RUN = np.dtype(
    [
        ("random", np.uint64),  # the generator's state
        ("iteration", np.int64),
        ("customers", np.int64),
        ("reachable", np.int64),  # customers for whom a trip alone is legal
        ("last_route", np.int64),  # no later one has ever been used
        ("pool_size", np.int64),
        ("changed_size", np.int64),
        ("temperature", np.float64),
        ("prize_share", np.float64),  # of the capacity penalty that the search feels
        ("success", np.float64, (RUINS,)),  # each ruin's recent rate of improvement
        ("serving_first", np.bool_),  # getting everyone served, whatever it costs
        ("best_is_accepted", np.bool_),  # and is not yet written to `best_tour`
    ],
    align=True,
)


class State(NamedTuple):
    terms: Record
    run: Record
    nodes: Array  # of NODE: the plan being changed
    accepted: Array  # of NODE: the plan that a rejected change returns to
    totals: Array  # (3,) of TOTALS
    legs_from: Array  # (2, places, places) distance and travel time; empty if legs are computed
    legs_to: Array  # the same, transposed, so that the legs of one customer lie in one row
    neighbours: Array  # (places, NEIGHBOURS) each customer, then the closest; zero until needed
    pool: Array  # (places,) the customers that this iteration may insert
    changed: Array  # (vehicles,) the routes that this iteration has changed
    absences: Array  # (places,) iterations spent unserved
    best_tour: Array  # the best plan's customers, with the depot after each route

    @staticmethod
    def of(instance: Instance, rules: Rules, seed: int) -> "State":
        given = tables.Tables.of([instance], rules)
        terms, columns = given.terms.view(np.recarray)[0], given.nodes[0]
        customers, places = instance.num_customers, instance.num_customers + 1
        vehicles = min(instance.vehicles, customers)
        nodes = _nodes(columns, vehicles, rules)

        run = np.zeros(1, RUN)
        run["random"] = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        time_out = instance.legs(DEPOT, np.arange(places))[1]
        reachable = fits(terms, columns[tables.DEMAND]) & (time_out <= columns[tables.LATEST])
        run["customers"], run["reachable"] = customers, reachable[1:].sum()
        run["prize_share"], run["success"] = 1.0, 0.05

        legs = given.matrices[0]
        if not instance.has_matrix and customers <= _MOST_TABULATED:
            legs = given.all_legs()[0]
        totals = np.zeros(3, TOTALS)
        totals["unserved_price"] = nodes["price"].sum()
        return State(
            terms=given.terms[0],
            run=run[0],
            nodes=nodes,
            accepted=nodes.copy(),
            totals=totals,
            legs_from=legs,
            legs_to=legs.transpose(0, 2, 1).copy() if instance.has_matrix else legs,
            neighbours=np.zeros((places, min(NEIGHBOURS, customers)), np.uint32),
            pool=np.zeros(places, np.uint32),
            changed=np.zeros(vehicles, np.uint32),
            absences=np.zeros(places, np.int64),
            best_tour=np.zeros(customers + vehicles, np.uint32),
        )


def _nodes(columns: Array, vehicles: int, rules: Rules) -> Array:
    """Unserved customers and empty routes, from the (rows, places) of `Tables.nodes`."""
    places = columns.shape[1]
    nodes = np.zeros(places + 2 * vehicles, NODE)
    nodes["place"][:places] = np.arange(places)
    for name in ("x", "y", "demand", "early", "late", "service"):
        nodes[name] = columns[getattr(tables, name.upper()), nodes["place"]]
    nodes["due"] = np.inf if rules.soft_windows else tolerant(nodes["late"])
    nodes["deadline"] = nodes["due"]
    if rules.serve_all:
        nodes["price"][1:places] = columns[tables.PRICE, 1:]

    heads = places + 2 * np.arange(vehicles)
    tails = heads + 1
    nodes["route"][places:] = tails.repeat(2)
    nodes["next"][heads], nodes["previous"][tails] = tails, heads
    if rules.clock == "fleet":
        nodes["next"][tails[:-1]], nodes["previous"][heads[1:]] = heads[1:], tails[:-1]
    return nodes
