"""Decoding, `predict`, `solve` and comparisons."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from random_cases import random_instance, random_rules

import agents
from agents.planning.candidates import shown_customers
from agents.planning.comparison import paired_gap
from agents.planning.decoding import DECODINGS
from agents.stepwise import nearest_neighbour, play_stepwise
from tcvrp_env import InputError, Instance, InvalidActionError, Rules, Task


@pytest.mark.parametrize("decoding", DECODINGS)
def test_batch_size_changes_no_plan(decoding):
    instances = [each for n in (9, 14) for each in Task.of("VRPTW-v0", num_customers=n).sample(3)]
    together = agents.solve_many(instances, method="policy", decoding=decoding)
    assert together == [
        agents.solve(each, method="policy", decoding=decoding) for each in instances
    ]
    assert all(plan.feasible for plan in together)


def test_threads_change_no_plan():
    instances, usual = Task.of("VRPTW-v0", num_customers=80).sample(1), torch.get_num_threads()
    plans = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        plans += agents.solve_many(instances, method="policy")
        assert torch.get_num_threads() == threads
    torch.set_num_threads(usual)
    assert plans[0] == plans[1]


def test_more_effort_is_never_worse():
    agent, instances = agents.load("tcvrp"), Task.of("TCVRP-v0").sample(4)
    greedy, multistart, best = (
        np.array([plan.cost for plan in agent.plans(instances, decoding=decoding)])
        for decoding in ("greedy", "multistart", "best")
    )
    assert (best <= multistart + 1e-9).all() and (multistart <= greedy + 1e-9).all()
    assert best.sum() < multistart.sum() < greedy.sum()


@pytest.mark.parametrize(
    ("env_id", "size"), [("TCVRP-v0", 50), ("TCVRP-v0", 300), ("VRPTW-v0", 20)]
)
def test_predict_plays_the_greedy_plan_from_observations_alone(env_id, size):
    task = Task.of(env_id, num_customers=size)
    agent, instances = agents.load(task.rules.family), task.sample(2)
    stepwise = play_stepwise(agent.predict, instances, task.rules, pairs=False)
    assert stepwise == agent.plans(instances, decoding="greedy")
    vector = gym.make_vec(env_id, 2, num_customers=size)
    obs, _ = vector.reset(options={"instances": instances})
    assert agent.predict(obs).tolist() == [plan.routes[0][0] for plan in stepwise]


@pytest.mark.parametrize("env_id", ["TCVRP-v0", "VRPTW-v0"])
@pytest.mark.parametrize("size", [20, 100])
def test_predict_encodes_each_instance_of_a_batch_once(env_id, size, monkeypatch):
    agent, envs, encoded = agents.load("tcvrp"), gym.make_vec(env_id, 3, num_customers=size), []
    encode = agent.policy.encode
    monkeypatch.setattr(
        agent.policy, "encode", lambda obs: encoded.append(len(obs["demand"])) or encode(obs)
    )
    obs, _ = envs.reset(seed=0)
    for _ in range(4):
        obs = envs.step(agent.predict(obs))[0]
    assert sum(encoded) == 3


def test_the_policy_breaks_no_rule_on_odd_instances():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        assert not agents.solve(random_instance(rng), random_rules(rng), "policy").violations


def test_focus_follows_the_fleet_and_the_deadlines():
    policy, rules = agents.load("tcvrp").policy, Rules.of("tcvrp")
    instance = Task.of("TCVRP-v0", num_customers=400).sample(1)[0]
    near = shown_customers(instance, rules, policy)
    assert len(near) < 100
    assert len(shown_customers(instance.replace(vehicles=80), rules, policy)) == 400
    late = instance.late.copy()
    late[near] = 0
    plan = agents.solve(instance.replace(late=late), rules, "policy", decoding="greedy")
    assert len(plan.routes) == 5 and plan.fill > 0.9


def test_the_hybrid_repeats_and_workers_only_help():
    instances = Task.of("VRPTW-v0", num_customers=25).sample(2)
    alone = agents.solve_many(instances, method="hybrid", iterations=30_000)
    assert alone == agents.solve_many(instances, method="hybrid", iterations=30_000, workers=2)
    assert alone[0].cost <= agents.solve(instances[0], method="policy", decoding="greedy").cost
    costs = [agents.solve(instances[0], iterations=5, seed=seed).cost for seed in range(3)]
    assert agents.solve(instances[0], iterations=5, workers=3).cost == min(costs)


@pytest.mark.parametrize("method", ["search", "hybrid"])
def test_ctrl_c_gives_every_instance_its_best_plan_so_far(method):
    instances = Task.of("VRPTW-v0").sample(3)
    agents.solve(instances[0], method=method, iterations=1)
    main = threading.main_thread().ident
    threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
    assert all(plan.feasible for plan in agents.solve_many(instances, method=method, seconds=3600))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "polcy"}, "polcy"),
        ({"rules": "hard"}, "hard"),
        ({"decoding": "beam"}, "beam"),
        ({"seconds": -1}, "-1"),
        ({"agent": "runs/absent"}, "runs/absent"),
        ({"method": "search", "agent": "vrptw"}, "no agent"),
        ({"method": "pyvrp", "decoding": "greedy"}, "no decoding"),
        ({"metaheuristic": "tabu_search"}, "no metaheuristic"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(InputError, match=named):
        agents.solve(Instance([[0, 0], [1, 1]], capacity=1), **options)


def test_a_paired_interval_by_hand():
    gap, margin = paired_gap(np.array([11.0, 23]), np.array([10.0, 20]))
    assert gap == pytest.approx(2 / 15) and margin == pytest.approx(12.706 / 15, rel=1e-4)


def test_serving_fewer_cannot_win_and_failures_are_not_averaged():
    def one_each(obs):
        return int(obs["action_mask"].argmax())

    planners = {"idle": one_each, "nearest": nearest_neighbour}
    comparison = agents.compare(Task.of("TCVRP-v0").sample(4), planners, "tcvrp")
    idle, nearest = comparison.results.values()
    assert idle.mean("distance") < nearest.mean("distance") and comparison.gap("idle")[0] > 1

    instances = Task.of("VRPTW-v0", num_customers=6, num_vehicles=5).sample(2)
    comparison = agents.compare(instances, planners)
    assert np.isnan(comparison.results["idle"].mean("cost")) and "2 of 2 not feasible" in str(
        comparison
    )


def test_a_function_that_ignores_the_mask_is_reported():
    with pytest.raises(InvalidActionError, match="served"):
        agents.compare(Task.of("TCVRP-v0").sample(1), {"stubborn": lambda obs: 3}, "tcvrp")


def change_sign(policy):
    policy.embed_nodes.weight.data *= -1


def step_fused_adam(policy):
    """Every weight goes to its opposite, so no norm changes, and nor does `_version`."""
    weight = policy.embed_nodes.weight
    weight.grad = weight.detach().clone()
    torch.optim.Adam([weight], lr=2e6, eps=1e6, fused=True).step()


@pytest.mark.parametrize("change", [change_sign, step_fused_adam, None])
def test_predict_notices_new_weights(change):
    agent, (obs, _) = agents.load("vrptw"), gym.make_vec("VRPTW-v0", 16).reset(seed=0)
    before = agent.predict(obs)
    if change:
        change(agent.policy)
    else:
        agent.policy = agents.load("soft").policy
    assert agent.predict(obs).tolist() == agents.Agent(agent.policy).predict(obs).tolist()
    assert agent.predict(obs).tolist() != before.tolist()


def test_a_policys_own_error_stays_as_it_is():
    class Failing(torch.nn.Module):
        def forward(self, obs):
            raise RuntimeError("mine")

    agent = agents.Agent(Failing(), policy_name="own.py:Failing")
    with pytest.raises(RuntimeError, match="trained on 50 customers") as raised:
        agent.plans(Task.of("VRPTW-v0", num_customers=5).sample(1))
    assert type(raised.value) is RuntimeError and raised.value.args == ("mine",)


def test_predict_takes_an_observation_that_went_through_json():
    agent, (obs, _) = agents.load("vrptw"), gym.make("VRPTW-v0").reset(seed=0)
    assert agent.predict({key: each.tolist() for key, each in obs.items()}) == agent.predict(obs)


@pytest.mark.parametrize("key", ["action_mask", "distance", "vehicle"])
def test_predict_names_an_entry_of_the_wrong_shape(key):
    obs, _ = gym.make("VRPTW-v0").reset(seed=0)
    with pytest.raises(InputError, match=key):
        agents.load("vrptw").predict(obs | {key: obs[key][:5]})


def test_threads_may_share_an_agent():
    agent, env = agents.load("vrptw"), gym.make("VRPTW-v0")
    seen, actions = [env.reset(seed=0)[0]], []
    for _ in range(30):
        actions.append(agent.predict(seen[-1]))
        seen.append(env.step(actions[-1])[0])
    order = np.random.default_rng(0).integers(30, size=300)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda k: agent.predict(seen[k]), order)) == [
            actions[k] for k in order
        ]
