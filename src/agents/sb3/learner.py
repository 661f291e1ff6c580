"""MaskablePPO inside our training loop, which gives it the same runs, metrics and resuming."""

from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from agents.policy.attention import AttentionPolicy
from agents.sb3.buffer import TrajectoryBuffer
from agents.sb3.policy import MaskableAttentionPolicy
from agents.sb3.vec_env import RoutingVecEnv
from agents.training.distributed import Team
from agents.training.optimizer import flat_state, restore_state
from agents.training.settings import Settings
from tcvrp_env import InputError
from tcvrp_env.problem.plan import COST_PARTS

_VALUE_WEIGHT = 0.02  # SB3 does not scale returns, and its 0.5 would drown the policy's gradient


class MaskablePPOLearner:
    """An update steps `batch_size` environments from a reset, for the longest episode's length."""

    def __init__(self, policy: nn.Module, settings: Settings, team: Team) -> None:
        if not isinstance(policy, AttentionPolicy) or team.size > 1 or settings.sizes:
            raise InputError(
                "maskable-ppo trains the attention policy, on one size, in one process"
            )
        if settings.optimizer != "adam":
            raise InputError(f"maskable-ppo trains with adam, not {settings.optimizer}")
        self.settings = settings
        env = RoutingVecEnv(settings.env, settings.batch_size, **settings.env_keywords())
        self.customers = env.env.task.num_customers
        steps = 2 * self.customers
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
            device=team.device,
        )
        self.model.set_logger(Logger(None, []))
        # SB3 built a network of its own: make it train ours.
        self.model.policy.get_submodule("mlp_extractor").network = policy.to(team.device)
        self.model.policy.optimizer.param_groups[0]["params"] = list(policy.parameters())

    def update(self, number: int, progress: float) -> dict[str, float]:
        model, finished = self.model, list[dict[str, Any]]()

        def collect(sb3_locals: dict[str, Any], sb3_globals: dict[str, Any]) -> bool:
            finished.extend(info for info in sb3_locals["infos"] if info)
            return True

        pace = self.settings.pace(number + 1, progress, warm_up=1)
        model.lr_schedule = lambda _: self.settings.learning_rate * pace
        model.ent_coef = self.settings.entropy * pace
        model.set_random_seed(
            int(np.random.default_rng([self.settings.seed, number]).integers(2**31))
        )
        steps = model.n_steps * model.n_envs
        model.learn(steps, collect, log_interval=None)  # type: ignore[arg-type]

        logged = model.logger.name_to_value
        metrics = {
            "entropy": -logged["train/entropy_loss"],
            "kl": logged["train/approx_kl"],
            "clip_fraction": logged["train/clip_fraction"],
            "instances": len(finished),
            "steps": steps,
        }
        for name in ("cost", *COST_PARTS, "served"):
            metrics[name] = np.mean([info[name] for info in finished])
        metrics["served_share"] = metrics.pop("served") / self.customers
        return {name: float(value) for name, value in metrics.items()}

    def state(self) -> dict[str, Tensor]:
        return flat_state(self.model.policy, [self.model.policy.optimizer])

    def restore(self, tensors: dict[str, Tensor]) -> None:
        restore_state(tensors, self.model.policy, [self.model.policy.optimizer])
