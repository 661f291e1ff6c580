"""The bridge to Stable-Baselines3."""

import copy
import functools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

import agents
from agents.policy.actor import Actor
from agents.sb3 import MaskableAttentionPolicy, RoutingVecEnv, TrajectoryBuffer, load_model
from agents.stepwise import nearest_neighbour
from tcvrp_env import InputError, InvalidActionWarning, Task
from tcvrp_env.step.observation import FIXED_KEYS
from tcvrp_env.tasks import ENVIRONMENTS

TINY = {"width": 16, "layers": 1}
TINY_RUN = {
    "algo": "maskable-ppo",
    "env_options": {"num_customers": 6},
    "architecture": TINY,
    "batch_size": 4,
    "minibatches": 2,
    "validation_instances": 2,
}


def legal_actions(masks, rng):
    return (rng.uniform(0.1, 1, masks.shape) * masks).argmax(-1)


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in ours:
        np.testing.assert_array_equal(ours[key], theirs[key], err_msg=key)


def tensors(obs):
    return {key: torch.tensor(values) for key, values in obs.items()}


def attention_model(**options):
    env = RoutingVecEnv("TCVRP-v0", 4, num_customers=20, on_invalid="raise")
    options = {"n_steps": 48, "batch_size": 96, "n_epochs": 1, "seed": 0} | options
    return MaskablePPO(
        MaskableAttentionPolicy, env, policy_kwargs={"architecture": TINY}, **options
    )


@pytest.fixture(scope="module")
def attention():
    return attention_model().learn(1)


@pytest.fixture(scope="module")
def mlp():
    env = gym.make("TCVRP-v0")
    return MaskablePPO("MultiInputPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(1)


@pytest.mark.filterwarnings("ignore:Your observation coords has an unconventional shape")
@pytest.mark.filterwarnings("ignore", category=InvalidActionWarning)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_sb3s_checker_passes(env_id):
    check_env(gym.make(env_id))


def test_masks_reach_through_monitor_and_a_spawned_worker():
    """The two forms of the mask agree on every step, the first after an autoreset too."""
    make = functools.partial(gym.make, "tcvrp_env:TCVRP-v0", num_customers=6, on_invalid="raise")
    envs = SubprocVecEnv([lambda: Monitor(make())], start_method="spawn")
    try:
        obs, rng, episodes = envs.reset(), np.random.default_rng(0), 0
        for _ in range(40):
            masks = get_action_masks(envs)
            np.testing.assert_array_equal(masks, obs["action_mask"])
            obs, _, dones, infos = envs.step(legal_actions(masks, rng))
            for info in np.array(infos)[dones]:
                assert info["episode"]["r"] == pytest.approx(-info["cost"], abs=1e-5)
                episodes += 1
    finally:
        envs.close()
    assert episodes >= 3


def test_maskable_ppo_takes_the_environment_as_it_stands(mlp):
    """Every action of its rollout was legal in the observation that it is stored with."""
    buffer = mlp.rollout_buffer
    chosen = np.take_along_axis(buffer.observations["action_mask"], buffer.actions.astype(int), 1)
    assert chosen.all() and len(mlp.ep_info_buffer) >= 1


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_the_native_vec_env_agrees_with_single_envs(env_id):
    """Step for step across autoresets, each single env replaying the instances of its slot."""
    ours = RoutingVecEnv(env_id, 3, num_customers=8)
    ours.seed(0)
    obs = ours.reset()

    class Follower(gym.Wrapper):
        def reset(self, **_):
            return self.env.reset(options={"instance": ours.get_attr("instance", self.slot)[0]})

    theirs = DummyVecEnv([lambda: Follower(gym.make(env_id, num_customers=8))] * 3)
    for slot, follower in enumerate(theirs.envs):
        follower.slot = slot
    assert_same(obs, theirs.reset())

    rng, episodes = np.random.default_rng(0), 0
    for _ in range(45):
        np.testing.assert_array_equal(masks := get_action_masks(ours), get_action_masks(theirs))
        actions, before, kept = legal_actions(masks, rng), obs, copy.deepcopy(obs)
        obs, rewards, dones, infos = ours.step(actions)
        their_obs, their_rewards, their_dones, their_infos = theirs.step(actions)
        assert_same(before, kept)  # SB3 stores an observation only after the next step
        assert_same(obs, their_obs)
        np.testing.assert_array_equal(rewards, their_rewards)
        np.testing.assert_array_equal(dones, their_dones)
        for slot in dones.nonzero()[0]:
            info, their_info = infos[slot], their_infos[slot]
            assert_same(info.pop("terminal_observation"), their_info.pop("terminal_observation"))
            assert info == their_info
            episodes += 1
    assert episodes >= 9


def test_the_native_vec_env_takes_seeds_and_options_at_the_next_reset():
    envs = RoutingVecEnv("VRPTW-v0", 2, num_customers=5)
    envs.seed(3)
    first = envs.reset()
    assert not np.array_equal(envs.reset()["coords"], first["coords"])
    envs.seed(3)
    assert_same(envs.reset(), first)

    instances = Task.of("VRPTW-v0", num_customers=5).sample(2)
    envs.set_options([{"instance": instance} for instance in instances])
    envs.reset()
    for running, given in zip(envs.get_attr("instance"), instances, strict=True):
        np.testing.assert_array_equal(running.coords, given.coords)
    envs.set_options({"instanse": instances[0]})
    with pytest.raises(InputError, match="instanse"):
        envs.reset()


def test_vec_monitor_reports_minus_the_cost():
    envs = VecMonitor(RoutingVecEnv("TCVRP-v0", 1, num_customers=5))
    envs.reset()
    done, rng = False, np.random.default_rng(0)
    while not done:
        _, _, (done,), (info,) = envs.step(legal_actions(get_action_masks(envs), rng))
    assert info["episode"]["r"] == pytest.approx(-info["cost"], rel=1e-5)


@pytest.mark.parametrize("buffer", [None, TrajectoryBuffer])
def test_shared_encodings_change_no_probability(buffer):
    """Rollout and update both give what the network gives each state alone, so the ratio is 1."""
    model = attention_model(rollout_buffer_class=buffer, learning_rate=0.0).learn(1)
    assert model.rollout_buffer.episode_starts[1:].any()
    rows = 0
    for batch in model.rollout_buffer.get(80):
        obs, actions = batch.observations, batch.actions.long().flatten()
        values, log_probs, _ = model.policy.evaluate_actions(obs, actions, batch.action_masks)
        fixed = {key: each for key, each in obs.items() if key in FIXED_KEYS}
        changing = {key: each[:, None] for key, each in obs.items() if key not in FIXED_KEYS}
        alone = Actor(model.policy.network)(fixed, changing)[0][range(len(actions)), 0, actions]
        torch.testing.assert_close(log_probs, alone)
        torch.testing.assert_close(batch.old_log_prob, alone)
        torch.testing.assert_close(batch.old_values, values[:, 0])
        rows += len(actions)
    assert rows == 4 * 48


@torch.no_grad()
def test_an_encoding_does_not_outlive_its_weights(attention):
    other, obs = attention_model(seed=1), tensors(attention.env.reset())
    other.policy.predict_values(obs)
    other.set_parameters(attention.get_parameters())
    assert torch.equal(other.policy.predict_values(obs), attention.policy.predict_values(obs))


@torch.no_grad()
def test_an_encoding_does_not_outlive_a_change_of_sign():
    used, fresh = attention_model(), attention_model()
    obs = tensors(used.env.reset())
    before = used.policy.predict_values(obs)
    for model in (used, fresh):
        model.policy.network.embed_nodes.weight.data *= -1
    assert torch.equal(used.policy.predict_values(obs), fresh.policy.predict_values(obs))
    assert not torch.equal(used.policy.predict_values(obs), before)


def test_vec_normalize_may_not_rescale_the_mask():
    def learn(**options):
        env = RoutingVecEnv("TCVRP-v0", 4, num_customers=6, on_invalid="raise")
        model = MaskablePPO(MaskableAttentionPolicy, VecNormalize(env, **options), n_steps=16)
        return model.learn(1)

    with pytest.raises(InputError, match="VecNormalize"):
        learn()
    assert learn(norm_obs=False).num_timesteps == 64


@torch.no_grad()
def test_model_and_policy_files_keep_architecture_and_weights(attention, tmp_path):
    attention.save(tmp_path / "model.zip")
    attention.policy.save(tmp_path / "policy.pt")
    obs = tensors(attention.env.reset())
    expected = attention.policy.get_distribution(obs).distribution.probs
    for policy in (
        load_model(tmp_path / "model.zip").policy,
        MaskableAttentionPolicy.load(tmp_path / "policy.pt"),
    ):
        assert policy.network.architecture.width == TINY["width"]
        torch.testing.assert_close(policy.get_distribution(obs).distribution.probs, expected)


def test_a_saved_model_trains_on_at_another_size(attention, tmp_path):
    attention.save(tmp_path / "model.zip")
    envs = RoutingVecEnv("TCVRP-v0", 2, num_customers=9, on_invalid="raise")
    model = load_model(tmp_path / "model.zip", envs).learn(1)
    before, after = (each.policy.network.embed_nodes.weight for each in (attention, model))
    assert not torch.equal(before, after) and after.isfinite().all()
    # The original's distribution has the observation's width too, not its own space's.
    probs = attention.policy.get_distribution(tensors(envs.reset())).distribution.probs
    assert probs.shape == (2, 10)


PLAY_SAVED_MODEL = """
import sys
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from agents.sb3 import RoutingVecEnv, load_model

for customers in (20, 50):
    envs = RoutingVecEnv("TCVRP-v0", 16, num_customers=customers, on_invalid="raise")
    model = load_model(sys.argv[1], envs)
    returns, _ = evaluate_policy(model, envs, 16, deterministic=False, return_episode_rewards=True)
    print(len(returns))
"""


def test_a_saved_model_plays_legally_in_a_new_process(attention, tmp_path):
    attention.save(tmp_path / "model.zip")
    command = [sys.executable, "-c", PLAY_SAVED_MODEL, tmp_path / "model.zip"]
    played = subprocess.run(command, capture_output=True, text=True)
    assert played.stdout.split() == ["16", "16"], played.stderr


def test_compare_takes_models_and_plain_functions(attention, mlp):
    """The attention model was trained at 20 customers; these instances have 50."""
    instances = Task.of("TCVRP-v0").sample(2)
    planners = {"mlp": mlp, "attention": attention, "nearest": nearest_neighbour}
    results = agents.compare(instances, planners, "tcvrp").results
    assert [result.failures for result in results.values()] == [0, 0, 0]
    greedy = agents.Agent(attention.policy.network).plans(instances, "tcvrp", "greedy")
    assert [plan.routes for plan in results["attention"].plans] == [plan.routes for plan in greedy]


def test_an_mlp_at_another_size_is_refused_in_words(mlp):
    instances = Task.of("TCVRP-v0", num_customers=8).sample(1)
    with pytest.raises(InputError, match="takes 50 customers, not 8"):
        agents.compare(instances, {"mlp": mlp}, "tcvrp")


def test_a_maskable_ppo_run_trains_loads_and_resumes_exactly(tmp_path):
    whole = agents.train(tmp_path / "whole", updates=4, **TINY_RUN)
    half = agents.train(
        tmp_path / "halves", updates=4, on_update=lambda _, row: row["update"] == 2, **TINY_RUN
    )
    agents.train(tmp_path / "halves", resume=True)
    assert not torch.equal(half.policy.embed_nodes.weight, whole.policy.embed_nodes.weight)
    assert_same(agents.load(tmp_path / "halves").policy.state_dict(), whole.policy.state_dict())


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"optimizer": "muon"}, "adam"), ({"sizes": [5, 6], "env_options": {}}, "one size")],
)
def test_maskable_ppo_refuses_settings_it_cannot_honour(setting, message, tmp_path):
    with pytest.raises(InputError, match=message):
        agents.train(tmp_path, updates=1, **(TINY_RUN | setting))
