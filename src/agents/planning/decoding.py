"""From a policy to plans: play several episodes on each instance, and keep the best."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from agents.episodes.builtin import MAX_POLICY_CUSTOMERS, HostEpisodes
from agents.planning.candidates import shown_customers
from agents.planning.parallel import side_by_side
from agents.planning.ranking import Ranked, best_episode
from agents.policy import rollout
from agents.policy.actor import Actor
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.step.observation import Layout

# One pass holds at most so many (episode, node) and (node, node) pairs. Small passes stay in cache.
_CANDIDATES_PER_PASS, _PAIRS_PER_PASS = 100_000, 400_000
_CANDIDATES_PER_THREAD = 20_000  # fewer are not worth a thread's turns at the interpreter
_PAIRS_AT_ONCE = 4_000_000  # over all threads

type _Job = tuple[int, int]  # an instance's index, and a symmetry


@dataclass(frozen=True)
class Decoding:
    """`episodes` on each of so many `symmetries` of the square's 8."""

    episodes: int = 1
    symmetries: int = 1
    sampled: bool = False  # else greedy, each episode from another first customer
    first_symmetry: int = 0

    @staticmethod
    def of(decoding: "str | Decoding") -> "Decoding":
        if isinstance(decoding, Decoding):
            return decoding
        check_choice("decoding", decoding, DECODINGS)
        return DECODINGS[decoding]

    def turns(self) -> list[int]:
        """The symmetries' numbers."""
        return [(self.first_symmetry + step) % 8 for step in range(self.symmetries)]

    def copies(self, customers: int) -> int:
        """The episodes that are really played on each symmetry."""
        return self.episodes if self.sampled else max(min(self.episodes, customers), 1)

    def chooser(self, seed: int, copies: int) -> rollout.Chooser:
        if not self.sampled:
            return rollout.multistart()
        # All instances get the same random numbers, so none depends on its place in a batch.
        noise = torch.Generator().manual_seed(seed)
        return rollout.sampler(lambda step: torch.rand(copies, generator=noise))


DECODINGS = {
    "greedy": Decoding(),
    "sampling": Decoding(episodes=128, sampled=True),
    "multistart": Decoding(episodes=100),
    "best": Decoding(episodes=100, symmetries=8),
}


def affordable_decoding(
    policy: nn.Module, instance: Instance, rules: Rules, most: "str | Decoding", seconds: float
) -> Decoding | None:
    """The most thorough decoding, up to `most`, that one core should finish in `seconds`."""
    most, size = Decoding.of(most), len(shown_customers(instance, rules, policy))
    # Fitted to the shipped models; a larger network is taken to be slower in proportion.
    weight = max(sum(each.numel() for each in policy.parameters()) / 500_000, 1)
    steps = 1.2 * size

    def expected_seconds(decoding: Decoding) -> float:
        states = decoding.copies(size) * steps
        each_symmetry = weight * (5e-7 * size**2 + states * (2e-6 + 3.5e-8 * size))
        return 3e-4 * steps + decoding.symmetries * each_symmetry

    ladder = [most, *(replace(most, episodes=min(count, most.episodes)) for count in (16, 4, 1))]
    fitting = (each for each in (*ladder, Decoding()) if expected_seconds(each) <= seconds)
    return next(fitting, None) if size <= MAX_POLICY_CUSTOMERS else None


def decode(
    actor: Actor,
    instances: Sequence[Instance],
    rules: Rules,
    decoding: Decoding,
    *,
    seed: int = 0,
    pairs: bool = False,
    layout: Layout | None = None,
) -> list[Plan]:
    """A plan for each instance, whatever the others are. Episodes are played in float64.

    Observations have all that the policy's `layout` has, even where an instance does not need it.
    """
    shown = [shown_customers(instance, rules, actor.policy) for instance in instances]
    focused = [
        instance if len(customers) == instance.num_customers else instance.subset(customers)
        for instance, customers in zip(instances, shown, strict=True)
    ]
    largest = max((instance.num_customers for instance in focused), default=0)
    if largest > MAX_POLICY_CUSTOMERS:
        raise InputError(
            f"a policy plans up to {MAX_POLICY_CUSTOMERS:,} customers, not {largest:,}: "
            'use the method "hybrid" or "search"'
        )

    def play(jobs: list[_Job]) -> list[Ranked]:
        indices, symmetries = zip(*jobs, strict=True)
        lot = [focused[index] for index in indices]
        copies = decoding.copies(lot[0].num_customers)
        episodes = HostEpisodes(lot, rules, copies, pairs, layout=layout or Layout())
        choose = decoding.chooser(seed, copies)
        played = rollout.play(actor, episodes, choose, symmetries=symmetries)
        outcomes = (played.outcomes[name] for name in ("missing", "cost", "dead_end"))
        columns = (each.cpu().numpy() for each in (torch.stack(played.actions, -1), *outcomes))
        return [best_episode(each, rules, *row) for each, *row in zip(lot, *columns, strict=True)]

    threads = _threads(actor, largest)
    passes, found = _passes(focused, decoding, threads), defaultdict(list)
    for jobs, episodes in zip(passes, side_by_side(play, passes, threads), strict=True):
        for (index, _), episode in zip(jobs, episodes, strict=True):
            found[index].append(episode)
    return [
        plan_of_actions(
            instance,
            np.append(range(instance.depots), shown[index])[min(found[index]).actions],
            rules,
        )
        for index, instance in enumerate(instances)
    ]


def _threads(actor: Actor, customers: int) -> int:
    """One for a user's policy, which may not be safe in threads, and as many as memory allows."""
    if not actor.is_ours or actor.device.type != "cpu":
        return 1
    return max(min(torch.get_num_threads(), _PAIRS_AT_ONCE // (customers**2 + 1)), 1)


def _passes(instances: Sequence[Instance], decoding: Decoding, threads: int) -> list[list[_Job]]:
    """Jobs on like instances, in lots that bound the memory and give each thread a share."""
    alike, passes = defaultdict[tuple[int, bool, Layout], list[_Job]](list), []
    for index, instance in enumerate(instances):
        jobs = [(index, symmetry) for symmetry in decoding.turns()]
        layout = Layout.of(instance.features, instance.depots, len(instance.fleet))
        alike[instance.num_customers, instance.has_matrix, layout] += jobs
    for (size, *_), jobs in alike.items():
        candidates = decoding.copies(size) * size
        worth_a_thread = max(-(-len(jobs) // threads), _CANDIDATES_PER_THREAD // candidates)
        fitting = min(_CANDIDATES_PER_PASS // candidates, _PAIRS_PER_PASS // size**2)
        lot = max(min(worth_a_thread, fitting), 1)
        passes += [jobs[first : first + lot] for first in range(0, len(jobs), lot)]
    return passes
