"""Environment ids: each is a source of instances plus rules, which keywords may change."""

from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np

from tcvrp_env.errors import InputError, check_choice, check_count, check_flag
from tcvrp_env.files import SHEET_OPTIONS, read_folder
from tcvrp_env.generators import GENERATORS
from tcvrp_env.generators.sources import CollectionSource, FunctionSource, MixedSource, Source
from tcvrp_env.problem.instance import MAX_MATRIX_CUSTOMERS, Instance
from tcvrp_env.problem.rules import RULE_NAMES, Rules
from tcvrp_env.rewards import Reward
from tcvrp_env.step.observation import Layout, observation_space
from tcvrp_env.step.params import check_playable

ENVIRONMENTS: dict[str, tuple[str, str | Rules]] = {  # id: generator, rules
    "TCVRP-v0": ("deadlines", "tcvrp"),
    "VRPTW-v0": ("hard-windows", "vrptw"),
    "SoftVRPTW-v0": ("soft-windows", "soft"),
    "MTVRP-v0": ("variants", Rules(pickups_last=True)),
    "PDPTW-v0": ("shipments", "vrptw"),
}
DISPATCH = "Dispatch-v0"  # waves of orders, which are no `Task`
LIVE = "LiveVRPTW-v0"  # vehicles on the road, with a `Task` of their own kind
READ_OPTIONS = {name: name for name in ("capacity", "speed", "rounding", *SHEET_OPTIONS)} | {
    "num_vehicles": "vehicles"
}
_OWN_DATA = ("instance", "instances", "generator")
_TASK_OPTIONS = (*_OWN_DATA, "rules", "reward", "pairs", "on_invalid")


@dataclass(frozen=True)
class Task:
    """All that single, vector and training environments have in common."""

    source: Source
    rules: Rules
    reward: Reward | None = None
    pairs: bool = False  # observations include the pair matrices
    on_invalid: str = "end"

    @staticmethod
    def of(env_id: str, **options: Any) -> "Task":
        """The task of `gym.make(env_id, **options)`."""
        check_choice("environment", env_id, ENVIRONMENTS)
        default_generator, default_rules = ENVIRONMENTS[env_id]
        rule_changes = {name: options.pop(name) for name in RULE_NAMES if name in options}
        rules = Rules.of(options.pop("rules", default_rules), **rule_changes)
        reward = options.pop("reward", None)
        pairs = check_flag("pairs", options.pop("pairs", False))
        if reward is not None and not callable(reward):
            raise InputError(f"reward must be a function, not {reward!r}")
        on_invalid = options.pop("on_invalid", "end")
        check_choice("on_invalid", on_invalid, ("end", "raise"))
        source = _source(default_generator, options)
        if pairs:
            name = "with pairs=True, the number of customers"
            check_count(name, max(source.sizes), most=MAX_MATRIX_CUSTOMERS)
        rules.check_applies(source.features)
        check_playable(rules, source.features)
        return Task(source, rules, reward, pairs, on_invalid)

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def observation_space(self) -> gym.spaces.Dict:
        """For its largest instances."""
        return observation_space(max(self.source.sizes), self.pairs, self.layout)

    @property
    def num_customers(self) -> int:
        if len(sizes := self.source.sizes) > 1:
            raise InputError(
                f"an environment has one size, but the instances have {sizes} customers"
            )
        return sizes[0]

    def sample(self, count: int, seed: int = 0) -> list[Instance]:
        """`count` instances, the same ones for the same seed."""
        rng = np.random.default_rng(check_count("seed", seed, least=0))
        return [self.source.draw(rng, 1).instance(0) for _ in range(check_count("count", count))]


def _source(default_generator: str, options: dict[str, Any]) -> Source:
    name = options.get("generator")
    if isinstance(name, str) and all(options.get(key) is None for key in _OWN_DATA[:2]):
        default_generator = options.pop("generator")
    if source := own_source(options):
        return source
    first, *others = (_generator(name, options) for name in default_generator.split("+"))
    return MixedSource([first, *others]) if others else first


def own_source(options: dict[str, Any]) -> Source | None:
    """The user's instances or function, if the options have any. No other may then be left."""
    given = {name: options.pop(name, None) for name in _OWN_DATA}
    given = {name: value for name, value in given.items() if value is not None}
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(given)}")
    if not given:
        return None
    [(kind, value)] = given.items()
    if kind == "generator" and not callable(value):
        raise InputError(f"generator must be a function here, not {value!r}")

    source: Source
    if kind == "generator":
        source = FunctionSource(value)
    elif kind == "instances" and isinstance(value, str | PathLike):
        source = CollectionSource(read_instances(value, options))
    else:
        source = CollectionSource([value] if kind == "instance" else value)
    for name, setting in options.items():
        if name != "num_customers" or source.sizes != [setting]:
            raise InputError(f"option {name}={setting!r} does not apply to your own {kind}")
    return source


def _generator(name: str, options: dict[str, Any]) -> Source:
    check_choice("generator", name, GENERATORS)
    known = [field.name for field in fields(GENERATORS[name])]
    for option in options:
        check_choice("option", option, (*known, *RULE_NAMES, *_TASK_OPTIONS))
    return GENERATORS[name](**options)


def read_instances(folder: str | PathLike[str], options: dict[str, Any]) -> list[Instance]:
    """Takes those of an environment's `options` that say how to read."""
    reading = {READ_OPTIONS[name]: options.pop(name) for name in READ_OPTIONS.keys() & options}
    return read_folder(folder, **reading)


def register_environments() -> None:
    static = ("tcvrp_env.envs.single:RoutingEnv", "tcvrp_env.envs.vector:RoutingVectorEnv")
    classes = dict.fromkeys(ENVIRONMENTS, static) | {
        LIVE: ("tcvrp_env.live.envs:LiveEnv", "tcvrp_env.live.envs:LiveVectorEnv"),
        # Its step runs search, which is imported only when it is made.
        DISPATCH: ("agents.dispatch.env:DispatchEnv", "agents.dispatch.env:DispatchVectorEnv"),
    }
    for env_id, (single, vector) in classes.items():
        # Without Gymnasium's default wrappers, `gym.make(...).action_masks()` is in reach.
        gym.register(
            env_id,
            entry_point=single,
            vector_entry_point=vector,
            kwargs={"env_id": env_id} if env_id in ENVIRONMENTS else {},
            order_enforce=False,
            disable_env_checker=True,
        )
