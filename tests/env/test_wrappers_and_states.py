"""Gymnasium's wrappers, specs and seeds, and what tree search and recorders need."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers.vector import DictInfoToList, NumpyToTorch
from random_cases import legal_actions

from tcvrp_env import InputError, Instance, Rules, Task

PAIR = Instance([[0, 0], [1, 0], [0, 1]], capacity=5)


def assert_same(first, second):
    assert first.keys() == second.keys()
    assert all(np.array_equal(first[key], second[key]) for key in first)


def last_info(env):
    """Of two environments on PAIR, of which the first ends and the second does not."""
    env.reset(seed=0)
    return [env.step(np.array(actions)) for actions in ([1, 1], [2, 0], [0, 2])][-1][4]


def test_info_is_what_sync_vector_env_gives():
    ours, theirs = (
        last_info(gym.make_vec("VRPTW-v0", 2, mode, instance=PAIR)) for mode in (None, "sync")
    )
    for info in (ours, dict(ours), {**ours}, ours.copy(), pickle.loads(pickle.dumps(ours))):
        assert_same(info, theirs)
        assert {key: each.dtype for key, each in info.items()} == {
            key: each.dtype for key, each in theirs.items()
        }


def test_info_read_later_is_that_of_its_own_step():
    env = gym.make_vec("VRPTW-v0", 2, instance=PAIR)
    info = last_info(env)
    env.step([1, 0]), env.step([2, 1])
    assert info.get("routes").tolist() == [[[1, 2]], None] and info["served"].tolist() == [2, 0]


def test_wrappers_convert_the_last_info():
    assert last_info(DictInfoToList(gym.make_vec("VRPTW-v0", 2, instance=PAIR)))[0]["routes"] == [
        [1, 2]
    ]
    info = last_info(NumpyToTorch(gym.make_vec("VRPTW-v0", 2, instance=PAIR)))
    assert info["routes"].tolist() == [[[1, 2]], [[-1, -1]]]
    assert info["cost"].tolist() == pytest.approx([2 + 2**0.5, 0])


def test_a_spec_survives_json():
    env = gym.make("TCVRP-v0", rules=Rules.of("soft", late_penalty=3), deadline_range=(5, 9))
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert again.rules == env.rules
    assert_same(again.reset(seed=1)[0], env.reset(seed=1)[0])


def test_a_list_of_seeds_begins_each_environment_like_a_single_one():
    vector = gym.make_vec("MTVRP-v0", 3, num_customers=6)
    obs = vector.reset(seed=[5, 2, 5])[0]
    for row, seed in enumerate([5, 2, 5]):
        single = gym.make("MTVRP-v0", num_customers=6).reset(seed=seed)[0]
        assert_same(single, {key: values[row] for key, values in obs.items()})
    with pytest.raises(InputError, match="2 seeds were given for 3"):
        vector.reset(seed=[1, 2])


@pytest.mark.parametrize("copies", [True, False])
def test_an_edit_of_the_changing_entries_does_not_come_back(copies):
    env = gym.make_vec("TCVRP-v0", 2, copy=copies)
    obs = env.reset(seed=0)[0]
    kept = obs["distance"].copy()
    obs["distance"][:], obs["action_mask"][:] = 7, 0
    assert env.action_masks().any(1).all()
    again = env.reset(options={"reset_mask": np.array([True, False])})[0]
    assert np.array_equal(again["distance"][1], kept[1]) and again["action_mask"].any(1).all()


def test_without_copies_the_fixed_entries_cannot_be_edited():
    with pytest.raises(ValueError, match="read-only"):
        gym.make_vec("TCVRP-v0", 2, copy=False).reset(seed=0)[0]["demand"][:] = 0


def test_call_answers_for_each_environment():
    env = gym.make_vec("TCVRP-v0", 2)
    obs = env.reset(seed=0)[0]
    assert np.array_equal(env.call("action_masks"), obs["action_mask"])
    assert env.get_attr("rules") == (env.rules,) * 2
    assert np.array_equal(env.call("instance")[1].coords, env.instances[1].coords)
    with pytest.raises(AttributeError, match="colour"):
        env.call("colour")


@pytest.mark.parametrize("env_id", ["TCVRP-v0", "PDPTW-v0"])
def test_a_state_is_played_again_from_anywhere(env_id):
    env, rng = gym.make(env_id, num_customers=12), np.random.default_rng(0)
    obs = env.reset(seed=0)[0]
    for _ in range(4):
        obs = env.step(legal_actions(rng, obs["action_mask"]))[0]
    state, seen, steps = env.get_state(), obs, []
    while not steps or not steps[-1][1][2]:
        action = legal_actions(rng, obs["action_mask"])
        steps.append((action, env.step(action)))
        obs = steps[-1][1][0]

    moved_on = copy.deepcopy(env)
    moved_on.reset()
    fresh = gym.make(env_id, num_customers=12)
    for other, given in (
        (env, state),
        (moved_on, state),
        (fresh, pickle.loads(pickle.dumps(state))),
    ):
        assert_same(other.set_state(given), seen)
        for action, (obs, *rest) in steps:
            again, *again_rest = other.step(action)
            assert_same(again, obs)
            assert again_rest == rest
    with pytest.raises(InputError, match="other rules"):
        gym.make(env_id, num_customers=12, rules="soft").set_state(state)
    with pytest.raises(InputError, match="12 customers"):
        gym.make(env_id, num_customers=14).set_state(state)


def test_totals_are_in_every_info():
    env = gym.make("VRPTW-v0", instance=PAIR, info="totals")
    infos = [env.reset()[1], *(env.step(action)[4] for action in (1, 0, 2, 0))]
    assert all(info.keys() == infos[0].keys() for info in infos)
    assert [info["cost"] for info in infos] == [0, 1, 2, 3, 4]
    assert last_info(gym.make_vec("VRPTW-v0", 2, instance=PAIR, info="totals"))["cost"][1] == 3


def test_a_matrix_is_held_once_for_all_who_play_it():
    rng = np.random.default_rng(0)
    instances = [Instance(durations=rng.random((4, 4)), capacity=1) for _ in range(3)]
    for given in (instances[:1], instances):
        env = gym.make_vec("VRPTW-v0", 2 if given is instances else 64, instances=given)
        obs = env.reset(seed=0)[0]
        for _ in range(60):
            obs = env.step(legal_actions(rng, obs["action_mask"]))[0]
            for row, instance in enumerate(env.instances[:2]):
                shown = instance.durations[obs["here"][row].argmax()] / instance.scale
                assert obs["distance"][row] == pytest.approx(shown)
        assert len(env._batch.tables.matrices) == min(len(given), 2)


def test_what_would_fill_the_memory_is_refused():
    with pytest.raises(InputError, match=r"pairs=True.*5,000"):
        Task.of("VRPTW-v0", num_customers=20_000, pairs=True)
    with pytest.raises(InputError, match="num_envs is 10,000,000"):
        gym.make_vec("VRPTW-v0", 10**7)
