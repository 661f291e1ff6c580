"""Plans from policies and simple rules, on every feature and on awkward numbers."""

import numpy as np
import pytest
from random_cases import random_rules, random_variant
from small_runs import FROZEN_AGENT

import agents
from agents.planning.decoding import DECODINGS
from agents.planning.ranking import best_episode
from agents.stepwise import nearest_neighbour, play_stepwise
from tcvrp_env import InputError, Instance, Rules, Task, Vehicle
from tcvrp_env.problem.instance import FEATURES

LINE = [[0, 0], [1, 0], [2, 0], [3, 0], [4, 0]]


def nearest(instance, rules="vrptw"):
    return play_stepwise(nearest_neighbour, [instance], Rules.of(rules), pairs=False)[0]


def mean_cost(instances, rules, decoding="multistart", agent=None):
    plans = agents.solve_many(instances, rules, "policy", decoding=decoding, agent=agent)
    return np.mean([plan.cost for plan in plans])


def test_shipped_models_and_the_nearest_neighbour_break_no_rule():
    for rng in map(np.random.default_rng, range(60)):
        instance = random_variant(rng)
        rules, decoding = random_rules(rng, instance), str(rng.choice(list(DECODINGS)))
        assert not agents.solve(instance, rules, "policy", decoding=decoding).violations
        assert not nearest(instance, rules).violations


def test_instances_of_different_layouts_are_planned_as_each_alone():
    rng = np.random.default_rng(0)
    instances = [random_variant(rng, 5, [name], metric=True) for name in FEATURES]
    agent = agents.load(FROZEN_AGENT)
    alone = [agent.plans([each], "vrptw")[0] for each in instances]
    assert agent.plans(instances, "vrptw") == alone


def test_a_shipped_model_uses_every_kind_of_vehicle_that_it_needs():
    fleet = [Vehicle(2), Vehicle(1, 2), Vehicle(3, end=None)]
    for name in ("vrptw", "tcvrp", "soft"):
        instance = Instance(np.random.default_rng(0).random((4, 2)), demand=2, fleet=fleet)
        plan = agents.solve(instance, "vrptw", "policy", agent=name, decoding="greedy")
        assert plan.vehicles == [0, 3]


def test_multistart_begins_after_a_kind_that_must_be_passed_over():
    instances = Task.of("VRPTW-v0", num_customers=20).sample(6)
    behind = [each.replace(fleet=[Vehicle(0.5), *each.fleet]) for each in instances]
    multistart, greedy = (
        mean_cost(behind, "vrptw", decoding, FROZEN_AGENT) for decoding in ("multistart", "greedy")
    )
    assert multistart < 0.995 * greedy


def test_a_dead_end_ranks_by_those_really_left_out():
    """The first episode has visited three, but must give two origins back."""
    instance = Instance([*LINE, [5, 0]], shipments=[(1, 2, 1), (3, 4, 1)], capacity=2)
    actions = np.array([[1, 3, 5, 0], [1, 2, 0, 0]])
    outcomes = np.array([[2, 3], [1, 99], [1, 0]])  # missing, cost, dead end
    assert best_episode(instance, Rules(), actions, *outcomes).actions == [1, 2, 0, 0]
    assert best_episode(instance, Rules(), actions[:1], *outcomes[:, :1]).missing == 4


def test_a_model_that_never_saw_shipments_avoids_most_dead_ends():
    """By the mask alone, it meets one on about 30% of these."""
    plans = agents.load(FROZEN_AGENT).plans(Task.of("PDPTW-v0").sample(100), "vrptw", "greedy")
    assert not any(plan.violations for plan in plans)
    assert sum(not plan.feasible for plan in plans) < 16


def test_the_hybrid_begins_with_a_policy_only_on_features_that_it_saw():
    instance, agent = Task.of("PDPTW-v0", num_customers=20).sample(1)[0], agents.load("vrptw")
    starts, plans, agent.features = [], agent.plans, frozenset()
    agent.plans = lambda *arguments: starts.append(arguments) or plans(*arguments)
    agents.solve(instance, agent=agent, iterations=30_000)
    assert not starts
    agent.features = instance.features
    assert agents.solve(instance, agent=agent, iterations=30_000).feasible and starts


def test_release_times_under_soft_windows_are_left_to_the_search():
    instance, agent = Instance(LINE, release=1, capacity=1), agents.load("soft")
    agent.features = instance.features
    with pytest.raises(InputError, match="release times under soft windows"):
        agents.solve(instance, method="policy", agent=agent)
    assert agents.solve(instance, agent=agent, iterations=30_000).feasible


def test_the_nearest_neighbour_takes_only_those_who_pay():
    instance = Instance(LINE, prize=[0, 2.5, 2.5, 1, 1], capacity=1)
    assert nearest(instance).routes == [[1, 2]]
    assert nearest(instance.replace(open_routes=True, prize=1.5)).routes == [[1, 2, 3, 4]]
    assert nearest(instance.replace(fixed_cost=9)).routes == []
    shipped = Instance(LINE, prize=[0, 0, 5, 1, 1], shipments=[(1, 2, 1), (3, 4, 1)], capacity=1)
    assert nearest(shipped).routes == [[1, 2]]


def test_the_nearest_neighbour_does_not_spend_a_vehicle_on_an_early_backhaul():
    instance = Instance(
        LINE, [0, 0, 1, 1, 1], pickup=[0, 1, 0, 0, 0], pickups_last=True, capacity=3, vehicles=1
    )
    assert nearest(instance).routes == [[2, 3, 4, 1]]


@pytest.mark.parametrize("env", ["VRPTW-v0", "TCVRP-v0", "PDPTW-v0"])
@pytest.mark.parametrize("with_coords", [True, False])
def test_a_cell_that_means_no_road_does_not_change_the_policys_cost(env, with_coords):
    task = Task.of(env, num_customers=20)
    instances = task.sample(6)

    def cost(no_road):
        changed = []
        for instance in instances:
            distances = instance.matrices()[0]
            if no_road:  # between the two customers who lie farthest apart
                distances[1:, 1:].flat[distances[1:, 1:].argmax()] = no_road
            coords = instance.coords if with_coords else None
            changed.append(instance.replace(coords=coords, distances=distances, scale=1))
        return mean_cost(changed, task.rules)

    usual = cost(None)
    for no_road in (9999, 1e8, 2**31 - 1, 1e12, np.inf):
        assert cost(no_road) == pytest.approx(usual, rel=0.02)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("VRPTW-v0", {}),
        ("PDPTW-v0", {}),
        *(("MTVRP-v0", {"variant": v}) for v in ("cvrp", "ovrpb")),
    ],
)
def test_coordinates_around_a_billionth_are_planned_as_well(env, options):
    task = Task.of(env, num_customers=20, **options)
    instances, names = task.sample(6), ("coords", "early", "late", "service")
    tiny = [each.replace(**{key: getattr(each, key) * 1e-9 for key in names}) for each in instances]
    usual = mean_cost(instances, task.rules)
    assert mean_cost(tiny, task.rules) * 1e9 == pytest.approx(usual, rel=0.02)
