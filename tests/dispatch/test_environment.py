"""Dispatch-v0, single and vector."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import agents
from tcvrp_env import InputError, InvalidActionError
from tcvrp_env.dispatch.observation import action_of, prices_of

SMALL = {"orders_per_wave": 12, "max_orders": 64, "iterations": 100}


def play(env, player, seed=0):
    (obs, info), over, rewards = env.reset(seed=seed), False, []
    while not over:
        obs, reward, over, truncated, info = env.step(player(obs))
        assert obs in env.observation_space
        assert not truncated
        rewards.append(reward)
    return rewards, info


def departed(waves):
    return [sorted(number for route in routes for number in route) for routes in waves]


def test_it_keeps_gymnasiums_contract(recwarn):
    check_env(gym.make("Dispatch-v0", render_mode="rgb_array", **SMALL).unwrapped)
    assert not recwarn


@pytest.mark.parametrize("max_orders", [3, 64])
@pytest.mark.parametrize("seed", range(4))
def test_every_order_leaves_once_whatever_the_prices(seed, max_orders):
    """The simulator raises if one is late, or left behind."""
    env, rng = (
        gym.make("Dispatch-v0", **SMALL | {"max_orders": max_orders}),
        np.random.default_rng(seed),
    )
    values = [-np.inf, -7, -1, -0.999999, 0, 0.3, 0.999999, 1, 1e30, np.inf]
    rewards, info = play(env, lambda _: rng.choice(values, max_orders), seed)
    numbers = sorted(number for wave in departed(info["waves"]) for number in wave)
    assert numbers == [*range(1, len(env.day.orders) + 1)]
    assert sum(rewards) == -info["cost"] < 0


@pytest.mark.parametrize(("price", "method"), [(1, "greedy"), (-1, "lazy")])
def test_the_highest_price_sends_and_the_lowest_holds(city, price, method):
    env = gym.make("Dispatch-v0", instance=city.instance, orders_per_wave=15, iterations=100)
    _, info = play(env, lambda _: np.full(400, price), seed=5)
    assert info["waves"] == agents.run_day(city, 5, method=method, iterations=100).waves
    orders = env.day.orders
    moment = orders["release" if price == 1 else "latest"]
    waves = city.departures.searchsorted(moment, side="right") - 1
    expected = [orders["number"][waves == index].tolist() for index in range(len(city.departures))]
    assert departed(info["waves"]) == expected


def test_an_action_is_a_price(city):
    env = gym.make("Dispatch-v0", instance=city.instance, **SMALL)
    env.reset(seed=0)
    action = np.zeros(64)
    action[:4] = -1, 0.5, 1, *action_of(np.log([0.25]))
    prices = prices_of(env.day.wave, action, 64)[:5] / env.day.city.price_unit
    assert prices == pytest.approx([0, 3, np.inf, 0.25, 1])


@pytest.mark.parametrize("action", [np.full(64, np.nan), np.zeros(63), "high", None, 0.5])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = gym.make("Dispatch-v0", **SMALL)
    env.reset(seed=0)
    with pytest.raises(InvalidActionError):
        env.step(action)
    assert env.day.waves == []


def test_a_seed_repeats():
    env = gym.make("Dispatch-v0", **SMALL)
    first, other, again = (play(env, lambda _: np.zeros(64), seed) for seed in (1, 2, 1))
    assert first == again != other


def test_an_observation_shows_those_who_could_wait_first(town):
    env = gym.make("Dispatch-v0", instance=town, max_orders=5, iterations=10)
    obs, _ = env.reset(seed=0)
    while not env.day.wave.must_leave.any():
        obs, *_ = env.step(-np.ones(5))
    assert obs["open"].all()
    assert not obs["must_leave"].any()


def test_waves_without_orders(line):
    env = gym.make("Dispatch-v0", instance=line, orders_per_wave=1, max_orders=4, iterations=10)
    counts = []

    def send_all(obs):
        counts.append(obs["open"].sum())
        return np.ones(4)

    rewards = [reward for seed in range(6) for reward in play(env, send_all, seed)[0]]
    assert 0 in counts
    assert [reward == 0 for reward in rewards] == [count == 0 for count in counts]


def test_no_observation_shows_the_future(town):
    """Two days part after their second wave has arrived."""
    seen = []
    for later_seed in (1, 2):
        env = gym.make("Dispatch-v0", instance=town, **SMALL)
        observations = [env.reset(seed=0)[0], env.step(np.zeros(64))[0]]
        env.day.rng = np.random.default_rng(later_seed)
        obs, reward, *_ = env.step(np.zeros(64))
        seen.append((observations, reward, env.day.waves, obs))
    assert data_equivalence(seen[0][:3], seen[1][:3], exact=True)
    assert not data_equivalence(seen[0][3], seen[1][3])


def test_cities_from_a_folder_a_function_and_a_reset(tmp_path, line, town):
    (tmp_path / "past.csv").write_text(
        "id,x,y,demand,early,late\ndepot,0,0,0,06:00,18:00\na,5,5,1,08:00,12:00\nb,9,1,2,11:00,14:00\n"
    )
    env = gym.make("Dispatch-v0", instances=tmp_path, capacity=5, speed=0.5, **SMALL)
    env.reset(seed=0)
    assert env.day.city.departures.tolist() == [480, 540, 600, 660]
    env.reset(options={"instance": town})
    assert env.day.city.instance is town
    env = gym.make("Dispatch-v0", generator=lambda rng: line, orders_per_wave=(2, 4))
    rates = {env.reset(seed=seed) and env.day.city.orders_per_wave for seed in range(20)}
    assert rates == {2, 3, 4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_customers": 50}, "unknown option 'num_customers'"),
        ({"instances": []}, "no cities"),
        ({"instance": "city.txt"}, "expected an Instance"),
        ({"generator": "broad"}, "must be a function"),
        ({"orders_per_wave": (9, 3)}, "the least and the most"),
        ({"max_orders": 0}, "max_orders"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        gym.make("Dispatch-v0", **options)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_environment_equals_single_ones(mode):
    ours = gym.make_vec("Dispatch-v0", 3, autoreset_mode=mode, workers=2, **SMALL)
    plain = gym.make_vec("Dispatch-v0", 3, "sync", {"autoreset_mode": mode}, **SMALL)
    assert data_equivalence(ours.reset(seed=4), plain.reset(seed=4), exact=True)
    ours.action_space.seed(0)
    ends = 0
    for _ in range(10):
        actions = ours.action_space.sample()
        stepped = ours.step(actions)
        assert data_equivalence(stepped[:4], plain.step(actions)[:4], exact=True)
        ends += stepped[2].sum()
    assert ends >= 3
    with pytest.raises(InvalidActionError, match="3 rows"):
        ours.step(actions[:2])


def test_frames_follow_the_day():
    env = gym.make("Dispatch-v0", render_mode="rgb_array", **SMALL)
    env.reset(seed=0)
    before = env.render()
    env.step(np.ones(64))
    assert before.shape == (544, 512, 3)
    assert (before != env.render()).any()
