"""How a policy sees a dead end coming. With many shipments on board, the mask misses some.

The deliveries are taken in the order of their deadlines, with a generous leg before each. Times are
in the unit of `features.Units`.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from agents.policy.features import Units
from agents.policy.variant_features import of_partner
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import NO_DEADLINE, VEHICLE, Observation

_LEG = 0.4
_NEVER = 1e6
_CROWDED = 3  # with fewer on board, the mask is exact


def timetable(obs: Observation, units: Units) -> Tensor:
    """(instances, 6, nodes): all that `haste` needs of an instance."""
    time, is_origin = units.time[:, 0], obs["shipment"][..., 0]
    early, service, way_home = (obs[key] * time for key in ("early", "service", "home_time"))
    late = torch.where(obs["late"] < NO_DEADLINE, obs["late"] * time, _NEVER)
    late = late.minimum(late[:, :1] - service - way_home)
    order = late.argsort(stable=True)
    rank = order.argsort()
    delivery = torch.where(is_origin > 0, of_partner(rank, obs), rank)
    return torch.stack([order.float(), delivery.float(), is_origin, early, late, service], 1)


def haste(obs: Observation, timetable: Tensor, time: Tensor) -> Tensor:
    """(instances, states, nodes) from 0 to 5: how pressed the vehicle is after each candidate."""
    order, delivery, is_origin, early, late, service = timetable[:, None].unbind(2)
    on_board, order = obs["on_board"].float(), order.long()

    # In the order of the deadlines: the window in which to set out, as each node has it.
    held, busy = on_board.gather(2, order.expand_as(on_board)), service.gather(2, order) + _LEG
    ahead, ignored = (held * busy).cumsum(2) - held * busy + _LEG, _NEVER * (1 - held)
    opens, closes = early.gather(2, order) - ahead, late.gather(2, order) - ahead
    deadlines = pad(closes + ignored, (1, 1), value=_NEVER)
    by_rank = (
        pad(opens - ignored, (1, 0), value=-_NEVER).cummax(2).values[..., :-1],
        deadlines.cummin(2).values[..., :-2],
        deadlines.flip(2).cummin(2).values.flip(2)[..., 2:],
        opens,
        closes,
        busy.expand_as(held),
    )
    # For each candidate: the same of those before its delivery, of those after it, and its own.
    rank = delivery.long().expand_as(held)
    opens_before, closes_before, closes_after, opens, closes, busy = (
        each.gather(2, rank) for each in by_rank
    )
    closes_after = closes_after + busy * (on_board - is_origin)  # one stop less, or one more

    arrival = (obs["travel_time"] + obs["vehicle"][..., VEHICLE.index("clock"), None]) * time
    leaving = arrival.maximum(early) + service
    waited = leaving.maximum(opens_before)
    for_own = (closes - waited).minimum(closes_after - waited.maximum(opens))
    spare = closes_before.minimum(closes_after) - leaving
    spare = spare.minimum(for_own + _NEVER * (1 - is_origin))
    spare[..., DEPOT] = _NEVER
    pressure = 2 * (-5 * spare).sigmoid() + 3 * (-spare).clamp(0, 1)
    return pressure * (on_board.sum(2, keepdim=True) >= _CROWDED)
