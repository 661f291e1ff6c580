"""Random legal play on random instances and rules: the step and `evaluate` check each other."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from random_cases import legal_actions, play, random_instance, random_rules

from tcvrp_env import Instance, evaluate
from tcvrp_env.problem.plan import COST_PARTS, split_routes
from tcvrp_env.step.compiled import Episodes
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import TensorEpisodes


def episodes(count):
    """Each episode's environment, actions, observations, rewards and last info."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        env = gym.make("VRPTW-v0", instance=random_instance(rng), rules=random_rules(rng))
        actions, seen, rewards, done = [], [env.reset()[0]], [], False
        while not done:
            actions.append(int(legal_actions(rng, seen[-1]["action_mask"])))
            obs, reward, done, _, info = env.step(actions[-1])
            seen.append(obs)
            rewards.append(reward)
        yield env, actions, seen, rewards, info


def test_rewards_add_up_to_minus_the_cost():
    for env, actions, seen, rewards, info in episodes(300):
        plan = evaluate(env.instance, info["routes"], env.rules)
        assert not plan.violations
        assert -sum(rewards) == pytest.approx(plan.cost) == info["cost"]
        assert {name: info[name] for name in COST_PARTS} == pytest.approx(plan.parts, abs=1e-9)
        assert info["unserved"] == plan.unserved
        assert len(actions) <= 2 * env.instance.num_customers
        assert all(obs in env.observation_space and obs["action_mask"].any() for obs in seen)


def test_a_customer_is_masked_exactly_when_serving_it_and_going_home_breaks_a_rule():
    for env, actions, seen, _, _ in episodes(120):
        for step, obs in enumerate(seen):
            for customer in range(1, env.instance.num_customers + 1):
                plan = evaluate(env.instance, split_routes([*actions[:step], customer]), env.rules)
                assert obs["action_mask"][customer] == (not plan.violations)
            at_depot = step == 0 or actions[step - 1] == 0
            assert obs["action_mask"][0] == (not at_depot or not obs["action_mask"][1:].any())


@pytest.mark.filterwarnings("ignore::tcvrp_env.InvalidActionWarning")
def test_a_masked_action_never_beats_playing_on():
    for env, actions, seen, rewards, _ in episodes(120):
        for step, obs in enumerate(seen[:-1]):
            if not obs["action_mask"].all():
                given_up, _, done, info = play(env, [*actions[:step], obs["action_mask"].argmin()])
                assert done and info["invalid_action"]
                assert sum(given_up) <= sum(rewards) + 1e-9


def test_units_and_the_clocks_origin_change_no_observation():
    for env, actions, seen, _, _ in episodes(80):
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
        )
        other = gym.make("VRPTW-v0", instance=converted, rules=env.rules)
        again = [other.reset()[0], *(other.step(action)[0] for action in actions)]
        for expected, obs in zip(seen, again, strict=True):
            for key in expected:
                np.testing.assert_allclose(
                    obs[key], expected[key], atol=1e-5, rtol=1e-5, err_msg=key
                )


@pytest.mark.parametrize("seed", range(12))
def test_compiled_and_tensor_steps_agree(seed):
    rng = np.random.default_rng(seed)
    tables = Tables.of([random_instance(rng, 7) for _ in range(8)], random_rules(rng))
    compiled, tensors = Episodes(tables, copies=3), TensorEpisodes.of(tables, copies=3)
    view, blocks = compiled.start(), tensors.start()
    for _ in range(15):
        for expected, block in zip(view, blocks, strict=True):
            np.testing.assert_allclose(block, expected, atol=1e-6, rtol=1e-6)
        anything = rng.integers(8, size=24)
        actions = np.where(rng.random(24) < 0.03, anything, legal_actions(rng, view.flags[:, 0]))
        view, rewards, _ = compiled.step(actions)
        blocks, tensor_rewards = tensors.step(torch.from_numpy(actions))
        np.testing.assert_allclose(tensor_rewards, rewards, atol=1e-9)
        assert tensors.done.tolist() == compiled.states["done"].tolist()
    assert tensors.done.all()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("seed", range(4))
def test_a_vector_envs_episodes_match_single_envs(mode, seed):
    rng = np.random.default_rng(seed)
    options = {"generator": lambda rng: random_instance(rng, 4), "rules": random_rules(rng)}
    vector = gym.make_vec("TCVRP-v0", 3, autoreset_mode=mode, pairs=True, **options)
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
