"""The network and its training, on fleets, depots, pickups, shipments, prizes and release times."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from random_cases import random_instance, random_rules, random_variant
from torch import nn

import agents
from agents.episodes.builtin import DeviceEpisodes, HostEpisodes
from agents.policy.actor import Actor
from agents.policy.architecture import PRESETS, Architecture
from agents.policy.attention import AttentionPolicy
from agents.policy.rollout import play, sampler
from agents.search import search
from agents.stepwise import play_stepwise
from agents.training.demonstration import Demonstration
from agents.training.metrics import read_metrics
from tcvrp_env import Instance, Task, Vehicle
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.problem.instance import FEATURES
from tcvrp_env.step.observation import EXTRA_ENTRIES, FIXED_KEYS, Layout, observation_space

EVERYTHING = Layout(frozenset(EXTRA_ENTRIES), kinds=4)


def reader(shape=None):
    """An untrained network in which every entry has a say."""
    torch.manual_seed(0)
    shape = shape or Architecture(layers=1, rich_pairs=True)
    policy = AttentionPolicy(shape.reading(observation_space(5, layout=EVERYTHING), FIXED_KEYS))
    for parameter in policy.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    return Actor(policy)


def sampled(actor, episodes):
    noise = torch.Generator().manual_seed(0)
    choose = sampler(lambda step: torch.rand(episodes.shape, generator=noise))
    return play(actor, episodes, choose, record=True, keep_observations=True)


def cases(count):
    for rng in map(np.random.default_rng, range(count)):
        instance = random_variant(rng)
        yield instance, random_rules(rng, instance)


def collection(features, sizes=(6,)):
    """The largest instances lack all features but the depots."""
    rng = np.random.default_rng(0)
    instances = [random_variant(rng, size, features) for size in sizes for _ in range(12)]
    return [*instances, random_variant(rng, max(sizes), {"depots"} & set(features))]


SOURCES = {
    "variants": {"env": "MTVRP-v0", "env_options": {"num_customers": 6}},
    "shipments": {"env": "PDPTW-v0", "env_options": {"num_customers": 6}},
    "range": {"env": "VRPTW-v0", "env_options": {"num_customers": 6, "max_distance": 2.5}},
    "everything": {"env": "VRPTW-v0", "env_options": {"instances": collection(FEATURES)}},
}


@pytest.mark.parametrize("shape", [None, PRESETS["paper"].model_copy(update={"layers": 1})])
def test_playing_and_learning_see_the_same_probabilities(shape):
    actor = reader(shape)
    for instance, rules in cases(30):
        played = sampled(actor, HostEpisodes([instance], rules, copies=3))
        steps = played.observations
        changing = {key: torch.cat([obs[key] for obs in steps], 1) for key in steps[0]}
        log_probs, _ = actor({key: each.clone() for key, each in played.fixed.items()}, changing)
        again = log_probs.gather(-1, torch.cat(played.actions, 1)[..., None])[..., 0]
        torch.testing.assert_close(again, torch.cat(played.log_probs, 1), atol=1e-3, rtol=0)


def test_entries_that_an_instance_does_not_need_change_nothing():
    actor, rngs = reader(), map(np.random.default_rng, range(20))
    plain = [(random_instance(rng), random_rules(rng)) for rng in rngs]
    for instance, rules in [*plain, *cases(40)]:
        needed, shown = (
            sampled(actor, HostEpisodes([instance], rules, 2, layout=layout)).log_probs
            for layout in (Layout(), EVERYTHING)
        )
        torch.testing.assert_close(needed, shown, atol=1e-4, rtol=0)


def test_the_tensor_step_shows_the_network_the_same():
    actor = reader()
    for instance, rules in cases(12):
        host, device = (
            sampled(actor, kind([instance], rules, 2, layout=EVERYTHING)).log_probs
            for kind in (HostEpisodes, DeviceEpisodes)
        )
        torch.testing.assert_close(host, device, atol=1e-4, rtol=0)


def test_the_numbering_of_customers_means_nothing():
    """So a partner is followed, and never read as a number."""
    agent, rng = agents.Agent(reader().policy), np.random.default_rng(0)
    for instance in Task.of("PDPTW-v0", num_customers=12).sample(5):
        shuffled = instance.subset(rng.permutation(instance.customers))
        one, other = agent.plans([instance, shuffled], decoding="greedy")
        assert one.cost == pytest.approx(other.cost)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("algo", ["ppo", "actor-critic", "reinforce", "imitation", "maskable-ppo"])
def test_every_algorithm_trains_the_weights_of_every_entry(tmp_path, tiny, algo, source):
    if algo == "maskable-ppo":
        pytest.importorskip("sb3_contrib")
    settings = tiny | SOURCES[source] | {"algo": algo, "updates": 2, "validations": 1}
    settings["batch_size"] = 32
    agents.train(
        tmp_path,
        **settings | ({"lesson_iterations": 3} if algo == "imitation" else {}),
    )
    agent = agents.load(tmp_path)
    task = Task.of(settings["env"], **settings["env_options"])
    assert set(agent.policy.architecture.variant_entries) == task.layout.entries
    assert agent.features == task.source.features and not agent.policy.architecture.extra_entries
    assert not [name for name, each in agent.policy.variants.named_parameters() if not each.any()]


@pytest.mark.parametrize("env", ["MTVRP-v0", "PDPTW-v0"])
def test_ppo_lowers_the_cost(tmp_path, tiny, env):
    longer = {"updates": 20, "batch_size": 32, "validation_instances": 64, "validations": 1}
    agents.train(tmp_path, **tiny | longer | {"env": env, "env_options": {"num_customers": 16}})
    first, *_, last = read_metrics(tmp_path)
    assert last["validation_cost"] < 0.97 * first["validation_cost"]


def test_one_model_takes_any_number_of_kinds_depots_and_customers(tmp_path, tiny):
    instances = collection(FEATURES, sizes=(4, 5))
    agent = agents.train(
        tmp_path, **tiny | {"env": "VRPTW-v0", "env_options": {"instances": instances}}
    )
    fleet = [Vehicle(2, start=kind % 3, end=None if kind == 4 else 2) for kind in range(5)]
    wider = Instance(np.random.default_rng(0).random((12, 2)), demand=1, depots=3, fleet=fleet)
    for instance, rules in [(wider, agent.rules), *cases(15)]:
        plans = agent.plans([instance], rules, "greedy")
        assert not plans[0].violations
        assert play_stepwise(agent.predict, [instance], rules, instance.has_matrix) == plans


def test_ppo_learns_to_pass_over_a_dear_kind_of_vehicle(tmp_path, tiny):
    def generator(rng):
        fleet = [Vehicle(3, 6, fixed_cost=cost) for cost in rng.permutation([0.0, 3.0])]
        return Instance(rng.random((7, 2)), demand=1, fleet=fleet)

    settings = {"env": "VRPTW-v0", "env_options": {}, "generator": generator, "validations": 1}
    agent = agents.train(tmp_path, **tiny | settings | {"updates": 60, "batch_size": 16})
    plans = agent.plans(
        [generator(np.random.default_rng(seed)) for seed in range(20)], None, "greedy"
    )
    assert sum(not (plan.fixed_cost or plan.unserved) for plan in plans) >= 16


def test_a_shipped_model_goes_on_to_learn_shipments(tmp_path, tiny_own):
    settings = tiny_own | SOURCES["shipments"] | {"init": "vrptw", "learning_rate": 1e-9}
    agent = agents.train(tmp_path, **settings | {"updates": 1})
    instances = Task.of("PDPTW-v0", num_customers=10).sample(3)
    assert "partner" in agent.policy.architecture.variant_entries
    assert agent.plans(instances, None, "greedy") == agents.load("vrptw").plans(
        instances, None, "greedy"
    )


class Labelled(gym.ObservationWrapper):
    """Adds an entry that has the name of one of ours, and another meaning."""

    def __init__(self, env):
        super().__init__(env)
        own = {"partner": gym.spaces.Box(0, 99, (2,))}
        self.observation_space = gym.spaces.Dict({**env.observation_space, **own})

    def observation(self, obs):
        return obs | {"partner": np.full(2, 99, np.float32)}


def test_a_wrappers_entries_are_told_from_ours(tmp_path, tiny):
    def make():
        return Labelled(gym.make("MTVRP-v0", num_customers=6))

    agent = agents.train(tmp_path, **tiny | {"env": make, "env_options": {}, "updates": 1})
    assert agent.policy.architecture.variant_entries == ("fleet", "pickup", "route")
    assert [entry.name for entry in agent.policy.architecture.extra_entries] == ["partner"]
    assert all(episode.info["served"] == 6 for episode in agent.play(make, 2, "multistart"))


class ReadsEverything(nn.Module):
    """It needs each entry in the shape that it was built for."""

    def __init__(self, observation_space):
        super().__init__()
        self.keys, nodes = list(observation_space), observation_space["action_mask"].shape[0]
        self.layer = nn.Linear(gym.spaces.flatdim(observation_space), nodes)

    def forward(self, obs):
        assert obs["partner"].dtype == torch.float32 and obs["on_board"].dtype == torch.int8
        return self.layer(torch.cat([obs[key].flatten(1) for key in self.keys], 1).tanh())


@pytest.mark.parametrize("algo", ["ppo", "imitation"])
def test_a_users_policy_is_always_shown_what_it_was_built_for(tmp_path, tiny_own, algo):
    settings = tiny_own | SOURCES["everything"] | {"algo": algo, "policy": ReadsEverything}
    agents.train(tmp_path, **settings)
    agent, instances = agents.load(tmp_path, ReadsEverything), settings["env_options"]["instances"]
    assert not any(plan.violations for plan in agent.plans(instances, decoding="multistart"))
    obs, _ = gym.make("VRPTW-v0", instances=instances).reset(seed=0)
    assert obs["action_mask"][agent.predict(obs)]


@pytest.mark.parametrize("order", ["sweep", "far"])
def test_a_lesson_drives_its_plan_with_the_same_kinds_of_vehicle(order):
    passed_over = 0
    for instance, rules in cases(300):
        plan = search(instance, rules, iterations=30)
        lesson = Demonstration.of(plan, instance.num_customers)
        actions = lesson.actions(instance.positions, order, np.random.default_rng(0))
        assert plan_of_actions(instance, actions, rules).cost == pytest.approx(plan.cost)
        passed_over += any(lesson.passes)
    assert passed_over > 10
