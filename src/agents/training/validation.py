"""The instances that a run never trains on, and the policy's greedy results on them."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.live import LiveEnvironment
from agents.episodes.making import task_of
from agents.episodes.protocol import Environment
from agents.planning.decoding import Decoding
from agents.planning.playing import Trial
from agents.policy.actor import Actor
from agents.policy.agent import Agent
from agents.training.settings import Settings
from tcvrp_env import Instance
from tcvrp_env.generators.sources import CollectionSource

SEED = 1_000_003  # training's streams have longer seeds, so they never draw these instances
Ours = BuiltinEnvironment | LiveEnvironment  # these can hold some of a user's instances out


def with_held_out(env: Environment, settings: Settings) -> Environment:
    """Of a user's collection, set some instances aside."""
    if not (given := collection_of(env)) or not isinstance(env, Ours):
        return env
    rest, aside = split_held_out(given, settings)
    task: Any = replace(env.task, source=CollectionSource(rest))
    return replace(env, task=task, held_out=aside)


def split_held_out(
    given: Sequence[Instance], settings: Settings
) -> tuple[list[Instance], list[Instance]]:
    """Those to train on, and those set aside. Neither seed nor order decides which."""
    digests = [_digest(instance) for instance in given]
    distinct = dict(sorted(dict(zip(digests, given, strict=True)).items()))
    count = min(int(settings.held_out * len(distinct) + 1e-9), settings.validation_instances)
    aside = dict(list(distinct.items())[:count])
    rest = [each for digest, each in zip(digests, given, strict=True) if digest not in aside]
    return rest, list(aside.values())


def collection_of(env: Environment) -> list[Instance]:
    """The user's own instances that it trains on, or none if it generates them."""
    source = env.task.source if isinstance(env, Ours) else None
    return source.instances if isinstance(source, CollectionSource) else []


def held_out_or_all(env: Environment) -> Sequence[Instance]:
    """Of the user's own instances."""
    return (env.held_out if isinstance(env, Ours) else ()) or collection_of(env)


def validation_instances(env: BuiltinEnvironment, count: int) -> Sequence[Instance]:
    return held_out_or_all(env)[:count] or env.task.sample(count, SEED)


def on_held_out(env: Environment) -> Environment:
    if isinstance(env, LiveEnvironment) and env.held_out:
        return replace(env, task=replace(env.task, source=CollectionSource(env.held_out)))
    return env


def kind_of_instances(env: Environment) -> str:
    """What a run validates on."""
    if isinstance(env, Ours) and env.held_out:
        return "of your instances that were held out"
    if (task := task_of(env)) and isinstance(task.source, CollectionSource):
        return "of the training instances, since none was held out"
    return "instances that training never saw" if task else "episodes with seeds of their own"


class Validation:
    def __init__(self, envs: Sequence[Environment], count: int) -> None:
        count = -(-count // len(envs))
        builtin = [env for env in envs if isinstance(env, BuiltinEnvironment)]
        self._instances = [each for env in builtin for each in validation_instances(env, count)]
        self._trials = [] if builtin else [Trial.of(on_held_out(env), count, SEED) for env in envs]

    def measure(self, agent: Agent) -> dict[str, float]:
        if self._trials:
            actor = Actor(agent.policy)
            played = [each for trial in self._trials for each in trial.decode(actor, Decoding())]
            results = [each.info | {"reward": each.total_reward} for each in played]
        else:
            results = [
                {"cost": plan.cost, "served_share": plan.served / plan.instance.num_customers}
                for plan in agent.plans(self._instances, decoding="greedy")
            ]
        return {
            f"validation_{name}": float(np.mean([each.get(name, np.nan) for each in results]))
            for name in ("cost", "reward", "served_share")
        }


def _digest(instance: Instance) -> bytes:
    columns = (instance.positions, instance.demand, instance.early, instance.late)
    return hashlib.sha256(b"".join(column.tobytes() for column in columns)).digest()
