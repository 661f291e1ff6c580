"""The step on torch tensors, on any device: the formulas, broadcast. Needs torch."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step import formulas
from tcvrp_env.step.formulas import STATE, STATE_FIELDS, TERMS_FIELDS, Record, relative
from tcvrp_env.step.tables import DEMAND, EARLY, LATE, LATEST, PRICE, SERVICE, Tables

Blocks = tuple[Tensor, Tensor, Tensor]  # as `observation.View`


class _Fields:
    """A record of tensors. torch.compile cannot follow changes to a SimpleNamespace."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            setattr(self, name, tensor)


def table_tensors(tables: Tables) -> dict[str, Tensor]:
    """On the host, all that the step needs. In float32, exact fills would be masked by chance."""
    arrays = {name: tables.terms[name].copy() for name in TERMS_FIELDS}
    arrays |= {"nodes": tables.nodes.copy(), "legs": tables.all_legs()}
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


class TensorEpisodes:
    """`copies` episodes on each instance of `table_tensors`, as `compiled.Episodes` plays them.

    Inside, a state's fields are (instances, copies, 1), so that they broadcast over the nodes.
    No step reads a value back from the device.
    """

    _legal: Tensor  # (instances, copies, nodes), like `_unserved`, `_distance` and `_travel_time`

    def __init__(self, tensors: Mapping[str, Tensor], copies: int = 1) -> None:
        nodes = tensors["nodes"]
        self._shape = (len(nodes), copies)
        self._terms: Record = _Fields({name: tensors[name][:, None, None] for name in TERMS_FIELDS})
        self._nodes = nodes[:, None].expand(-1, copies, -1, -1)
        self._legs = tensors["legs"].transpose(1, 2)  # (instances, from, 2, to)
        self._instance = torch.arange(len(nodes), device=nodes.device)[:, None]
        self._node = torch.arange(nodes.shape[-1], device=nodes.device)

    @staticmethod
    def of(tables: Tables, copies: int = 1, device: torch.device | str = "cpu") -> "TensorEpisodes":
        tensors = table_tensors(tables)
        return TensorEpisodes({name: each.to(device) for name, each in tensors.items()}, copies)

    @property
    def states(self) -> dict[str, Tensor]:
        """By the names of `formulas.STATE`, (episodes,) each."""
        return {name: field.flatten() for name, field in vars(self._state).items()}

    @property
    def done(self) -> Tensor:
        done: Tensor = self._state.done.flatten()
        return done

    def start(self) -> Blocks:
        kinds = {"f": self._nodes.dtype, "i": torch.int64, "b": torch.bool}
        blank = self._nodes.new_zeros(*self._shape, 1)
        self._state: Record = _Fields(
            {name: blank.to(kinds[STATE[name].kind], copy=True) for name in STATE_FIELDS}
        )
        self._unserved = (self._node != DEPOT).expand(*self._shape, -1)
        self._look()
        return self._view()

    def step(self, actions: Tensor) -> tuple[Blocks, Tensor]:
        """Take (episodes,) actions in 0..n; return what the episodes see, and their rewards."""
        state, node = self._state, actions.view(*self._shape, 1)
        cost_before = formulas.total_cost(state)
        legal = self._legal.gather(-1, node)
        state.invalid = state.invalid | (~legal & ~state.done)
        node = torch.where(legal, node, DEPOT)

        columns = [self._nodes[:, :, row] for row in (DEMAND, EARLY, LATE, SERVICE)]
        at_node = [row.gather(-1, node) for row in (self._distance, self._travel_time, *columns)]
        formulas.move(self._terms, state, node, *at_node)
        self._unserved = self._unserved & (self._node != node)

        self._look()
        prices = (self._nodes[:, :, PRICE] * self._unserved).sum(-1, keepdim=True)
        formulas.settle(self._terms, state, formulas.episode_ends(state), prices)
        self._legal = torch.where(state.done, self._node == DEPOT, self._legal)
        return self._view(), (cost_before - formulas.total_cost(state)).flatten()

    def _look(self) -> None:
        state, demand, latest = self._state, self._nodes[:, :, DEMAND], self._nodes[:, :, LATEST]
        self._distance, self._travel_time = self._legs[self._instance, state.here[..., 0]].unbind(2)
        customers = formulas.customer_is_legal(
            self._terms, state, self._unserved, demand, self._travel_time, latest
        )
        state.stuck = ~customers.any(-1, keepdim=True)
        self._legal = customers | (formulas.depot_is_legal(state) & (self._node == DEPOT))

    def _view(self) -> Blocks:
        terms, state = self._terms, self._state
        legs = (
            relative(self._distance, terms.scale),
            relative(self._travel_time, terms.horizon),
            formulas.urgency(state, self._unserved, self._travel_time, self._nodes[:, :, LATE]),
        )
        flags = (self._legal, self._unserved, self._node == state.here)
        return (
            torch.stack(legs, 2).flatten(0, 1).float(),
            torch.stack(flags, 2).flatten(0, 1).to(torch.int8),
            torch.cat(formulas.vehicle_view(terms, state), -1).flatten(0, 1).float(),
        )
