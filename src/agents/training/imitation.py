"""Learning from search: every stop of its plans is a labelled decision.

A reward tells a policy one number for a whole episode, so a CPU gets much further this way.
"""

import threading
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from agents.planning.candidates import focus_batch
from agents.planning.decoding import mirrored
from agents.policy.rollout import HostEpisodes, fixed_tensors, replay
from agents.search import search
from agents.training.distributed import Team
from agents.training.experience import Experience, Minibatch
from agents.training.settings import Settings
from agents.training.student import Student
from tcvrp_env import Instance, Plan, Task, evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.tables import Tables

_REMEMBERED = 200  # updates of each size whose lessons are still drawn
_ROTATIONS = (0, 3, 5, 6)  # the symmetries that keep a route anticlockwise
# Along this oblique line, each of the square's 8 symmetries meets the routes in another order.
# Then their episodes make different mistakes, and the best of them is much better.
_SWEEP = np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)])
_ORDER_NOISE = 0.15  # a policy that starts elsewhere, as in multistart, must still know its way


@dataclass(frozen=True)
class Lesson:
    """A plan in the one form that the policy is taught, of the many that cost the same.

    Routes run anticlockwise where they can, and take their turns in a regular order.
    """

    instance: Instance
    routes: list[list[int]]
    reach: Array  # (routes,) from the depot; infinite for those that must keep their early turn
    metrics: dict[str, float]

    @staticmethod
    def of(plan: Plan, customers: int) -> "Lesson":
        """`customers` includes those who were left out of the plan's instance."""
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
        metrics = plan.parts | {"cost": plan.cost, "served_share": plan.served / customers}
        return Lesson(instance, routes, reach, metrics)

    def actions(self, coords: Array, order: str, rng: np.random.Generator) -> Array:
        """(2 · nodes,), padded with the depot. `coords` are as the policy is shown them."""
        noise = rng.uniform(-_ORDER_NOISE, _ORDER_NOISE, len(self.routes))
        if order == "far":
            turns = -self.reach * (1 + noise)
        else:
            along = coords @ _SWEEP
            turns = np.array([along[route].mean() for route in self.routes]) + noise * along.std()
        ranks = np.argsort(np.where(np.isinf(self.reach), -np.inf, turns), kind="stable")
        tour = [node for index in ranks for node in (*self.routes[index], DEPOT)]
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
        actions = [
            lesson.actions(coords, settings.lesson_order, rng)
            for lesson, coords in zip(lessons, fixed["coords"].cpu().numpy(), strict=True)
        ]
        taught = torch.from_numpy(np.stack(actions)).to(device)
        rollout = replay(HostEpisodes(tables, 1, device), taught)

        experience = Experience(fixed, rollout, torch.ones(len(lessons), device=device))
        parts, steps = experience.minibatches(settings.minibatches), []
        paces = self._paces(number, progress).to(device)
        for part, pace in zip(parts * settings.epochs, paces, strict=True):
            loss = self._loss(part)
            steps.append({"imitation_loss": loss.detach()} | self._descend(loss, pace))
        metrics = {
            name: fmean(lesson.metrics[name] for lesson in lessons) for name in lessons[0].metrics
        }
        metrics |= {"instances": len(lessons), "steps": int(experience.is_decision.sum())}
        return metrics | self._checked(self._means(steps))

    def _loss(self, part: Minibatch) -> Tensor:
        with self._precision():
            log_probs, _ = self._shared_actor(part.fixed, part.changing)
        taught = part.actions[..., None]
        # Search may keep a vehicle at home, which an episode cannot.
        counts = part.real * part.changing["action_mask"].gather(-1, taught)[..., 0]
        surprise = -log_probs.gather(-1, taught)[..., 0]
        loss: Tensor = (surprise * counts).sum() / counts.sum().clamp(min=1)
        return loss

    def recall(self, number: int) -> None:
        """Have the lessons of the updates before `number` at hand, as a resumed run must."""
        for update in range(max(number - _REMEMBERED * len(self.tasks), 0), number):
            self._lessons[update] = self._new_lessons(update)

    def _sample(self, number: int, rng: np.random.Generator) -> list[Lesson]:
        """From new lessons, and recent ones of their size."""
        lessons, recent = self._lessons, range(number, -1, -len(self.tasks))[:_REMEMBERED]
        lessons[number] = self._new_lessons(number)
        lessons.pop(recent[-1] - len(self.tasks), None)
        size = lessons[number][0].instance.num_customers
        alike = [k for k in recent if lessons[k][0].instance.num_customers == size]
        updates = rng.choice(alike, self._instance_count(number))
        return [lessons[k][rng.integers(len(lessons[k]))] for k in updates]

    def _new_lessons(self, number: int) -> list[Lesson]:
        settings, task, stop = self.settings, self._task(number), threading.Event()
        count = -(-self._instance_count(number) // settings.lesson_repeats)
        batch = task.source.draw(self._rng(number, stream=3), count)
        shown = focus_batch(batch, task.rules, self.actor.policy)
        iterations = settings.lesson_iterations * shown.num_customers
        plans = [
            search(instance, task.rules, iterations=iterations, stop=stop)
            for instance in shown.instances()
        ]
        if stop.is_set():
            raise KeyboardInterrupt
        return [Lesson.of(plan, batch.num_customers) for plan in plans]
