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
    JsonValue,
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
from agents.training.registry import (
    ALGORITHMS,
    DISPATCH_ALGORITHM,
    SPECIAL_SETTINGS,
    USERS_OWN,
    Registered,
)
from tcvrp_env import InputError
from tcvrp_env.errors import check_choice
from tcvrp_env.tasks import DISPATCH, ENVIRONMENTS, LIVE

DEFAULT_SECONDS = 300.0
CODE_SETTINGS = ("env", "algo", "policy", "reward", "generator")
_FINE_TUNING_RATE = 3e-4  # the usual rate would undo much of what a trained policy knows
# Days are long, and only one episode is ever played on a real one, so the best counts no more.
_LIVE_DEFAULTS = {"batch_size": 32, "learning_rate": 0.01, "leader_weight": 1.0, "entropy": 0.02}
_IN_MEMORY = "an object in memory"

# A user's code: the object itself, "file.py:name" or "package.module:name". It is saved by name.
Code = Annotated[str | Callable[..., Any], PlainSerializer(name_of, when_used="json")]
Share = Annotated[float, Field(ge=0, le=1)]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


class Settings(BaseModel):
    """A TOML file, the command's flags and `agents.train` all take these names."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    env: Code = "TCVRP-v0"  # a registered id, or a function that makes an environment
    env_options: dict[str, Any] = {}  # keywords of gym.make, or of that function
    sizes: list[PositiveInt] = []  # numbers of customers, taken in turn
    generator: Code | None = None
    reward: Code | None = None

    policy: Code | None = None  # by default the attention policy
    policy_options: dict[str, JsonValue] = {}  # keywords of your own
    architecture: Architecture = Architecture()  # of the attention policy
    init: Path | None = None  # a run or shipped model whose weights to start from

    seconds: PositiveFloat | None = None  # the run ends at whichever budget runs out first
    updates: PositiveInt | None = None
    seed: NonNegativeInt = 0
    device: str = "auto"
    compile: bool = True  # on a GPU, with torch.compile and CUDA graphs
    cpu_bfloat16: bool = False  # the network computes in it, if the CPU has instructions for it
    processes: Annotated[int, Field(ge=1, le=64)] | None = None  # by default the cores, up to 4

    algo: Code = "ppo"  # a name in the registry, or a subclass of `Algorithm`
    batch_size: PositiveInt = 128  # instances in each update, shared among the processes
    episodes: PositiveInt = 8  # on each instance
    minibatches: PositiveInt = 4
    epochs: Annotated[int, Field(ge=1, le=1_000)] = 1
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
    # Of the routes: across the map, far ones first, or around the depot from any one of them.
    lesson_order: Literal["sweep", "far", "around"] = "around"
    lesson_episodes: NonNegativeInt = 0  # of the policy, whose best the search starts from
    imitation_share: Share = 0.7  # of imitation-ppo's budget

    validation_instances: Annotated[int, Field(ge=1, le=10_000)] = 128
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.1  # of your own instances, for validation
    validations: PositiveInt = 20  # over the budget; each also saves a checkpoint

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Validate, and name what is wrong in one line."""
        for name in values:
            check_choice("setting", name, cls.model_fields)
        dispatches = str(values.get("env")).removeprefix("tcvrp_env:") == DISPATCH
        algo = values.get("algo", DISPATCH_ALGORITHM if dispatches else "ppo")
        if isinstance(algo, str) and ":" not in algo:
            check_choice("algo", algo, ALGORITHMS)
            if ALGORITHMS[algo].dispatches != dispatches:
                raise InputError(
                    f"algo = {algo!r}: {DISPATCH} is trained by {DISPATCH_ALGORITHM}, which trains "
                    "nothing else"
                )
        like = DISPATCH_ALGORITHM if dispatches else str(algo)
        defaults = {"algo": algo} | ALGORITHMS.get(like, USERS_OWN).defaults
        if algo == "ppo" and str(values.get("env")).removeprefix("tcvrp_env:") == LIVE:
            defaults |= _LIVE_DEFAULTS
        if values.get("init"):
            defaults = defaults | {"learning_rate": _FINE_TUNING_RATE}
        try:
            return cls.model_validate(defaults | {**values})
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            reason = first["msg"].removeprefix("Value error, ")
            name = name.partition(".")[0] if first["loc"][:1] != ("architecture",) else name
            raise InputError(f"{name} = {first['input']!r}: {reason}" if name else reason) from None

    @field_validator("env", mode="before")
    @classmethod
    def _named_plainly(cls, value: Any) -> Any:
        if not isinstance(value, str) and not callable(value):
            raise ValueError("give an id, or a function that makes the environment")
        return value.removeprefix("tcvrp_env:") if isinstance(value, str) else value

    @field_validator("policy_options", mode="before")
    @classmethod
    def _as_stored(cls, value: Any) -> Any:
        """So that the policy is first built from the same values as it is later loaded with."""
        try:
            return json.loads(json.dumps(value, default=_plain))
        except TypeError:
            raise ValueError("a run can record only numbers, text, lists and tables") from None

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
        if self.episodes < (least := self.registered.least_episodes):
            raise ValueError(
                f"episodes = {self.episodes}: {self.algo} compares an instance's episodes, "
                f"so it needs {least}"
            )
        if self.minibatches > self.batch_size and self.registered.shares_updates:
            raise ValueError(
                f"a batch_size of {self.batch_size} cannot fill {self.minibatches} minibatches"
            )
        if self.policy is not None and "architecture" in self.model_fields_set:
            raise ValueError(
                "architecture shapes the attention policy, not your own: give it policy_options"
            )
        if self.sizes and "num_customers" in self.env_options:
            raise ValueError(f"give sizes = {self.sizes} or num_customers, not both")
        return self

    @property
    def registered(self) -> Registered:
        return ALGORITHMS.get(name_of(self.algo), USERS_OWN)

    def unused(self) -> list[str]:
        """The settings that were changed for an algorithm that has no use for them."""
        others = [name for name in SPECIAL_SETTINGS if name not in self.registered.uses]
        return [
            name for name in others if getattr(self, name) != Settings.model_fields[name].default
        ]

    def budget_label(self) -> str:
        seconds = self.seconds or (None if self.updates else DEFAULT_SECONDS)
        updates = self.updates and f"{self.updates:,} update{'s' * (self.updates > 1)}"
        limits = [seconds and f"{seconds:g} s", updates]
        return " or ".join(limit for limit in limits if limit)

    def progress(self, updates: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        limit = self.seconds or (None if self.updates else DEFAULT_SECONDS)
        return max(updates / self.updates if self.updates else 0, seconds / limit if limit else 0)

    def lr_scale(self, step: int, progress: float, warm_up: int = 20) -> float:
        """The learning rate's factor at an optimiser's `step`: it rises, holds, and falls to 0."""
        return min(1.0, step / warm_up, (1 - progress) / max(self.decay_share, 1e-9))

    def env_keywords(self) -> list[dict[str, Any]]:
        """For `gym.make`, once for each of `sizes`, with the user's code imported."""
        keywords = dict(self.env_options)
        if self.reward is not None:
            keywords["reward"] = load_object(self.reward)
        if self.generator is not None:
            built_in = isinstance(self.generator, str) and ":" not in self.generator
            keywords["generator"] = self.generator if built_in else load_object(self.generator)
        return [keywords | {"num_customers": size} for size in self.sizes] or [keywords]

    def own_parts(self) -> dict[str, str]:
        """The settings that a run's folder can only name: users' code, and objects in memory."""
        code = {
            name: name_of(each) for name, each in self if name in CODE_SETTINGS and each is not None
        }
        named = {name: text for name, text in code.items() if ":" in text}
        if _IN_MEMORY in self.as_json()["env_options"].values():
            named["env_options"] = _IN_MEMORY
        return named

    def is_portable(self) -> bool:
        """Whether another process could train from these settings' JSON alone."""
        own = self.own_parts()
        knows_env = "env" in own or self.env in (*ENVIRONMENTS, DISPATCH, LIVE)
        by_name = not any(callable(getattr(self, name)) for name in CODE_SETTINGS)
        in_main = any(text.startswith("__main__:") for text in own.values())
        return knows_env and by_name and not in_main and "env_options" not in own

    def as_json(self) -> dict[str, Any]:
        """With an architecture only if one was given or settled."""
        absent = {"architecture"} - self.model_fields_set
        return self.model_dump(mode="json", exclude=absent)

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
