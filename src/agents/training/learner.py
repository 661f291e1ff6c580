"""One update: play episodes on new instances, then improve the policy on them."""

import copy

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from agents.errors import PolicyError
from agents.planning.candidates import focus_batch
from agents.policy.actor import Actor
from agents.policy.rollout import HostEpisodes, Rollout, fixed_tensors, greedy, play, sampler
from agents.training import advantages
from agents.training.distributed import Team
from agents.training.experience import Experience, Minibatch
from agents.training.graphs import Tensors
from agents.training.settings import Settings
from agents.training.student import Student
from tcvrp_env import InputError, Task
from tcvrp_env.problem.plan import COST_PARTS
from tcvrp_env.step.observation import FIXED_KEYS
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import TensorEpisodes

_T_TEST_INSTANCES, _T_TEST_LEVEL = 512, 0.05
_VALUE_WEIGHT = 0.5
_CHECKED_UPDATES = 10  # for noise in the policy, which a last layer of zeros hides at first


class Learner(Student):
    """PPO, with or without a critic, and REINFORCE against a frozen baseline."""

    static_shapes = False  # if true, episodes take the most steps possible, and nothing is trimmed

    def __init__(
        self, policy: nn.Module, tasks: list[Task], settings: Settings, team: Team
    ) -> None:
        super().__init__(policy, tasks, settings, team)
        if settings.algo == "actor-critic" and not hasattr(policy, "logits_and_value"):
            raise InputError("actor-critic needs a policy with encode and logits_and_value methods")
        self.baseline = copy.deepcopy(self.actor) if settings.algo == "reinforce" else None

    def update(self, number: int, progress: float) -> dict[str, float]:
        """Do update `number`, from 0, with `progress` of the budget spent. Returns its metrics."""
        metrics = self._checked(self._play_and_improve(number, progress))
        is_noisy = metrics.pop("first_kl") > (1e-3 if self._on_gpu else 1e-6)
        if is_noisy and number < _CHECKED_UPDATES and not self.actor.is_ours:
            raise PolicyError(
                "the policy gave other probabilities for the same observations and weights, "
                "which breaks PPO's ratio: remove dropout, batch normalisation and other noise"
            )
        if self.baseline is not None and (number + 1) % self.settings.baseline_every == 0:
            self._challenge_baseline(self.baseline, number)
        return metrics

    def _play_and_improve(self, number: int, progress: float) -> Tensors:
        tables, inputs = self._draw(number)
        if self.baseline is not None:
            inputs["baseline"] = self._greedy_returns(self.baseline, tables) / inputs["unit"]
        inputs["paces"] = self._paces(number, progress)
        inputs = {name: each.to(self.team.device) for name, each in inputs.items()}
        return self._improve(inputs, self._episodes(tables, self.settings.episodes))

    def _draw(self, number: int) -> tuple[Tables, Tensors]:
        """An update's instances, and on the host all else that chance decides in it."""
        task, rng, count = self._task(number), self._rng(number), self._instance_count(number)
        tables, customers = self._new_tables(task, rng, count)
        terms = tables.terms
        shown = int(terms["customers"][0])
        most_steps = shown + min(int(terms["vehicles"].max()), shown)
        noise = rng.random((most_steps, count, self.settings.episodes), np.float32)
        return tables, fixed_tensors(tables, task.pairs, torch.device("cpu")) | {
            "noise": torch.from_numpy(noise),
            "customer_count": torch.tensor(customers),
            # Rewards are brought to a size that a value head can learn, whatever the units.
            "unit": torch.from_numpy(terms["scale"] * terms["customers"] / 10),
        }

    def _new_tables(self, task: Task, rng: np.random.Generator, count: int) -> tuple[Tables, int]:
        """New instances as the policy is shown them, and how many customers they really have."""
        batch = task.source.draw(rng, count)
        shown = focus_batch(batch, task.rules, self.actor.policy, 16 if self.static_shapes else 1)
        return Tables.of(shown, task.rules), batch.num_customers

    def _episodes(self, tables: Tables, copies: int) -> HostEpisodes | TensorEpisodes:
        if self._on_gpu:
            return TensorEpisodes.of(tables, copies, self.team.device)
        return HostEpisodes(tables, copies, self.team.device)

    def _improve(self, inputs: Tensors, episodes: HostEpisodes | TensorEpisodes) -> Tensors:
        """An update's work on the device. With `static_shapes` it never waits for a value."""
        settings, noise = self.settings, inputs["noise"]
        fixed = {key: inputs[key] for key in FIXED_KEYS if key in inputs}
        with self._precision():
            rollout = play(
                self.actor, fixed, episodes, sampler(lambda step: noise[step]), record=True,
                reward=self.tasks[0].reward, steps=len(noise) if self.static_shapes else None,
            )  # fmt: skip
        experience = Experience(fixed, rollout, inputs["unit"])
        minibatches = experience.minibatches(settings.minibatches, trim=not self.static_shapes)
        returns = None
        if settings.algo == "reinforce":
            advantage = advantages.against_baseline(experience.rewards, inputs["baseline"].float())
        elif settings.algo == "actor-critic":
            advantage, returns = self._criticise(experience, minibatches)
        else:
            advantage = advantages.against_siblings(experience.rewards, settings.leader_weight)

        steps = []
        for part, pace in zip(minibatches * settings.epochs, inputs["paces"], strict=True):
            loss, measured = self._loss(part, advantage, returns, pace)
            steps.append(measured | self._descend(loss, pace))
        played = _outcomes(rollout, inputs["customer_count"])
        return played | self._means(steps) | {"first_kl": steps[0]["kl"]}

    def _greedy_returns(self, actor: Actor, tables: Tables) -> Tensor:
        """(instances,), on the host."""
        task = self.tasks[0]
        fixed = fixed_tensors(tables, task.pairs, self.team.device)
        with self._precision():
            rollout = play(actor, fixed, self._episodes(tables, 1), greedy, reward=task.reward)
        return torch.stack(rollout.rewards).sum(0)[:, 0].cpu()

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
        self, part: Minibatch, advantage: Tensor, returns: Tensor | None, pace: Tensor
    ) -> tuple[Tensor, Tensors]:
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

    def _challenge_baseline(self, baseline: Actor, number: int) -> None:
        """Replace the baseline if a paired t-test on new instances finds the policy better."""
        task, rng = self.tasks[0], np.random.default_rng([self.settings.seed, 0, number, 2])
        tables, _ = self._new_tables(task, rng, _T_TEST_INSTANCES)
        ours, theirs = (self._greedy_returns(each, tables) for each in (self.actor, baseline))
        if stats.ttest_rel(ours, theirs, alternative="greater").pvalue < _T_TEST_LEVEL:
            baseline.load_state_dict(self.actor.state_dict())

    def _modules(self) -> nn.ModuleDict:
        baseline = {} if self.baseline is None else {"baseline": self.baseline}
        return nn.ModuleDict({"actor": self.actor, **baseline})


def _outcomes(rollout: Rollout, customers: Tensor) -> Tensors:
    """What an update's episodes came to, on instances of so many customers."""
    final = rollout.final_states
    parts = {name: final[name].mean() for name in COST_PARTS}
    return parts | {
        "cost": torch.stack([*parts.values()]).sum(),
        "reward": torch.stack(rollout.rewards).sum(0).mean(),
        "served_share": final["served"].mean() / customers,
        "instances": final["served"].new_full((), len(rollout.actions[0])),
        "steps": (final["served"] + final["routes"]).sum(),
    }
