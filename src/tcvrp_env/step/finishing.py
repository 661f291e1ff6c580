"""Whether a route can still be finished after one more customer: the mask's exact test.

With shipments on board that is a routing problem of its own. The deliveries still due are listed,
the customer's own first and the rest by deadline, and each of GROUPS must fit in some order. That
is exact for up to four. With more, it excludes no legal plan but may miss a dead end.
"""

import itertools
from typing import Any

import numpy as np

from tcvrp_env.jit import Elementwise, formula, may_hold, where
from tcvrp_env.records import Record
from tcvrp_env.step import routes
from tcvrp_env.step.places import drive, leg, node_at, way_home
from tcvrp_env.step.routes import Excess, Segment

GROUPS = np.array([(0, 1, 2, 3), (0, 3, 4, 5), (0, 5, 6, 7), (0, 7, 8, 9)])  # places in that list
WATCHED = int(GROUPS.max()) + 1
STOPS = GROUPS.shape[1]
# Every order of STOPS stops. The first k! of them move only the first k stops.
ORDERS = STOPS - 1 - np.array(list(itertools.permutations(range(STOPS))))[:, ::-1]


@formula
def can_finish(
    places: Any,
    vehicle: Record,
    route: Segment,
    here: Elementwise,
    stops: Any,
    is_all: Elementwise,
) -> Elementwise:
    """By way of `stops`, in their order, of which 0 is none.

    Unless they are all that is on board, the load is taken to fit: others might be unloaded first.
    """
    params = places.params
    overload = routes.excess(params, vehicle, route).load
    for stop in stops:
        goes_on = (stop > 0) & (routes.excess(params, vehicle, route).time == 0)
        if may_hold(goes_on):
            onward = drive(places, vehicle, route, leg(places, here, stop), node_at(places, stop))
            route, here = where(goes_on, onward, route), where(goes_on, stop, here)
    way = way_home(places, vehicle, here)
    route = drive(places, vehicle, route, way, routes.end_node(vehicle))
    over = routes.excess(params, vehicle, route)
    over = Excess(where(is_all, over.load, overload), over.time, over.distance)
    return routes.is_legal(over, route)
