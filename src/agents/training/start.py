"""What a run begins with: its environments, its first policy, and the line that announces it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.making import make_environment, task_of
from agents.episodes.protocol import Environment
from agents.episodes.spaces import is_routing
from agents.live.playing import plays_live
from agents.planning.comparison import rules_label
from agents.plugins import name_of
from agents.policy.agent import Agent, build_policy, load, load_weights, policy_without_attention
from agents.policy.attention import AttentionPolicy
from agents.policy.live import LivePolicy
from agents.policy.mlp import MlpPolicy
from agents.training.settings import Settings
from agents.training.validation import Ours, Validation, collection_of, with_held_out
from tcvrp_env import InputError, Rules
from tcvrp_env.generators.sources import CollectionSource
from tcvrp_env.live.observation import is_live

MAX_UPDATE_SIZE = 20_000_000  # episodes times actions: each of their steps is remembered
_MOST_ACTIONS_FOR_PROCESSES = 1_001  # beyond this, one instance can fill a process's memory


def environments(settings: Settings) -> list[Environment]:
    """One for each of `sizes`."""
    envs = [make_environment(settings.env, keywords) for keywords in settings.env_keywords()]
    episodes = settings.batch_size * settings.episodes
    if episodes * (actions := max(map(action_count, envs))) > MAX_UPDATE_SIZE:
        raise InputError(
            f"batch_size = {settings.batch_size} with episodes = {settings.episodes}: an update "
            f"has up to {MAX_UPDATE_SIZE // actions:,} episodes of this size"
        )
    return [with_held_out(env, settings) for env in envs]


def action_count(env: Environment) -> int:
    (count,) = env.observation_space["action_mask"].shape or ()
    return count


def suits_processes(envs: Sequence[Environment]) -> bool:
    return max(map(action_count, envs)) <= _MOST_ACTIONS_FOR_PROCESSES


def validation(envs: Sequence[Environment], count: int) -> Callable[[Agent], dict[str, float]]:
    return Validation(envs, count).measure


def policy_options(settings: Settings, inherited: dict[str, Any] | None) -> dict[str, Any]:
    """`inherited` are those of the run that it starts from, if there is one."""
    if inherited is None:
        return settings.policy_options
    if settings.policy_options not in ({}, inherited):
        raise InputError(f"{settings.init} has other policy_options: leave that setting out")
    return inherited


def first_agent(
    settings: Settings, envs: Sequence[Environment], restores: bool
) -> tuple[Agent, Settings]:
    """The agent, and the settings with its policy's shape spelt out."""
    env = max(envs, key=action_count)
    space, task = env.observation_space, task_of(env)
    rules = task.rules if task else Rules()
    start = load(settings.init, settings.policy) if settings.init and not restores else None
    if start and not settings.policy and plays_live(start) != is_live(space):
        raise InputError(f"{settings.init} does not fit: a policy plays live days or static ones")
    options = policy_options(settings, start.policy_options if start else None)

    ours = None if is_routing(space) else policy_without_attention(space)
    code, architecture = settings.policy or ours, None
    if code is None:
        if options:
            raise InputError("policy_options are for your own policy: shape ours by architecture")
        architecture = settings.architecture.suited_to(rules)
        if start and isinstance(start.policy, AttentionPolicy):
            asked, architecture = settings.architecture, start.policy.architecture
            if "architecture" in settings.model_fields_set and not asked.is_like(architecture):
                raise InputError(
                    f"{settings.init} has another architecture: leave that setting out"
                )
        architecture = architecture.reading(space, env.fixed_keys)
    elif "architecture" in settings.model_fields_set:
        raise InputError(
            "this environment lacks the attention policy's entries, so architecture does not "
            "apply: give policy_options.width"
        )
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        policy = build_policy(code, architecture, space, options)
    if start:
        _take_weights(policy, start.policy, settings.init)

    is_builtin = isinstance(env, BuiltinEnvironment)
    agent = Agent(
        policy,
        rules,
        num_customers=max(task.source.sizes) if task else action_count(env) - 1,
        pairs=bool(task and task.pairs),
        policy_name=settings.own_parts().get("policy"),
        policy_options=options,
        observation_space=None if is_builtin and architecture else space,
        fixed_keys=None if is_builtin else list(env.fixed_keys),
        features=frozenset(task.source.features if task else ()).union(
            start.features if start else ()
        ),
    )
    shape = {"architecture": architecture} if architecture else {"policy_options": options}
    return agent, settings.model_copy(update=shape)


def _take_weights(policy: nn.Module, start: nn.Module, origin: object) -> None:
    """Those for entries that `start` never read stay at zero."""
    optional = ("extras.", "variants.")
    new = {name: each for name, each in policy.state_dict().items() if name.startswith(optional)}
    is_ours = isinstance(policy, AttentionPolicy)
    load_weights(policy, (new if is_ours else {}) | start.state_dict(), origin)


def env_label(settings: Settings, envs: Sequence[Environment]) -> str:
    """Such as "TCVRP-v0 (50 customers; rules: tcvrp)"."""
    tasks = [task for task in map(task_of, envs) if task]
    if not tasks:
        return f"{name_of(settings.env)} ({action_count(envs[0])} actions)"
    sizes = sorted({size for task in tasks for size in task.source.sizes})
    span = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    own = "" if isinstance(envs[0], Ours) else ", and your own"
    return f"{name_of(settings.env)} ({span} customers; rules: {rules_label(tasks[0].rules)}{own})"


def opening_lines(settings: Settings, envs: Sequence[Environment], agent: Agent, where: str) -> str:
    kinds = {
        AttentionPolicy: "the attention policy",
        LivePolicy: "the live policy",
        MlpPolicy: "an MLP",
    }
    policy = agent.policy_name or kinds[type(agent.policy)]
    weights = sum(each.numel() for each in agent.policy.parameters())
    lines = [
        f"Training {policy} ({weights:,} weights) by {name_of(settings.algo)} on "
        f"{env_label(settings, envs)} for {settings.budget_label()}, on {where}."
    ]
    if isinstance(env := envs[0], Ours) and (trained := len(collection_of(env))):
        reason = "too few to hold any out" if settings.held_out else "none is held out"
        lines.append(
            f"Training draws from {trained} instances; validation holds out {len(env.held_out)}."
            if env.held_out
            else f"Validation uses the training instances: there are {trained}, {reason}."
        )
    elif (task := task_of(env)) and isinstance(task.source, CollectionSource):
        lines.append("Validation uses the training instances, which your environment draws itself.")
    return "\n".join(lines)
