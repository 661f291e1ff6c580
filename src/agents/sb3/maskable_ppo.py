"""MaskablePPO inside our training loop, which gives it the same runs, metrics and resuming."""

from dataclasses import replace
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from torch import nn

from agents.episodes.builtin import BuiltinEnvironment
from agents.policy.attention import AttentionPolicy
from agents.sb3.buffer import TrajectoryBuffer
from agents.sb3.policy import MaskableAttentionPolicy
from agents.sb3.vec_env import RoutingVecEnv
from agents.training.algorithm import Algorithm
from agents.training.memory import Limits
from agents.training.metrics import OUTCOMES
from agents.training.validation import collection_of
from tcvrp_env import InputError
from tcvrp_env.tasks import ENVIRONMENTS, LIVE

_VALUE_WEIGHT = 0.02  # SB3 does not scale returns, and its 0.5 would drown the policy's gradient
_MOST_BYTES = 4 * 2**30
_LOGGED = {
    "policy_loss": "policy_gradient_loss",
    "value_loss": "value_loss",
    "explained_variance": "explained_variance",
    "kl": "approx_kl",
    "clip_fraction": "clip_fraction",
}


class SB3MaskablePPO(Algorithm):
    """An update steps `batch_size` environments from a reset, for the longest episode's length."""

    def set_up(self) -> None:
        settings, policy = self.settings, self.actor.policy
        if settings.env == LIVE:
            raise InputError(f'for MaskablePPO on {LIVE}, give it RoutingVecEnv("{LIVE}") yourself')
        if not isinstance(policy, AttentionPolicy) or self.group.size > 1 or settings.sizes:
            raise InputError(
                "maskable-ppo trains the attention policy, on one size, in one process"
            )
        if settings.optimizer != "adam":
            raise InputError(f"maskable-ppo trains with adam, not {settings.optimizer}")
        ours, (keywords,) = self.envs[0], settings.env_keywords()
        if not isinstance(ours, BuiltinEnvironment) or settings.env not in ENVIRONMENTS:
            raise InputError("maskable-ppo trains on our own ids: for your environment, use ppo")
        task = ours.task
        if ours.held_out:
            kept = {name: getattr(task, name) for name in ("rules", "reward", "pairs")}
            keywords = kept | {"instances": collection_of(ours)}
        self.customers = task.num_customers
        episodes = replace(ours, policy=None).draw(self.rng(0), 1, 1)  # SB3 shows all customers
        steps = 2 * self.customers
        self._check_memory(self.memory.limits(episodes), steps)
        env = RoutingVecEnv(str(settings.env), settings.batch_size, **keywords)
        self.model = MaskablePPO(
            MaskableAttentionPolicy,
            env,
            n_steps=steps,
            batch_size=steps * max(settings.batch_size // settings.minibatches, 1),
            n_epochs=settings.epochs,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            vf_coef=_VALUE_WEIGHT,
            rollout_buffer_class=TrajectoryBuffer,
            policy_kwargs={"architecture": policy.architecture.model_dump()},
            device=self.backend.device,
        )
        self.model.set_logger(Logger(None, []))
        # SB3 built a network of its own: make it train ours.
        self.model.policy.get_submodule("mlp_extractor").network = policy
        self.model.policy.optimizer.param_groups[0]["params"] = list(policy.parameters())
        self.optimizers = [self.model.policy.optimizer]

    def modules(self) -> nn.Module:
        return self.model.policy

    def update(self, number: int, progress: float) -> dict[str, float]:
        model, finished = self.model, list[dict[str, Any]]()

        def collect(sb3_locals: dict[str, Any], sb3_globals: dict[str, Any]) -> bool:
            finished.extend(info for info in sb3_locals["infos"] if info)
            return True

        lr_scale = self.settings.lr_scale(number + 1, progress, warm_up=1)
        model.lr_schedule = lambda _: self.settings.learning_rate * lr_scale
        model.ent_coef = self.settings.entropy * lr_scale
        model.set_random_seed(
            int(np.random.default_rng([self.settings.seed, number]).integers(2**31))
        )
        steps = model.n_steps * model.n_envs
        model.learn(steps, collect, log_interval=None)  # type: ignore[arg-type]

        logged = model.logger.name_to_value
        metrics = {ours: logged[f"train/{theirs}"] for ours, theirs in _LOGGED.items()}
        metrics |= {"entropy": -logged["train/entropy_loss"]}
        metrics |= {"instances": len(finished), "steps": steps}
        for name in finished[0].keys() & {*OUTCOMES, "served"}:
            metrics[name] = np.mean([info[name] for info in finished])
        metrics["served_share"] = metrics.pop("served") / self.customers
        return {name: float(value) for name, value in metrics.items()}

    def _check_memory(self, limits: Limits, steps: int) -> None:
        """SB3 keeps every observation whole, and cannot accumulate gradients."""
        settings, space = self.settings, self.envs[0].observation_space
        # It stores each observation twice over, as it was played and in the order of learning.
        stored = 2 * steps * sum(each.nbytes for each in space.sample().values())
        learnt = (limits.instance_bytes + steps * limits.decision_bytes) / settings.minibatches
        if settings.batch_size > (most := int(_MOST_BYTES // (stored + learnt))):
            raise InputError(
                f"batch_size = {settings.batch_size}: at this size maskable-ppo has memory for "
                f"{most} environments, while ppo has no such limit"
            )
