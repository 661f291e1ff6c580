"""The step on torch tensors, on any device: the formulas, broadcast. Needs torch."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from tcvrp_env.problem.batch import ROW, VEHICLE
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.records import Record
from tcvrp_env.step import episodes, loads, normalising, routes
from tcvrp_env.step.episodes import STATE, STATE_FIELDS
from tcvrp_env.step.finishing import GROUPS, ORDERS, STOPS, WATCHED, can_finish
from tcvrp_env.step.normalising import relative
from tcvrp_env.step.params import PARAMS, check_playable
from tcvrp_env.step.places import capped, drive, leg, node_at, partner, way_home
from tcvrp_env.step.routes import Leg
from tcvrp_env.step.tables import LATEST, Tables

type Blocks = tuple[Tensor, Tensor, Tensor]  # as `observation.View`

_PARAMS, _VEHICLE = PARAMS.names or (), VEHICLE.names or ()
_GROUPS = GROUPS.tolist()  # torch.compile would take the array for a tensor


class _Fields:
    """A record of tensors. torch.compile cannot follow changes to a SimpleNamespace."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            setattr(self, name, tensor)


class _Places:
    """As `places.Places`. Nodes are given as tensors whose last axes broadcast to a state's."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self.params: Record = _Fields({name: tensors[name][:, None, None] for name in _PARAMS})
        self.nodes, self.legs = tensors["nodes"], tensors["legs"]
        self.instance = torch.arange(len(self.nodes), device=self.nodes.device)[:, None, None]

    def row(self, row: int, node: Tensor) -> Tensor:
        return self.nodes[:, row][self.instance, node]

    def leg(self, origin: Tensor, target: Tensor) -> list[Tensor]:
        return [plane[self.instance, origin, target] for plane in self.legs.unbind(1)]


def table_tensors(tables: Tables) -> dict[str, Tensor]:
    """On the host, all that the step needs. In float32, exact fills would be masked by chance.

    What the instances do not use is left out, so that the step can tell without reading a value.
    """
    check_playable(tables.rules, tables.features)
    arrays = {name: tables.params[name] for name in _PARAMS}
    arrays |= {f"fleet.{name}": tables.fleets[name] for name in _VEHICLE}
    arrays |= {"nodes": tables.nodes, "legs": tables.all_legs()}
    arrays |= {f"shows.{key}": np.zeros(0) for key in tables.layout.entries}
    if not tables.params["is_plain"].all():
        arrays["orders"] = ORDERS if tables.params["has_shipments"].any() else ORDERS[:0]
    return {name: torch.from_numpy(values.copy()) for name, values in arrays.items()}


class TensorEpisodes:
    """`copies` episodes on each instance of `table_tensors`, as `compiled.Episodes` plays them.

    Inside, a state's fields are (instances, copies, 1), so that they broadcast over the nodes.
    No step reads a value back from the device.
    """

    _legal: Tensor  # (instances, copies, nodes), like `_unserved` and both parts of `_from_here`

    def __init__(self, tensors: Mapping[str, Tensor], copies: int = 1) -> None:
        self._places = places = _Places(tensors)
        self._shape = (len(places.nodes), copies)
        self._fleet = {name: tensors[f"fleet.{name}"] for name in _VEHICLE}
        self._node = torch.arange(places.nodes.shape[-1], device=places.nodes.device)
        self._orders = tensors.get("orders")
        self._has_shipments = self._orders is not None and len(self._orders) > 0
        self._shows_route, self._shows_on_board = (
            f"shows.{key}" in tensors for key in ("route", "on_board")
        )
        # Here the kinds take the place of the copies.
        kinds = _Fields({name: each[..., None] for name, each in self._fleet.items()})
        prices = episodes.unserved_price(places, kinds, self._node)
        self._prices = torch.where(self._fleet["count"][..., None] > 0, prices, 0).amax(1, True)

    @staticmethod
    def of(tables: Tables, copies: int = 1, device: torch.device | str = "cpu") -> "TensorEpisodes":
        tensors = table_tensors(tables)
        return TensorEpisodes({name: each.to(device) for name, each in tensors.items()}, copies)

    @property
    def states(self) -> dict[str, Tensor]:
        """By the names of `episodes.STATE_FIELDS`, (episodes,) each."""
        return {name: field.flatten() for name, field in vars(self._state).items()}

    @property
    def done(self) -> Tensor:
        done: Tensor = self._state.done.flatten()
        return done

    def start(self) -> Blocks:
        kinds = {"f": torch.float64, "i": torch.int64, "b": torch.bool}
        blank = self._places.nodes.new_zeros(*self._shape, 1)
        state: Record = _Fields(
            {name: blank.to(kinds[STATE[name].kind], copy=True) for name in STATE_FIELDS}
        )
        self._state: Record = state
        self._unserved = (self._node >= self._places.params.depots).repeat(1, self._shape[1], 1)
        vehicle = self._vehicle()
        state.here = vehicle.start
        # Fields that shared a tensor would have the first step compiled apart from the others.
        self._route = tree_map(Tensor.clone, routes.start(vehicle, -np.inf))
        self._set_mask(vehicle)
        return self._view(vehicle)

    def step(self, actions: Tensor) -> tuple[Blocks, Tensor]:
        """Take (episodes,) actions, which are nodes; return what they see, and their rewards."""
        places, state, action = self._places, self._state, actions.view(*self._shape, 1)
        legal = self._legal.gather(-1, action)
        state.invalid = state.invalid | (~legal & ~state.done)
        action = torch.where(legal, action, DEPOT)

        way = Leg(*(part.gather(-1, action) for part in self._from_here))
        boards = places.row(ROW.target, action).sign() - places.row(ROW.origin, action).sign()
        node = node_at(places, action)
        route = episodes.move(
            places, self._vehicle(), state, self._route, action, way, node, boards
        )
        vehicle = self._vehicle()
        self._route = episodes.hand_over(places.params, vehicle, state, route)
        self._unserved = self._unserved & (self._node != action)

        self._set_mask(vehicle)
        prize = places.nodes[:, None, ROW.prize]
        required = episodes.is_required(places.params, prize)
        must_pay = episodes.gave_up(state) | required
        prices, prizes, missing = (
            (each * self._unserved).sum(-1, keepdim=True)
            for each in (self._prices * must_pay, episodes.own_prize(prize), required.double())
        )
        ends = episodes.episode_ends(places.params, vehicle, state)
        episodes.settle(places.params, vehicle, state, ends, prices, prizes, missing)
        self._legal = torch.where(state.done, self._node == DEPOT, self._legal)
        return self._view(vehicle), episodes.reward(state).flatten()

    def _vehicle(self) -> Record:
        at = (self._places.instance, self._state.kind)
        return _Fields({name: values[at] for name, values in self._fleet.items()})

    def _set_mask(self, vehicle: Record) -> None:
        places, state, route, node = self._places, self._state, self._route, self._node
        ways = zip(
            way_home(places, vehicle, state.here), leg(places, state.here, node), strict=True
        )
        self._from_here = Leg(*(torch.where(node == DEPOT, *pair) for pair in ways))
        demand, latest = places.nodes[:, None, ROW.demand], places.nodes[:, None, LATEST]
        arrival = route.time.finish + self._from_here.time
        legal = episodes.passes_screen(loads.room(vehicle, route.load), demand, arrival, latest)
        legal = legal & self._unserved & episodes.may_serve(vehicle, state)
        if self._orders is not None:
            legal = legal & self._can_finish(vehicle, self._orders)
        state.stuck = ~legal.any(-1, keepdim=True)

        target = partner(places, ROW.target, node)
        worth = episodes.worth(places.params, places.nodes[:, None, ROW.prize], demand)
        saved = worth + torch.where(target > 0, worth.gather(-1, target), 0)
        stops = 1.0 + target.sign().double()
        pays = episodes.must_leave(places, vehicle, state, route, node, saved, stops)
        depot = episodes.depot_is_legal(vehicle, state, (legal & pays).any(-1, keepdim=True))
        self._legal = legal | (depot & (node == DEPOT))

    def _can_finish(self, vehicle: Record, orders: Tensor) -> Tensor:
        places, node = self._places, self._node
        onward = drive(places, vehicle, self._route, self._from_here, node_at(places, node))
        if not self._has_shipments:
            return can_finish(places, vehicle, onward, node, (), self._unserved)
        due = self._deliveries_due()
        count, covered, legal = (due > 0).sum(0), -1, ~self._origin_is_unserved()
        for group in _GROUPS:
            # Each stop is (orders, instances, copies, nodes).
            stops = torch.stack([due[rank] for rank in group])[orders.T].unbind()
            fits = can_finish(places, vehicle, onward, node, stops, count <= STOPS).any(0)
            legal, covered = legal & (fits | (count <= covered)), group[-1] + 1
        return legal

    def _deliveries_due(self) -> Tensor:
        """(WATCHED, instances, copies, nodes): the list of `finishing` after each node, then 0."""
        on_board, late = self._on_board(), self._places.nodes[:, None, ROW.late]
        first = torch.where(on_board, late.clamp(max=1e300), np.inf).argsort(dim=-1, stable=True)
        first = torch.nn.functional.pad(first * on_board.gather(-1, first), (0, WATCHED))
        others = first[..., : WATCHED + 1].permute(2, 0, 1)[..., None]
        own = partner(self._places, ROW.target, self._node).expand(1, *on_board.shape)
        due = torch.cat([own, torch.where(others == self._node, 0, others)])
        return due.gather(0, (due == 0).byte().argsort(dim=0, stable=True))[:WATCHED]

    def _origin_is_unserved(self) -> Tensor:
        origin = partner(self._places, ROW.origin, self._node)
        return self._unserved.gather(-1, origin.expand_as(self._unserved))

    def _on_board(self) -> Tensor:
        is_target = self._places.nodes[:, None, ROW.origin] > 0
        return is_target & self._unserved & ~self._origin_is_unserved()

    def _view(self, vehicle: Record) -> Blocks:
        params, state, route = self._places.params, self._state, self._route
        shown, late = capped(params, self._from_here), self._places.nodes[:, None, ROW.late]
        legs = (
            relative(shown.distance, params.scale),
            relative(shown.time, params.horizon),
            normalising.urgency(route.time.finish, self._unserved, self._from_here.time, late),
        )
        flags = [self._legal, self._unserved, self._node == state.here]
        numbers = normalising.vehicle_entry(params, vehicle, state, route)
        if self._shows_on_board:
            flags.append(self._on_board())
        if self._shows_route:
            numbers += normalising.route_entry(params, vehicle, state, route)
        return (
            torch.stack(legs, 2).flatten(0, 1).float(),
            torch.stack(flags, 2).flatten(0, 1).to(torch.int8),
            torch.cat(torch.broadcast_tensors(*numbers), -1).flatten(0, 1).float(),
        )
