"""The fast path: the built-in environments, played by the batched step without Gymnasium."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from agents.episodes.protocol import Tensors
from agents.planning.candidates import focus_batch
from agents.policy.architecture import layout_in
from tcvrp_env import InputError, Instance, Rules, Task
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.plan import COST_PARTS
from tcvrp_env.rewards import Reward, own_rewards
from tcvrp_env.step.compiled import Episodes
from tcvrp_env.step.observation import FIXED_KEYS, Layout, changing_entries
from tcvrp_env.step.tables import Tables, layout_of
from tcvrp_env.step.tensors import TensorEpisodes, table_tensors

MAX_POLICY_CUSTOMERS = 3_000  # the encoder's memory grows with the square of this


@dataclass
class HostEpisodes:
    """An `EpisodeBatch` on the compiled step, which is the faster one on a CPU."""

    instances: Batch | Sequence[Instance]
    rules: Rules
    copies: int = 1
    pairs: bool = False
    reward: Reward | None = None
    hidden: int = 0  # customers of each instance who were left out of it
    layout: Layout = Layout()  # noqa: RUF009  (observations have room for this, needed or not)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.instances), self.copies

    @property
    def most_steps(self) -> int:
        own = self.instances
        if isinstance(own, Batch):
            return 2 * own.num_customers + len(own.fleets[0]) - 1
        return max(2 * each.num_customers + len(each.fleet) - 1 for each in own)

    def select(self, instances: Sequence[int], copies: int) -> Self:
        own = self.instances
        if len(instances) == len(own) and list(instances) == list(range(len(own))):
            return replace(self, copies=copies)
        pick = own.instance if isinstance(own, Batch) else own.__getitem__
        return replace(self, instances=[pick(index) for index in instances], copies=copies)

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        tables = self._tables()
        self._episodes: Any = Episodes(tables, self.copies)
        self._device, self._constants = device, self._constants_of(tables)
        return _moved(self._fixed_of(tables), device), self._observe(self._episodes.start())

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        before = self._episodes.states.copy() if self.reward else None
        view, rewards, _ = self._episodes.step(actions.cpu().numpy().ravel())
        if self.reward and before is not None:
            rewards = own_rewards(self.reward, before, self._episodes.states)
        return self._observe(view), self._tensor(rewards)

    def is_over(self) -> bool:
        return bool(self._episodes.states["done"].all())

    def outcomes(self) -> Tensors:
        """Also "missing": the customers left unserved who must be served, and "dead_end"."""
        parts = {name: self._state(name) for name in COST_PARTS}
        served, steps = self._state("served"), self._state("served") + self._state("routes")
        constants = _moved(self._constants, served.device)
        return parts | {
            "cost": torch.stack([*parts.values()]).sum(0),
            "served_share": served / constants["all_customers"],
            "missing": self._state("missing"),
            "dead_end": self._state("dead_end").double(),
            "steps": steps,
            "reward_unit": constants["reward_unit"].expand_as(steps),
        }

    def _tables(self) -> Tables:
        batch = self.instances if isinstance(self.instances, Batch) else Batch.of(self.instances)
        layout = layout_of(batch).showing(self.layout.entries)
        layout = layout._replace(kinds=max(layout.kinds, self.layout.kinds))
        tables = Tables(len(batch), batch.num_customers, self.rules, layout)
        tables.load(np.arange(len(batch)), batch)
        return tables

    def _fixed_of(self, tables: Tables) -> Tensors:
        """With the pair matrices if asked, or if positions alone do not give the legs."""
        fixed = tables.observe(self.pairs or bool(tables.matrices.size))
        return {key: torch.from_numpy(values).float() for key, values in fixed.items()}

    def _constants_of(self, tables: Tables) -> Tensors:
        """(instances, 1) each."""
        customers, scale = (tables.params[name][:, None] for name in ("customers", "scale"))
        return {
            "all_customers": torch.from_numpy(customers + self.hidden),
            "reward_unit": torch.from_numpy(scale * customers / 10),
        }

    def _state(self, name: str) -> Tensor:
        return self._tensor(self._episodes.states[name].copy())

    def _observe(self, view: Any) -> Tensors:
        """The policy reads an entry several times, so it pays to make it contiguous once."""
        entries = changing_entries(*(each.reshape(*self.shape, *each.shape[1:]) for each in view))
        tensors = {key: torch.from_numpy(entries[key].copy()) for key in entries}
        return tensors if self._device.type == "cpu" else _moved(tensors, self._device)

    def _tensor(self, values: Any) -> Tensor:
        """From (episodes, ...) to (instances, copies, ...)."""
        return torch.from_numpy(values.reshape(*self.shape, *values.shape[1:])).to(self._device)


@dataclass
class DeviceEpisodes(HostEpisodes):
    """The same on the tensor step, which keeps a GPU's episodes on the GPU."""

    def inputs(self) -> tuple[Tensors, int]:
        """On the host, all that the episodes depend on, and the most steps that they can take."""
        tables = self._tables()
        groups = {
            "fixed": self._fixed_of(tables),
            "constants": self._constants_of(tables),
            "tables": table_tensors(tables),
        }
        return {
            f"{name}/{key}": groups[name][key] for name in groups for key in groups[name]
        }, tables.most_steps

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        return self._start(_moved(self.inputs()[0], device))

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        before = self._states_on_host() if self.reward else {}
        view, rewards = self._episodes.step(actions.flatten())
        if self.reward:
            own = own_rewards(self.reward, before, self._states_on_host())
            rewards = torch.from_numpy(own).to(actions.device)
        return self._observe(view), self._tensor(rewards)

    def _start(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        def group(name: str) -> Tensors:
            keys = [key for key in inputs if key.startswith(f"{name}/")]
            return {key.partition("/")[2]: inputs[key] for key in keys}

        self._episodes = TensorEpisodes(group("tables"), self.copies)
        self._constants = group("constants")
        return group("fixed"), self._observe(self._episodes.start())

    def _states_on_host(self) -> dict[str, Any]:
        return {name: values.cpu().numpy() for name, values in self._episodes.states.items()}

    def _state(self, name: str) -> Tensor:
        return self._tensor(self._episodes.states[name])

    def _observe(self, view: Any) -> Tensors:
        return changing_entries(*map(self._tensor, view))

    def _tensor(self, values: Any) -> Tensor:
        shaped: Tensor = values.unflatten(0, self.shape)
        return shaped


class StaticEpisodes(DeviceEpisodes):
    """For a CUDA graph: compiled steps on given `inputs`, and no value is ever read back.

    So they take a set number of steps, and the outcome "done" says whether that was enough.
    """

    def __init__(self, like: DeviceEpisodes, inputs: Tensors, steps: int) -> None:
        super().__init__(like.instances, like.rules, like.copies)
        self._inputs, self._steps = inputs, steps

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        first, self._taken = self._start(self._inputs), 0
        self._episodes.step = fused(self._episodes.step)
        return first

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        self._taken += 1
        return super().step(actions)

    def is_over(self) -> bool:
        return self._taken == self._steps

    def outcomes(self) -> Tensors:
        return super().outcomes() | {"done": self._state("done").double()}


@dataclass(frozen=True)
class BuiltinEnvironment:
    """An `Environment` of one `Task`."""

    task: Task
    observation_space: spaces.Dict  # at the task's largest size
    held_out: Sequence[Instance] = ()  # of a user's collection; the task has the others
    policy: nn.Module | None = None  # ours is shown only the customers that matter
    multiple: int = 1  # their number is rounded up to a multiple of this
    on_device: bool = False

    @property
    def fixed_keys(self) -> list[str]:
        return [key for key in FIXED_KEYS if key in self.observation_space.spaces]

    @cached_property
    def layout(self) -> Layout:
        """The task's, with what only its held-out instances need."""
        return layout_in(self.observation_space)

    def draw(self, rng: np.random.Generator, count: int, copies: int) -> HostEpisodes:
        task = self.task
        batch = shown = task.source.draw(rng, count)
        if self.policy is not None:
            shown = focus_batch(batch, task.rules, self.policy, self.multiple)
        check_size(shown)
        kind = DeviceEpisodes if self.on_device else HostEpisodes
        hidden = batch.num_customers - shown.num_customers
        return kind(shown, task.rules, copies, task.pairs, task.reward, hidden, self.layout)


def check_size(shown: Batch) -> None:
    if shown.num_customers > MAX_POLICY_CUSTOMERS:
        raise InputError(
            f"a policy takes up to {MAX_POLICY_CUSTOMERS:,} customers, not "
            f"{shown.num_customers:,}: train on fewer"
        )


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled anew for each shape, which gives faster kernels, and sooner, than symbolic ones."""
    return torch.compile(function, dynamic=False)


def _moved(tensors: Tensors, device: torch.device) -> Tensors:
    return {key: values.to(device) for key, values in tensors.items()}
