"""Random legal play on random instances and rules: the step and `evaluate` check each other."""

import functools
import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from random_cases import (
    legal_actions,
    play,
    random_features,
    random_instance,
    random_rules,
    random_variant,
)
from search.brute_force import best_plan

from tcvrp_env import Instance, Task, evaluate
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.plan import COST_PARTS, split_actions
from tcvrp_env.step.compiled import Episodes
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import TensorEpisodes


@functools.cache
def episode(seed):
    """Its environment, actions, observations, rewards and last info.

    A third of the instances are plain. The others have further features, alone or mixed.
    """
    rng = np.random.default_rng(seed)
    instance = (random_variant if seed % 3 else random_instance)(rng)
    env = gym.make("VRPTW-v0", instance=instance, rules=random_rules(rng, instance))
    actions, seen, rewards, done = [], [env.reset()[0]], [], False
    while not done:
        mask = seen[-1]["action_mask"].copy()
        mask[0] *= rng.random() < 0.5 or not mask[1:].any()  # for longer routes
        actions.append(int(legal_actions(rng, mask)))
        obs, reward, done, _, info = env.step(actions[-1])
        seen.append(obs)
        rewards.append(reward)
    return env, actions, seen, rewards, info


def episodes(count):
    return map(episode, range(count))


def judged(env, actions):
    routes, vehicles = split_actions(actions, env.instance.counts)
    if max(vehicles, default=0) >= env.instance.vehicles:
        return evaluate(env.instance, [[env.instance.depots]] * 2, env.rules)  # a violation
    return evaluate(env.instance, routes, env.rules, vehicles)


def test_rewards_add_up_to_minus_the_cost():
    for env, actions, seen, rewards, info in episodes(900):
        plan = evaluate(env.instance, info["routes"], env.rules, info["vehicles"])
        assert not plan.violations and not info["dead_end"]
        assert -sum(rewards) == pytest.approx(plan.cost) == info["cost"]
        assert {name: info[name] for name in COST_PARTS} == pytest.approx(plan.parts, abs=1e-9)
        assert info["unserved"] == plan.unserved
        assert len(actions) < 2 * env.instance.num_customers + len(env.instance.fleet)
        assert all(obs in env.observation_space and obs["action_mask"].any() for obs in seen)
        assert plan.actions == actions


def test_a_customer_is_masked_exactly_when_the_route_cannot_be_finished_after_it():
    for env, actions, seen, _, _ in episodes(300):
        instance = env.instance
        for step, obs in enumerate(seen[:-1]):
            assert not obs["action_mask"][1 : instance.depots].any()
            for customer in instance.customers:
                so_far = [*actions[:step], customer]
                due = [to for at, to, _ in instance.shipments if at in so_far and to not in so_far]
                endings = (judged(env, [*so_far, *order]) for order in itertools.permutations(due))
                assert obs["action_mask"][customer] == any(not end.violations for end in endings)


def test_the_last_vehicles_stay_home_only_if_no_trip_pays():
    stays = 0
    for env, actions, seen, _, _ in episodes(450):
        instance = env.instance
        for step, obs in enumerate(seen[:-1]):
            so_far, mask = actions[:step], obs["action_mask"]
            if step and so_far[-1] != 0:
                assert mask[0] == (not obs.get("on_board", np.zeros(1)).any())
                continue
            legal = [
                [c, *filter(None, [instance.partner[c]])] for c in instance.customers if mask[c]
            ]
            vehicle = split_actions([*so_far, 1], instance.counts)[1][-1]
            is_last = instance.kind_of(vehicle) == len(instance.fleet) - 1
            now = judged(env, so_far)
            pays = any(judged(env, [*so_far, *trip]).rank < now.rank for trip in legal)
            assert mask[0] == (not is_last or not pays)
            stays += bool(mask[0] and is_last and legal)
    assert stays > 10


def test_the_best_plan_is_playable():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        instance = (random_variant if seed % 4 else random_instance)(rng, 4, metric=True)
        best = best_plan(instance, random_rules(rng, instance))
        env = gym.make("VRPTW-v0", instance=instance, rules=best.rules, on_invalid="raise")
        rewards, _, done, info = play(env, best.actions)
        assert done and -sum(rewards) == pytest.approx(best.cost)
        assert (info["routes"], info["vehicles"]) == (best.routes, best.vehicles)


@pytest.mark.filterwarnings("ignore::tcvrp_env.InvalidActionWarning")
def test_a_masked_action_never_beats_playing_on():
    for env, actions, seen, rewards, _ in episodes(200):
        for step, obs in enumerate(seen[:-1]):
            if not obs["action_mask"].all():
                given_up, _, done, info = play(env, [*actions[:step], obs["action_mask"].argmin()])
                assert done and info["invalid_action"]
                assert sum(given_up) <= sum(rewards) + 1e-9


def test_units_and_the_clocks_origin_change_no_observation():
    for env, actions, seen, _, _ in episodes(150):
        old = env.instance
        if old.rounding != "exact" or old.geographic:
            continue
        lengths = {name: getattr(old, name) for name in ("coords", "distances", "scale")}
        converted = old.replace(
            **{name: None if value is None else value * 1000 for name, value in lengths.items()},
            durations=None if old.durations is None else old.durations * 60,
            early=old.early * 60 + 1e6,
            late=old.late * 60 + 1e6,
            service=old.service * 60,
            speed=old.speed * 1000 / 60,
            release=old.release * 60 + 1e6,
            prize=old.prize * 1000,
            fleet=[
                replace(
                    kind,
                    early=kind.early * 60 + 1e6,
                    late=kind.late * 60 + 1e6,
                    max_distance=kind.max_distance * 1000,
                    max_duration=kind.max_duration * 60,
                    fixed_cost=kind.fixed_cost * 1000,
                    duration_cost=kind.duration_cost * 1000 / 60,
                )
                for kind in old.fleet
            ],
        )
        other = gym.make("VRPTW-v0", instance=converted, rules=env.rules)
        again = [other.reset()[0], *(other.step(action)[0] for action in actions)]
        for expected, obs in zip(seen, again, strict=True):
            for key in expected:
                np.testing.assert_allclose(
                    obs[key], expected[key], atol=1e-5, rtol=1e-5, err_msg=key
                )


@pytest.mark.parametrize("seed", range(40))
def test_compiled_and_tensor_steps_agree(seed):
    rng = np.random.default_rng(seed)
    features = random_features(rng) if seed % 4 else set()
    instances = [random_variant(rng, 7, features) for _ in range(8)]
    if seed % 20 == 1:  # more on board than the mask tries together
        instances = Task.of("PDPTW-v0", num_customers=24, day="long").sample(8, seed)
    tables = Tables.of(instances, random_rules(rng, Batch.of(instances)))
    compiled, tensors = Episodes(tables, copies=3), TensorEpisodes.of(tables, copies=3)
    view, blocks = compiled.start(), tensors.start()
    for _ in range(tables.most_steps):
        for expected, block in zip(view, blocks, strict=True):
            np.testing.assert_allclose(block, expected, atol=1e-6, rtol=1e-6)
        anything = rng.integers(8, size=24)
        actions = np.where(rng.random(24) < 0.01, anything, legal_actions(rng, view.flags[:, 0]))
        view, rewards, _ = compiled.step(actions)
        blocks, tensor_rewards = tensors.step(torch.from_numpy(actions))
        np.testing.assert_allclose(tensor_rewards, rewards, atol=1e-9)
        assert tensors.done.tolist() == compiled.states["done"].tolist()
    assert tensors.done.all()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("seed", range(4))
def test_a_vector_envs_episodes_match_single_envs(mode, seed):
    rng = np.random.default_rng(seed)
    features = {"prizes", "depots", "mixed_fleet", "shipments"} if seed % 2 else set()
    instances = [random_variant(rng, 4, features) for _ in range(9)]
    options = {"instances": instances, "rules": random_rules(rng, instances[0])}
    vector = gym.make_vec("TCVRP-v0", 3, autoreset_mode=mode, pairs=True, copy=seed < 2, **options)
    singles = [gym.make("TCVRP-v0", pairs=True, **options) for _ in range(3)]
    obs, _ = vector.reset(seed=seed)
    over, finished = np.ones(3, bool), 0

    def assert_same(single, batch, index):
        assert single.keys() == batch.keys()
        assert all(np.array_equal(single[key], batch[key][index]) for key in single)

    def follow_resets():
        for index in np.flatnonzero(over):
            first, _ = singles[index].reset(options={"instance": vector.instances[index]})
            assert_same(first, obs, index)

    follow_resets()
    over[:] = False
    for _ in range(40):
        actions = legal_actions(rng, obs["action_mask"])
        obs, rewards, terminated, truncated, infos = vector.step(actions)
        assert obs in vector.observation_space and not truncated.any()
        assert not rewards[over].any() and not terminated[over].any()  # NEXT_STEP's filler
        follow_resets()
        for index in np.flatnonzero(~over):
            single, reward, done, _, info = singles[index].step(actions[index])
            assert (reward, done) == (rewards[index], terminated[index])
            if done and mode is AutoresetMode.SAME_STEP:
                assert_same(single, infos["final_obs"][index], ...)
            else:
                assert_same(single, obs, index)
            if done:
                final = infos.get("final_info", infos)
                assert (final["cost"][index], final["routes"][index]) == (
                    info["cost"],
                    info["routes"],
                )
                finished += 1
        over = terminated.copy()
        if mode is AutoresetMode.DISABLED:
            obs, _ = vector.reset(options={"reset_mask": over})
        if mode is not AutoresetMode.NEXT_STEP:
            follow_resets()
            over[:] = False
    assert finished > 5


def test_positions_from_a_matrix_keep_its_distances():
    coords = np.random.default_rng(0).random((300, 2))
    distances = Instance(coords, capacity=1).matrices()[0]
    positions = Instance(distances=distances, capacity=1).positions
    np.testing.assert_allclose(Instance(positions, capacity=1).matrices()[0], distances, atol=1e-6)
