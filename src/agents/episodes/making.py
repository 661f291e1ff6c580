"""From what a user gives as `env` to an `Environment`."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.custom import GymEnvironment
from agents.episodes.live import LiveEnvironment
from agents.episodes.protocol import Environment
from agents.episodes.steppers import SingleStepper, VectorStepper
from agents.plugins import import_code, load_object
from tcvrp_env import InputError, Task
from tcvrp_env.envs.single import RoutingEnv
from tcvrp_env.live.task import LiveTask
from tcvrp_env.tasks import DISPATCH, ENVIRONMENTS, LIVE

# A registered id, perhaps as "module:Id" or "file.py:Id", or a function or its "file.py:name".
type EnvCode = str | Callable[..., Any]


def make_environment(env: EnvCode, options: dict[str, Any], *, fast: bool = True) -> Environment:
    """`options` are keywords of the function, or of `gym.make`.

    With `fast`, one of our environments that nothing wraps is played without Gymnasium.
    """
    if fast and isinstance(env, str) and env in ENVIRONMENTS:
        return _builtin(env, options)
    if fast and env == LIVE:
        return LiveEnvironment(LiveTask.of(**options))
    make = _factory(env)
    signature = inspect.signature(make)
    is_vector = "num_envs" in signature.parameters
    try:
        signature.bind(**options, **({"num_envs": 1} if is_vector else {}))
    except TypeError as error:
        raise InputError(f"the environment cannot be made with these options: {error}") from None

    if is_vector:
        return GymEnvironment(VectorStepper(lambda size: _vector(make(num_envs=size, **options))))
    made = make(**options)
    if isinstance(made, Environment):
        return made
    if isinstance(made, VectorEnv):
        raise InputError("a function that makes a vector environment must take num_envs")
    if not isinstance(made, gym.Env):
        raise InputError(f"the function must return an environment, not {type(made).__name__}")
    if getattr(made.unwrapped.spec, "id", None) == DISPATCH:
        raise InputError(
            f"{DISPATCH} is trained by its id, without wrappers, and played by agents.run_day"
        )
    bare = made
    while type(bare) in (OrderEnforcing, PassiveEnvChecker):  # these change nothing
        bare = bare.env  # type: ignore[attr-defined]
    if fast and type(bare) is RoutingEnv:
        assert isinstance(bare.observation_space, gym.spaces.Dict)
        return BuiltinEnvironment(bare.task, bare.observation_space)
    return GymEnvironment(SingleStepper(lambda: make(**options), made))


def task_of(env: Environment) -> Task | None:
    """That of the routing environment at its heart, if there is one."""
    inner = env.stepper.sample.unwrapped if isinstance(env, GymEnvironment) else env
    task = getattr(inner, "task", None)
    return task if isinstance(task, Task) else None


def _builtin(env_id: str, options: dict[str, Any]) -> BuiltinEnvironment:
    task = Task.of(env_id, **options)
    return BuiltinEnvironment(task, task.observation_space)


def _factory(env: EnvCode) -> Callable[..., Any]:
    if callable(env):
        return env
    if not isinstance(env, str):
        raise InputError(
            f"env must be an id or a function that makes one, not {type(env).__name__}"
        )
    location, _, name = env.rpartition(":")
    if location and name.isidentifier():
        return load_object(env)  # type: ignore[no-any-return]
    if location:
        import_code(location)
    try:
        spec = gym.spec(name)
    except gym.error.Error as error:
        raise InputError(
            f"unknown environment {name!r}: {error} Ours are {', '.join(ENVIRONMENTS)}, "
            f"{DISPATCH}, {LIVE}, and your own is file.py:function or module:Id"
        ) from None
    if spec.entry_point is None:
        return lambda num_envs, **options: gym.make_vec(name, num_envs, **options)
    return functools.partial(_make_registered, spec)


def _make_registered(spec: EnvSpec, /, **options: Any) -> gym.Env[Any, Any]:
    try:
        # We check the contract ourselves, and Gymnasium's checker would warn for each episode.
        return gym.make(replace(spec, disable_env_checker=True), **options)
    except TypeError as error:
        if "argument" not in str(error):  # a fault in the user's code keeps its traceback
            raise
        raise InputError(f"the environment cannot be made with these options: {error}") from error


def _vector(made: Any) -> VectorEnv[Any, Any, Any]:
    if not isinstance(made, VectorEnv):
        raise InputError("a function that takes num_envs must return a vector environment")
    return made
