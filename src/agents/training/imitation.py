"""Learning from search: every stop of its plans is a labelled decision.

A reward tells a policy one number for a whole episode, so a CPU gets much further this way.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from agents.decoding import mirrored
from agents.focus import focus_batch
from agents.rollout import HostEpisodes, fixed_tensors, replay
from agents.search import search
from agents.training.distributed import Team
from agents.training.experience import Experience, Minibatch
from agents.training.metrics import outcomes
from agents.training.settings import Settings
from agents.training.student import Student
from tcvrp_env import Instance, Plan, Task, evaluate
from tcvrp_env.geometry import Array
from tcvrp_env.instance import DEPOT
from tcvrp_env.step.tables import Tables

_REMEMBERED = 200  # updates of each size whose lessons are still drawn
_ROTATIONS = (0, 3, 5, 6)  # the symmetries that keep a route anticlockwise
_ORDER_NOISE = 0.15  # a policy that starts elsewhere, as in multistart, must still know its way


@dataclass(frozen=True)
class Lesson:
    """A plan in the one form that the policy is taught, of the many that cost the same.

    Far routes come first, and each runs anticlockwise where it can.
    """

    instance: Instance
    routes: list[list[int]]
    reach: Array  # (routes,) from the depot; infinite for those that must keep their early turn

    @staticmethod
    def of(plan: Plan) -> "Lesson":
        instance, routes = plan.instance, plan.routes
        way_out = instance.legs(DEPOT, np.arange(instance.num_customers + 1))[0]
        for index, (route, stops) in enumerate(zip(routes, plan.schedule, strict=True)):
            if _is_clockwise(instance, route) and not any(stop.earliness for stop in stops):
                turned = [*routes[:index], route[::-1], *routes[index + 1 :]]
                if evaluate(instance, turned, plan.rules).cost <= plan.cost * (1 + 1e-9):
                    routes = turned
        reach = np.array([way_out[route].max() for route in routes])
        if plan.rules.clock == "fleet" and routes:
            end = plan.schedule[-1][-1].arrival
            is_urgent = np.array([instance.late[route].min() < end for route in routes])
            may_be_early = instance.early.max() > instance.early[DEPOT]
            reach[is_urgent | may_be_early] = np.inf
        return Lesson(instance, routes, reach)

    def actions(self, rng: np.random.Generator) -> Array:
        """(2 · nodes,), padded with the depot."""
        noise = rng.uniform(1 - _ORDER_NOISE, 1 + _ORDER_NOISE, len(self.routes))
        order = np.argsort(-self.reach * noise, kind="stable")
        tour = [node for index in order for node in (*self.routes[index], DEPOT)]
        return np.array(tour + [DEPOT] * (2 * (self.instance.num_customers + 1) - len(tour)))


def _is_clockwise(instance: Instance, route: list[int]) -> bool:
    x, y = (instance.positions[route] - instance.positions[DEPOT]).T
    return bool(x[:-1] @ y[1:] < y[:-1] @ x[1:])


class Imitator(Student):
    """An update searches a few new instances, and learns from a sample of the recent ones."""

    def __init__(
        self, policy: nn.Module, tasks: list[Task], settings: Settings, team: Team
    ) -> None:
        super().__init__(policy, tasks, settings, team)
        self._lessons: dict[int, list[Lesson]] = {}  # by the update that they were new in

    def update(self, number: int, progress: float) -> dict[str, float]:
        settings, task, rng = self.settings, self._task(number), self._rng(number)
        lessons, device = self._sample(number, rng), self.team.device
        tables = Tables.of([lesson.instance for lesson in lessons], task.rules)
        fixed = fixed_tensors(tables, task.pairs, device)
        fixed["coords"] = mirrored(fixed["coords"], rng.choice(_ROTATIONS, len(lessons)).tolist())
        actions = torch.from_numpy(np.stack([lesson.actions(rng) for lesson in lessons]))
        rollout = replay(HostEpisodes(tables, 1, device), actions.to(device))

        experience = Experience(fixed, rollout, torch.ones(len(lessons), device=device))
        parts, steps = experience.minibatches(settings.minibatches), []
        paces = self._paces(number, progress).to(device)
        for part, pace in zip(parts * settings.epochs, paces, strict=True):
            loss = self._loss(part)
            steps.append({"imitation_loss": loss.detach()} | self._descend(loss, pace))
        return self._checked(outcomes(rollout, max(task.source.sizes)) | self._means(steps))

    def _loss(self, part: Minibatch) -> Tensor:
        with self._precision():
            log_probs, _ = self._shared_actor(part.fixed, part.changing)
        taught = part.actions[..., None]
        # Search may keep a vehicle at home, which an episode cannot.
        counts = part.real * part.changing["action_mask"].gather(-1, taught)[..., 0]
        surprise = -log_probs.gather(-1, taught)[..., 0]
        loss: Tensor = (surprise * counts).sum() / counts.sum().clamp(min=1)
        return loss

    def _sample(self, number: int, rng: np.random.Generator) -> list[Lesson]:
        """Lessons of one size. A resumed run first makes the earlier ones again."""
        recent = range(number, -1, -len(self.tasks))[:_REMEMBERED]
        self._lessons.pop(recent[-1] - len(self.tasks), None)
        for update in recent:
            if update not in self._lessons:
                self._lessons[update] = self._new_lessons(update)
        size = self._lessons[number][0].instance.num_customers
        alike = [k for k in recent if self._lessons[k][0].instance.num_customers == size]
        updates = rng.choice(alike, self._instance_count(number))
        return [self._lessons[k][rng.integers(len(self._lessons[k]))] for k in updates]

    def _new_lessons(self, number: int) -> list[Lesson]:
        settings, task = self.settings, self._task(number)
        count = -(-self._instance_count(number) // settings.lesson_repeats)
        batch = task.source.draw(self._rng(number, stream=3), count)
        shown = focus_batch(batch, task.rules, self.actor.policy)
        iterations = settings.lesson_iterations * shown.num_customers
        return [
            Lesson.of(search(instance, task.rules, iterations=iterations))
            for instance in shown.instances()
        ]
