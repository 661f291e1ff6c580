"""Everything that decides a training run."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from agents.plugins import load_object, name_of
from agents.policy.architecture import PRESETS, Architecture
from tcvrp_env import InputError, Task
from tcvrp_env.errors import check_choice
from tcvrp_env.generators import GENERATORS

DEFAULT_SECONDS = 300.0
CODE_SETTINGS = ("policy", "reward", "generator")
_FINE_TUNING_RATE = 3e-4  # the usual rate would undo much of what a trained policy knows
_IN_MEMORY = "an object in memory"

# A user's code: the object itself, "file.py:name" or "package.module:name". It is saved by name.
Code = Annotated[str | Callable[..., Any], PlainSerializer(name_of, when_used="json")]
Share = Annotated[float, Field(ge=0, le=1)]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


_ALGORITHM_DEFAULTS: dict[str, dict[str, Any]] = {
    "imitation": {"learning_rate": 4e-3},
    "actor-critic": {"batch_size": 256, "episodes": 1},
    "reinforce": {"episodes": 1, "minibatches": 1},
    "maskable-ppo": {
        "batch_size": 64,
        "minibatches": 16,
        "optimizer": "adam",
        "learning_rate": 2e-3,
        "entropy": 0.0,
    },
}


class Settings(BaseModel):
    """A TOML file, the command's flags and `agents.train` all take these names."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    env: str = "TCVRP-v0"
    env_options: dict[str, Any] = {}  # keywords of gym.make
    sizes: list[PositiveInt] = []  # numbers of customers, taken in turn
    generator: Code | None = None
    reward: Code | None = None

    policy: Code | None = None  # by default the attention policy
    architecture: Architecture = Architecture()
    init: Path | None = None  # a run or shipped model whose weights to start from

    seconds: PositiveFloat | None = None  # the run ends at whichever budget runs out first
    updates: PositiveInt | None = None
    seed: NonNegativeInt = 0
    device: str = "auto"
    compile: bool = True  # on a GPU, with torch.compile and CUDA graphs
    processes: PositiveInt | None = None  # local ones; by default one for each core, up to 4

    algo: Literal["ppo", "imitation", "actor-critic", "reinforce", "maskable-ppo"] = "ppo"
    batch_size: PositiveInt = 128  # instances in each update, shared among the processes
    episodes: PositiveInt = 8  # on each instance
    minibatches: PositiveInt = 4
    epochs: PositiveInt = 1
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 3e-3
    decay_share: Share = 0.6  # the last share of the budget, over which the rate falls to zero
    clip: PositiveFloat = 0.2
    entropy: NonNegativeFloat = 0.03  # the bonus's weight; it falls with the rate
    leader_weight: PositiveFloat = 4.0  # multiplies the advantage of an instance's best episode
    gae_lambda: Share = 0.95
    baseline_every: PositiveInt = 25  # updates between REINFORCE's t-tests
    lesson_iterations: PositiveInt = 40  # of imitation's search, for each customer
    lesson_repeats: PositiveInt = 4  # how often each of its plans is learnt from, on average
    lesson_order: Literal["sweep", "far"] = "sweep"  # of the routes: across the map, or far first

    validation_instances: PositiveInt = 128
    validations: PositiveInt = 20  # over the budget; each also saves a checkpoint

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Validate, and name what is wrong in one line."""
        for name in values:
            check_choice("setting", name, cls.model_fields)
        defaults = _ALGORITHM_DEFAULTS.get(str(values.get("algo")), {})
        if values.get("init"):
            defaults = defaults | {"learning_rate": _FINE_TUNING_RATE}
        try:
            return cls.model_validate(defaults | {**values})
        except ValidationError as error:
            first = error.errors()[0]
            name, reason = (
                ".".join(map(str, first["loc"])),
                first["msg"].removeprefix("Value error, "),
            )
            raise InputError(f"{name} = {first['input']!r}: {reason}" if name else reason) from None

    @field_validator("architecture", mode="before")
    @classmethod
    def _from_preset(cls, value: Any) -> Any:
        """Accept a preset's name, or a table that may name one as "preset"."""
        if not isinstance(value, str | dict):
            return value
        changes = {"preset": value} if isinstance(value, str) else dict(value)
        check_choice("architecture", preset := changes.pop("preset", "small"), PRESETS)
        return PRESETS[preset].model_dump() | changes

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.algo == "ppo" and self.episodes < 2:
            raise ValueError("episodes = 1: ppo compares an instance's episodes, so it needs 2")
        if self.minibatches > self.batch_size and self.algo != "maskable-ppo":
            raise ValueError(
                f"a batch_size of {self.batch_size} cannot fill {self.minibatches} minibatches"
            )
        if self.algo == "imitation" and self.reward is not None:
            raise ValueError("imitation learns search's plans, and would ignore your reward")
        if self.sizes and "num_customers" in self.env_options:
            raise ValueError(f"give sizes = {self.sizes} or num_customers, not both")
        return self

    def progress(self, updates: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        limit = self.seconds or (None if self.updates else DEFAULT_SECONDS)
        return max(updates / self.updates if self.updates else 0, seconds / limit if limit else 0)

    def pace(self, step: int, progress: float, warm_up: int = 20) -> float:
        """The learning rate's factor at an optimiser's `step`: it rises, holds, and falls to 0."""
        return min(1.0, step / warm_up, (1 - progress) / max(self.decay_share, 1e-9))

    def env_keywords(self) -> dict[str, Any]:
        """For `gym.make`, with the user's code imported."""
        keywords = dict(self.env_options)
        if self.reward is not None:
            keywords["reward"] = load_object(self.reward)
        if self.generator is not None:
            built_in = isinstance(self.generator, str) and ":" not in self.generator
            keywords["generator"] = self.generator if built_in else load_object(self.generator)
        return keywords

    def tasks(self) -> list[Task]:
        """One for each of `sizes`."""
        keywords = self.env_keywords()
        sized = [keywords | {"num_customers": size} for size in self.sizes]
        return [Task.of(self.env, **each) for each in sized or [keywords]]

    def own_parts(self) -> dict[str, str]:
        """The settings that a run's folder can only name: users' code, and objects in memory."""
        code = {name: getattr(self, name) for name in CODE_SETTINGS}
        named = {name: name_of(each) for name, each in code.items() if each is not None}
        if _IN_MEMORY in self.model_dump(mode="json")["env_options"].values():
            named["env_options"] = _IN_MEMORY
        return {name: text for name, text in named.items() if text not in GENERATORS}

    def is_portable(self) -> bool:
        """Whether another process could train from these settings' JSON alone."""
        by_name = not any(callable(getattr(self, name)) for name in CODE_SETTINGS)
        return by_name and "env_options" not in self.own_parts()

    def validation_count(self) -> int:
        """As asked, but in a short run no more than one in five seconds."""
        return min(self.validations, int((self.seconds or 1e9) / 5) + 1)

    @field_serializer("env_options", when_used="json")
    def _options_as_json(self, options: dict[str, Any]) -> dict[str, Any]:
        def stored(value: Any) -> Any:
            try:
                return json.loads(json.dumps(value, default=_plain))
            except TypeError:
                return _IN_MEMORY

        return {name: stored(value) for name, value in options.items()}
