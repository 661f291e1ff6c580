"""One update: play episodes on new instances, then improve the policy on them."""

import copy
from collections import defaultdict

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from agents.errors import PolicyError
from agents.focus import focus_batch
from agents.policy.actor import Actor
from agents.rollout import Chooser, HostEpisodes, Rollout, fixed_tensors, greedy, play, sampler
from agents.training import advantages
from agents.training.distributed import Team
from agents.training.experience import Experience, Minibatch
from agents.training.metrics import outcomes
from agents.training.settings import Settings
from agents.training.student import Student
from tcvrp_env import InputError, Task
from tcvrp_env.step.observation import Observation
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import TensorEpisodes

_T_TEST_INSTANCES, _T_TEST_LEVEL = 512, 0.05
_VALUE_WEIGHT = 0.5
_CHECKED_UPDATES = 10  # for noise in the policy, which a last layer of zeros hides at first


class Learner(Student):
    """PPO, with or without a critic, and REINFORCE against a frozen baseline."""

    def __init__(
        self, policy: nn.Module, tasks: list[Task], settings: Settings, team: Team
    ) -> None:
        super().__init__(policy, tasks, settings, team)
        if settings.algo == "actor-critic" and not hasattr(policy, "logits_and_value"):
            raise InputError("actor-critic needs a policy with encode and logits_and_value methods")
        self.baseline = copy.deepcopy(self.actor) if settings.algo == "reinforce" else None

    def update(self, number: int, progress: float) -> dict[str, float]:
        """Do update `number`, from 0, with `progress` of the budget spent. Returns its metrics."""
        settings, task, rng = self.settings, self._task(number), self._rng(number)
        tables, customers = self._draw(task, rng, self._instance_count(number))
        noise = torch.Generator(self.team.device).manual_seed(int(rng.integers(2**62)))
        choose = sampler(lambda shape: torch.rand(shape, generator=noise, device=noise.device))
        fixed, rollout = self._play(self.actor, task, tables, settings.episodes, choose)

        # Rewards are brought to a size that a value head can learn, whatever the instance's units.
        unit = torch.from_numpy(tables.terms["scale"] * tables.terms["customers"] / 10)
        experience = Experience(fixed, rollout, unit.to(self.team.device))
        minibatches = experience.minibatches(settings.minibatches)
        returns = None
        if self.baseline is not None:
            expected = self._greedy_returns(self.baseline, task, tables) / unit.numpy()
            baseline = torch.from_numpy(expected[:, None]).to(experience.rewards)
            advantage = advantages.against_baseline(experience.rewards, baseline)
        elif settings.algo == "actor-critic":
            advantage, returns = self._criticise(experience, minibatches)
        else:
            advantage = advantages.against_siblings(experience.rewards, settings.leader_weight)

        metrics = defaultdict(list)
        order = [
            index for _ in range(settings.epochs) for index in rng.permutation(len(minibatches))
        ]
        for step, index in enumerate(order):
            pace = settings.pace(number * len(order) + step + 1, progress)
            loss, measured = self._loss(minibatches[index], advantage, returns, pace)
            if step == 0 and number < _CHECKED_UPDATES:
                self._check_ratio_is_one(measured["kl"])
            self._descend(loss, pace)
            for name, value in measured.items():
                metrics[name].append(value)

        if self.baseline is not None and (number + 1) % settings.baseline_every == 0:
            self._challenge_baseline(self.baseline, number)
        means = {name: float(torch.stack(values).mean()) for name, values in metrics.items()}
        return outcomes(rollout, customers) | means

    def _draw(self, task: Task, rng: np.random.Generator, count: int) -> tuple[Tables, int]:
        """New instances as the policy is shown them, and how many customers they really have."""
        batch = task.source.draw(rng, count)
        shown = focus_batch(batch, task.rules, self.actor.policy)
        return Tables.of(shown, task.rules), batch.num_customers

    def _play(
        self, actor: Actor, task: Task, tables: Tables, copies: int, choose: Chooser
    ) -> tuple[Observation, Rollout]:
        device = self.team.device
        fixed = fixed_tensors(tables, task.pairs, device)
        episodes = (
            TensorEpisodes(tables, copies, device, torch.float32)
            if self._on_gpu
            else HostEpisodes(tables, copies, device)
        )
        with self._precision():
            record = choose is not greedy
            return fixed, play(actor, fixed, episodes, choose, record=record, reward=task.reward)

    def _greedy_returns(self, actor: Actor, task: Task, tables: Tables) -> np.ndarray:
        _, rollout = self._play(actor, task, tables, 1, greedy)
        return torch.stack(rollout.rewards).sum(0)[:, 0].cpu().numpy()

    @torch.no_grad()
    def _criticise(self, experience: Experience, parts: list[Minibatch]) -> tuple[Tensor, Tensor]:
        """Standardised advantages, and the returns that the value head should predict."""
        values, decided = torch.zeros_like(experience.rewards), experience.is_decision
        for part in parts:
            with self._precision():
                values.view(-1)[part.rows] = self.actor(part.fixed, part.changing, True)[1]
        raw = advantages.generalised(experience.rewards, values, decided, self.settings.gae_lambda)
        standardised = (raw - raw[decided].mean()) / (raw[decided].std(correction=0) + 1e-8)
        return standardised.nan_to_num(), raw + values

    def _loss(
        self, part: Minibatch, advantage: Tensor, returns: Tensor | None, pace: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """PPO's clipped objective. On an update's first step it has REINFORCE's gradient."""
        settings, weights = self.settings, part.real / part.real.sum().clamp(min=1)

        def mean(values: Tensor) -> Tensor:
            return (values * weights).sum()

        with self._precision():
            log_probs, values = self._shared_actor(part.fixed, part.changing, returns is not None)
        log_ratio = log_probs.gather(-1, part.actions[..., None])[..., 0] - part.log_probs
        ratio, advantage = log_ratio.exp(), part.pick(advantage)
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        entropy = -mean((log_probs.softmax(-1) * log_probs).sum(-1))
        gain = mean(torch.minimum(ratio * advantage, clipped * advantage))
        loss = -gain - settings.entropy * pace * entropy
        if returns is not None:
            loss = loss + _VALUE_WEIGHT * mean(
                nn.functional.huber_loss(values, part.pick(returns), reduction="none")
            )
        measured = {
            "entropy": entropy,
            "kl": mean(ratio - 1 - log_ratio),
            "clip_fraction": mean(ratio != clipped),
        }
        return loss, {name: value.detach() for name, value in measured.items()}

    def _check_ratio_is_one(self, divergence: Tensor) -> None:
        if divergence > (1e-3 if self._on_gpu else 1e-6):
            raise PolicyError(
                "the policy gave other probabilities for the same observations and weights, "
                "which breaks PPO's ratio: remove dropout, batch normalisation and other noise"
            )

    def _challenge_baseline(self, baseline: Actor, number: int) -> None:
        """Replace the baseline if a paired t-test on new instances finds the policy better."""
        task, rng = self.tasks[0], np.random.default_rng([self.settings.seed, 0, number, 2])
        tables, _ = self._draw(task, rng, _T_TEST_INSTANCES)
        ours, theirs = (self._greedy_returns(each, task, tables) for each in (self.actor, baseline))
        if stats.ttest_rel(ours, theirs, alternative="greater").pvalue < _T_TEST_LEVEL:
            baseline.load_state_dict(self.actor.state_dict())

    def _modules(self) -> nn.ModuleDict:
        baseline = {} if self.baseline is None else {"baseline": self.baseline}
        return nn.ModuleDict({"actor": self.actor, **baseline})
