"""Training, decoding and comparing on a user's environment."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import agents
from agents.episodes import FIXED_KEYS
from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.making import make_environment
from agents.plugins import load_object
from agents.stepwise import nearest_neighbour
from agents.training.metrics import read_metrics
from examples.range_limit import make as range_limit
from tcvrp_env import InputError, Task

SMALL = {"batch_size": 8, "episodes": 4, "minibatches": 2, "validation_instances": 8, "updates": 3}


class Pick(gym.Env):
    """Take two of five prizes. `spoil` edits each step's observation and results."""

    action_space = spaces.Discrete(5)
    observation_space = spaces.Dict(
        prize=spaces.Box(0, 1, (5,)), taken=spaces.Discrete(3), action_mask=spaces.MultiBinary(5)
    )

    def __init__(self, spoil=None):
        self.spoil = spoil

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize, self.free = self.np_random.random(5, np.float32), np.ones(5, np.int8)
        return self.observe(), {}

    def step(self, action):
        assert self.free[action]
        self.free[action] = 0
        step = self.observe() | {"reward": self.prize[action], "done": self.free.sum() == 3}
        step |= self.spoil(self) if self.spoil else {}
        return step, step.pop("reward"), step.pop("done"), False, {}

    def observe(self):
        return {"prize": self.prize, "taken": 5 - self.free.sum(), "action_mask": self.free}


class Tolls(gym.Wrapper):
    """Each customer has a toll, which is charged if it is a route's first stop."""

    fixed_keys = (*FIXED_KEYS, "toll")

    def __init__(self):
        super().__init__(gym.make("VRPTW-v0", num_customers=6))
        toll = {"toll": spaces.Box(0, 1, (7,))}
        self.observation_space = spaces.Dict({**self.env.observation_space, **toll})

    def reset(self, **keywords):
        obs, info = self.env.reset(**keywords)
        self.toll, self.here = self.np_random.random(7, np.float32), 0
        return obs | {"toll": self.toll}, info

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        reward, self.here = reward - self.toll[action] * (self.here == 0), action
        return obs | {"toll": self.toll}, reward, *rest


def episode(env, seed, act, **options):
    (obs, _), actions, total, done = env.reset(seed=seed, options=options or None), [], 0, False
    while not done:
        actions.append(act(obs))
        obs, reward, done, _, _ = env.step(actions[-1])
        total += reward
    return actions, total


def pick_vector(num_envs):
    return gym.vector.SyncVectorEnv([Pick] * num_envs)


@pytest.mark.parametrize("changes", [{}, {"algo": "actor-critic"}, {"env": pick_vector}])
def test_an_environment_that_is_not_ours_is_learnt(tmp_path, changes):
    settings = SMALL | {"env": Pick, "batch_size": 32, "updates": 30, "learning_rate": 0.01}
    agents.train(tmp_path, **settings | changes, validations=1, policy_options={"width": 16})
    agent = agents.load(tmp_path)
    returns = [episode(Pick(), seed, agent.predict)[1] for seed in range(100)]
    assert np.mean(returns) > 1.4  # at random 1, and at best 1.5


def test_a_vector_environment_plays_as_its_single_ones(tmp_path):
    for name, env in {"single": Pick, "vector": pick_vector}.items():
        agents.train(tmp_path / name, **SMALL, env=env)
    single, vector = (
        [(row["reward"], row["validation_reward"]) for row in read_metrics(tmp_path / name)]
        for name in ("single", "vector")
    )
    assert single == vector


@pytest.mark.parametrize("algo", ["ppo", "actor-critic", "reinforce"])
def test_a_wrapper_trains_and_resumes_exactly(tmp_path, tiny, algo):
    settings = tiny | {"env": Tolls, "env_options": {}, "algo": algo, "baseline_every": 4}
    whole = agents.train(tmp_path / "whole", **settings)
    agents.train(tmp_path / "cut", **settings, on_update=lambda _, row: row["update"] == 2)
    with pytest.raises(InputError, match="your own env"):
        agents.train(tmp_path / "cut", resume=True)
    resumed = agents.train(tmp_path / "cut", resume=True, env=Tolls)
    torch.testing.assert_close(
        resumed.policy.state_dict(), whole.policy.state_dict(), rtol=0, atol=0
    )
    assert whole.policy.extras.to_nodes["0"].any()
    assert all(row["reward"] < -row["cost"] - 0.1 for row in read_metrics(tmp_path / "whole"))


@pytest.mark.parametrize("make", [Tolls, lambda: range_limit(num_customers=6)])
def test_decoding_reports_the_wrappers_own_return(tmp_path, make):
    agents.train(tmp_path, **SMALL, env=make, init="vrptw")
    agent, instances = agents.load(tmp_path), Task.of("VRPTW-v0", num_customers=6).sample(3)
    greedy, best = (agent.play(make, instances, decoding) for decoding in ("greedy", "best"))
    for seed, instance in enumerate(instances):
        played = episode(make(), seed, agent.predict, instance=instance)
        assert played == (greedy[seed].actions, pytest.approx(greedy[seed].total_reward))
        actions = iter(best[seed].actions)
        _, total = episode(make(), seed, lambda _, rest=actions: next(rest), instance=instance)
        assert total == pytest.approx(best[seed].total_reward) and total >= played[1] - 1e-6
    with pytest.raises(InputError, match="the environment that it was trained on"):
        agent.plans(instances)


def test_compare_reports_the_wrappers_return_for_every_kind_of_planner():
    agent, instances = agents.load("vrptw"), Task.of("VRPTW-v0", num_customers=6).sample(3)
    search = {"method": "search", "iterations": 200}
    planners = {"agent": {"method": "policy", "agent": agent, "decoding": "greedy"}}
    planners |= {"function": nearest_neighbour, "search": search}
    comparison = agents.compare(instances, planners, env=Tolls)
    routes = iter([a for plan in agents.solve_many(instances, **search) for a in plan.actions])
    acts = {"agent": agent.predict, "function": nearest_neighbour, "search": lambda _: next(routes)}
    totals = {
        name: [episode(Tolls(), k, act, instance=each)[1] for k, each in enumerate(instances)]
        for name, act in acts.items()
    }
    for name, result in comparison.results.items():
        assert result.returns == pytest.approx(totals[name])
    expected = np.mean(totals["function"]) - np.mean(totals["search"])
    assert comparison.difference("function")[0] == pytest.approx(expected, abs=1e-5)


def test_a_plan_that_breaks_the_wrappers_rule_gets_no_return():
    planners = {"search": {"method": "search", "iterations": 200}, "nearest": nearest_neighbour}
    comparison = agents.compare(2, planners, env=range_limit)
    assert "2 of 2 not playable" in str(comparison)
    assert np.isnan(comparison.difference("search")[0])


def test_a_wrapper_may_change_an_entry_that_is_usually_fixed(tmp_path, tiny):
    def hide_the_served(obs):
        return obs | {"demand": obs["demand"] * obs["unserved"]}

    def make():
        env = gym.make("VRPTW-v0", num_customers=6)
        return gym.wrappers.TransformObservation(env, hide_the_served, None)

    agent = agents.train(tmp_path, **tiny | {"env": make, "env_options": {}})
    (instance,) = Task.of("VRPTW-v0", num_customers=6).sample(1)
    assert agent.fixed_keys == []
    actions, _ = episode(make(), 0, agent.predict, instance=instance)
    assert agent.play(make, [instance])[0].actions == actions


def test_an_own_policy_is_loaded_with_the_wrappers_space(tmp_path):
    class Flat(torch.nn.Module):
        def __init__(self, observation_space):
            super().__init__()
            self.space, self.layer = observation_space, torch.nn.Linear(5, 5)

        def forward(self, obs):
            return self.layer(obs["prize"])

    agents.train(tmp_path, **SMALL, env=Pick, policy=Flat)
    assert agents.load(tmp_path, Flat).policy.space == Pick.observation_space


def test_registered_ids_train_and_ours_keep_the_fast_path(tmp_path, monkeypatch):
    ours = {"env_id": "VRPTW-v0", "num_customers": 5}
    for name, code, keywords in [("Pick-v0", Pick, {}), ("Mine-v0", None, ours)]:
        code = code or gym.spec("VRPTW-v0").entry_point
        spec = gym.envs.registration.EnvSpec(name, code, kwargs=keywords)
        monkeypatch.setitem(gym.registry, name, spec)
    with pytest.raises(InputError, match=r"with these options.*'colour'"):
        agents.train(tmp_path, **SMALL, env="Pick-v0", env_options={"colour": 1})
    assert agents.train(tmp_path, **SMALL, env="Pick-v0").fixed_keys == []
    for env in ("Mine-v0", "tcvrp_env:TCVRP-v0", lambda: gym.make("SoftVRPTW-v0")):
        assert isinstance(make_environment(env, {}), BuiltinEnvironment)


def test_a_list_of_runs_gets_its_mean_return():
    def best(obs):
        return np.argmax(obs["prize"] * obs["action_mask"])

    def first(obs):
        return np.argmax(obs["action_mask"])

    comparison = agents.compare(4, {"best": best, "both": [best, first]}, env=Pick)
    high, low = (comparison.returns(f"both, run {number}").mean() for number in (1, 2))
    assert high > low and comparison.difference("best")[0] == pytest.approx((high - low) / 2)
    assert comparison.spread("both") == pytest.approx((high - low) / 2**0.5)
    assert "| both, mean of 2 " in str(comparison)


def test_a_policy_that_does_not_fit_the_environment_is_named(tmp_path):
    with pytest.raises(InputError, match="lacks the attention policy's entries"):
        agents.load("vrptw").play(Pick, 1)
    with pytest.raises(InputError, match="for 5 actions, and cannot play 7"):
        agents.train(tmp_path, **SMALL, env=Pick).play(Tolls, 1)


def test_a_users_file_runs_again_only_once_it_is_edited(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def make(): return 1")
    assert load_object(f"{file}:make") is load_object(f"{file}:make")
    file.write_text("def make(): return 22")
    assert load_object(f"{file}:make")() == 22


def endless(env):
    env.free[:] = 1
    return {"done": False}


def shared(env=Pick()):  # noqa: B008
    return env


class Unseeded(Tolls):
    def reset(self, **keywords):
        return super().reset()


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ("CartPole-v1", "must be a Dict with an action_mask"),
        ("Pendulum-v1", "actions must be Discrete"),
        (lambda: gym.wrappers.FilterObservation(Pick(), ["prize"]), "with an action_mask"),
        (lambda: Pick(lambda _: {"action_mask": np.zeros(5)}), "action_mask is empty"),
        (lambda: Pick(lambda env: {"action_mask": env.free / 2}), "other than 0 and 1"),
        (lambda: Pick(endless), "did not end within 200 steps"),
        (lambda: Pick(lambda _: {"reward": np.nan}), "NaN or infinite reward"),
        (lambda: Pick(lambda _: {"prize": np.full(5, np.nan)}), "'prize' has a NaN"),
        (lambda: Pick(lambda _: {"prize": np.ones(4)}), r"'prize' has shape \(4,\)"),
        (Unseeded, "same seed"),
        (shared, "a new environment each time"),
        (lambda: None, "must return an environment"),
        (lambda size: Pick(), "size"),
        (Pick(), "a function that makes"),
    ],
)
def test_a_broken_contract_is_named_in_one_line(tmp_path, monkeypatch, env, named):
    monkeypatch.setattr("agents.episodes.custom._MOST_STEPS", 200)
    with pytest.raises(InputError, match=named) as raised:
        agents.train(tmp_path / "run", **SMALL, env=env)
    assert "\n" not in str(raised.value) and not (tmp_path / "run").exists()


def test_a_fixed_entry_that_changes_only_rarely_is_caught(tmp_path):
    made = []

    class Late(Tolls):
        def step(self, action):
            self.toll = self.toll + (len(made) > 4)  # after the trial episodes
            return super().step(action)

    with pytest.raises(InputError, match="'toll' was taken to be fixed"):
        agents.train(tmp_path, **SMALL, env=lambda: made.append(0) or Late())


@pytest.mark.parametrize("algo", ["imitation", "maskable-ppo"])
def test_an_algorithm_that_would_miss_the_wrapper_refuses(tmp_path, algo):
    with pytest.raises(InputError, match="your environment"):
        agents.train(tmp_path, **SMALL, env=Tolls, algo=algo)
