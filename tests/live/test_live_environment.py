"""`LiveVRPTW-v0`'s rules, held against a plain walk of the driven routes."""

import math
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from pettingzoo.test import api_test, seed_test
from random_cases import legal_actions

import agents
from agents.live.stepping import nearest_neighbour
from tcvrp_env import InputError, Instance, InvalidActionError
from tcvrp_env.live import pettingzoo
from tcvrp_env.live.observation import FLEET_AT, OWN_AT
from tcvrp_env.live.rules import travel_factor
from tcvrp_env.live.task import LiveTask
from tcvrp_env.problem.evaluation import unserved_prices

LIVE = "LiveVRPTW-v0"
MIXED = {"num_customers": 12, "dynamism": (0, 1), "shipments": 0.5, "capacity": 70}
LINE = Instance(
    [(0, 0), (10, 0), (20, 0), (0, 30)],
    pickup=[0, 6, 6, 1],
    early=[0, 15, 0, 0],
    late=[100, 20, 30, math.inf],
    service=[0, 5, 5, 5],
    release=[0, 0, 0, 12],
    capacity=10,
    vehicles=2,
)


def random_day(env, seed, waits=0.5, **options):
    """Every step's observation, action and reward, and the last `info`."""
    rng, (obs, _), steps, over = (
        np.random.default_rng(seed),
        env.reset(seed=seed, **options),
        [],
        False,
    )
    while not over:
        mask = obs["action_mask"]
        action = len(mask) - 1 if rng.random() < waits else int(legal_actions(rng, mask))
        after, reward, over, truncated, info = env.step(action)
        assert not truncated and after in env.observation_space and (over or not info)
        steps.append((obs, action, reward))
        obs = after
    return steps, info


def walked_cost(instance, info, luck):
    cost, back = 0.0, {}
    for vehicle, route, departures in zip(
        info["vehicles"], info["routes"], info["departures"], strict=True
    ):
        free, here, load = back.get(vehicle, 0.0), 0, 0.0
        for stop, leaves in zip([*route, 0], departures, strict=True):
            assert leaves >= free - 1e-9 and leaves >= instance.release[stop]
            assert stop == 0 or leaves < instance.late[0]
            way = math.dist(instance.coords[here], instance.coords[stop])
            with np.errstate(over="ignore"):
                arrival = leaves + way * travel_factor(luck, here, stop)
            cost += way + 2 * max(arrival - instance.late[stop], 0)
            free, here = max(arrival, instance.early[stop]) + instance.service[stop], stop
            load += instance.pickup[stop]
            for origin, target, amount in instance.shipments:
                load += amount * ((stop == origin) - (stop == target))
                assert stop != target or origin in route[: route.index(stop)]
            assert load <= instance.capacity
        back[vehicle] = free
    return cost + unserved_prices(instance, LiveTask.of().rules, info["unserved"]).sum()


@pytest.mark.parametrize("noise", [0, 0.4])
def test_rewards_add_up_to_the_cost_of_the_driven_routes(noise):
    env, unserved, second_trips = gym.make(LIVE, **MIXED, travel_noise=noise), 0, 0
    for seed in range(60):
        steps, info = random_day(env, seed, waits=seed / 65)
        luck = SimpleNamespace(seed=env.day.luck["seed"], noise=noise)
        assert -sum(step[2] for step in steps) == pytest.approx(info["cost"])
        assert info["cost"] == pytest.approx(walked_cost(env.instance, info, luck))
        served = sorted(stop for route in info["routes"] for stop in route)
        assert sorted(served + info["unserved"]) == list(range(1, 13))
        clocks = [obs["vehicle"][OWN_AT.clock] for obs, *_ in steps]
        assert clocks == sorted(clocks) and clocks[-1] < 1
        unserved += bool(info["unserved"])
        second_trips += len(set(info["vehicles"])) < len(info["vehicles"])
    assert unserved > 5 and second_trips > 5


def test_a_worked_day():
    env = gym.make(LIVE, instance=LINE, wait_time=25, on_invalid="raise")
    obs, _ = env.reset(seed=0)
    assert obs["action_mask"].tolist() == [0, 1, 1, 0, 1]
    turns = []
    # 0 serves customer 1 from 15 to 20. 1 waits, and is woken at 12 by customer 3's order.
    for action in (1, 4, 2, 0, 3):
        turns.append((env.acting_vehicle, round(100 * float(obs["vehicle"][OWN_AT.clock]))))
        if action == 0:  # with 6 on board, it had no room for customer 2 anyway
            assert obs["action_mask"].tolist() == [1, 0, 0, 1, 1]
        obs, _, over, _, info = env.step(action)
    assert turns == [(0, 0), (1, 0), (1, 12), (0, 20), (0, 30)] and over
    assert (info["routes"], info["vehicles"]) == ([[1], [2], [3]], [0, 1, 0])
    assert (info["distance"], info["lateness"]) == (120, 2 * (32 - 30))


def test_nothing_tells_of_an_order_before_it_appears():
    env, compared = gym.make(LIVE, **MIXED | {"dynamism": 0.7}, travel_noise=0.3), 0
    for seed in range(30):
        env.reset(seed=seed)
        day, rng = env.instance, np.random.default_rng(seed)
        moment = rng.uniform(30, 250)
        hidden = day.release > moment
        other = day.replace(
            coords=np.where(hidden[:, None], rng.uniform(-50, 200, day.coords.shape), day.coords),
            release=np.where(hidden, (moment + day.release) / 2, day.release),
            late=np.where(hidden, day.late + 40, day.late),
            service=day.service + 7 * hidden,
            pickup=day.pickup * (1 - hidden / 2),
            scale=None,
        )
        plays = [random_day(env, seed, options={"instance": each})[0] for each in (day, other)]
        for (one, *did), (two, *did_too) in zip(*plays, strict=False):
            if 480 * one["vehicle"][OWN_AT.clock] > moment - 0.01:
                break
            np.testing.assert_equal(one, two)
            assert did[0] == did_too[0]
            compared += 1
    assert compared > 400


def test_the_luck_of_a_leg_is_known_only_on_arrival():
    tight = LINE.replace(late=[100, 15, 30, math.inf], release=0)
    env, seen, rewards = gym.make(LIVE, instance=tight, travel_noise=1.0, wait_time=0.5), [], []
    for seed in range(20):
        env.reset(seed=seed)
        obs, reward, *_ = env.step(1)
        seen.append(obs["fleet"][0, FLEET_AT.free_in])
        rewards.append(reward)
    assert seen == pytest.approx([0.2] * 20) and rewards == [-10] * 20


def test_the_noise_has_mean_1_and_follows_from_the_seed_and_the_leg():
    luck = SimpleNamespace(seed=np.uint64(7), noise=0.3)
    with np.errstate(over="ignore"):
        factors = np.array([travel_factor(luck, a, b) for a in range(80) for b in range(80)])
    assert factors.mean() == pytest.approx(1, abs=0.015)
    assert np.log(factors).std() == pytest.approx(0.3, abs=0.015)
    assert abs(np.corrcoef(factors[1:], factors[:-1])[0, 1]) < 0.04


@pytest.mark.parametrize("shipments", [False, True])
def test_without_dynamism_and_noise_a_static_plan_replays_at_its_cost(shipments):
    env = gym.make(LIVE, num_customers=24, dynamism=0, shipments=shipments, on_invalid="raise")
    for seed in range(5):
        obs, over = env.reset(seed=seed)[0], False
        plan = agents.solve(env.instance, env.rules, "search", iterations=2000)
        routes = {v: [*route, 0] for v, route in zip(plan.vehicles, plan.routes, strict=True)}
        while not over:
            route = routes.get(env.acting_vehicle)
            obs, _, over, _, info = env.step(route.pop(0) if route else len(obs["open"]) - 1)
        assert info["cost"] == pytest.approx(plan.cost)


@pytest.mark.parametrize("shipments", [False, True])
def test_the_generated_days_are_as_specified(shipments):
    for day in LiveTask.of(shipments=shipments, dynamism=0.4).sample(20):
        firsts = slice(1, None, 1 + shipments)
        release, has_window = day.release[firsts], np.isfinite(day.late[1:])
        assert (release > 0).sum() == 0.4 * len(release) and release.max() <= 320
        assert (day.vehicles, day.capacity, day.late[0]) == (13, 200, 480)
        assert has_window.sum() in (24, 25) and (day.early >= day.release)[1:][has_window].all()
        width, home = (day.late - day.early)[1:][has_window], day.legs(day.customers, 0)[1]
        assert width.min() >= 30 and width.max() <= 90
        assert (day.early[1:] + day.service[1:] + home <= 480 + 1e-9).all()


@pytest.mark.filterwarnings("ignore::tcvrp_env.InvalidActionWarning")
def test_gymnasiums_checker_and_rendering():
    env = gym.make(LIVE, **MIXED, travel_noise=0.2, render_mode="rgb_array")
    check_env(env)
    obs, _ = env.reset(seed=1)
    first = env.render()
    env.step(int(obs["action_mask"].argmax()))
    assert first.shape == (544, 512, 3) and (env.render() != first).any()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_environment_steps_as_single_ones(mode):
    options, rng = MIXED | {"travel_noise": 0.3}, np.random.default_rng(0)
    vector = gym.make_vec(LIVE, 3, autoreset_mode=mode, **options)
    singles = dict(enumerate(gym.make(LIVE, **options) for _ in range(3)))
    obs, _ = vector.reset(seed=[4, 5, 6])
    for slot, env in singles.items():
        np.testing.assert_equal(env.reset(seed=4 + slot)[0], {k: v[slot] for k, v in obs.items()})
    while singles:
        actions = legal_actions(rng, obs["action_mask"])
        obs, rewards, over, _, infos = vector.step(actions)
        assert obs in vector.observation_space
        for slot, env in [*singles.items()]:
            one, reward, is_over, _, info = env.step(actions[slot])
            assert (reward, is_over) == (rewards[slot], over[slot])
            if is_over:
                final = infos.get("final_info", infos)
                assert {key: final[key][slot] for key in info} == info
                del singles[slot]
            else:
                np.testing.assert_equal(one, {key: values[slot] for key, values in obs.items()})


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
def test_pettingzoos_own_tests():
    api_test(pettingzoo.env(**MIXED, travel_noise=0.2), num_cycles=200)
    seed_test(lambda: pettingzoo.env(**MIXED), num_cycles=20)


def test_each_pettingzoo_agent_gets_the_days_whole_return():
    steps, info = random_day(gym.make(LIVE, **MIXED), 3)
    env, actions = pettingzoo.env(**MIXED), iter(step[1] for step in steps)
    env.reset(seed=3)
    returns = dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        _, reward, over, _, _ = env.last()
        returns[agent] += reward
        env.step(None if over else next(actions))
    assert [*returns.values()] == pytest.approx([-info["cost"]] * 3)


def test_a_masked_action_ends_the_day_or_raises():
    env = gym.make(LIVE, instance=LINE)
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="masked"):
        *_, over, _, info = env.step(3)
    assert over and info["invalid_action"] and info["unserved"] == [1, 2, 3]
    env = gym.make(LIVE, instance=LINE, on_invalid="raise")
    env.reset(seed=0)
    with pytest.raises(InvalidActionError, match="has not appeared"):
        env.step(3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"dynamism": 2}, "dynamism must be from 0 to 1"),
        ({"travel_noise": -1}, "travel_noise"),
        ({"dinamism": 0}, "did you mean 'dynamism'"),
        ({"shipments": True, "num_customers": 5}, "two customers"),
        ({"wait_time": 0.001}, "wait_time of at least 0.48"),
        ({"instance": LINE.replace(late=math.inf)}, "a depot that closes"),
        ({"instance": LINE.replace(max_distance=9)}, "has no max_distance"),
        ({"instance": LINE.replace(release=100)}, "before the depot closes"),
    ],
)
def test_what_it_cannot_play(options, expected):
    with pytest.raises(InputError, match=expected):
        gym.make(LIVE, **options)


def test_a_state_brings_back_the_day_with_its_luck():
    env = gym.make(LIVE, **MIXED, travel_noise=0.3).unwrapped
    obs = env.reset(seed=0)[0]
    for _ in range(5):
        obs = env.step(nearest_neighbour(obs))[0]
    state, ends = env.get_state(), []
    for _ in range(2):
        obs, over = env.set_state(state), False
        while not over:
            obs, _, over, _, info = env.step(nearest_neighbour(obs))
        ends.append(info)
        env.reset(seed=1)
    assert ends[0] == ends[1]


def test_each_slots_seed_gives_the_luck_of_a_given_day():
    single, vector = (
        gym.make(LIVE, instance=LINE, travel_noise=0.4),
        gym.make_vec(LIVE, 2, instance=LINE, travel_noise=0.4),
    )
    vector.reset(seed=[3, 4], options={"instance": LINE})
    clocks = [vector.step([stop] * 2) for stop in (1, 2)][-1][0]["vehicle"][:, OWN_AT.clock]
    for seed, clock in zip((3, 4), clocks, strict=True):
        single.reset(seed=seed, options={"instance": LINE})
        assert [single.step(stop) for stop in (1, 2)][-1][0]["vehicle"][OWN_AT.clock] == clock


def test_a_frame_does_not_show_where_hidden_orders_lie():
    frames = []
    for far in (30, 90):
        day = LINE.replace(coords=[(0, 0), (10, 0), (20, 0), (0, far)])
        env = gym.make(LIVE, instance=day, render_mode="rgb_array")
        env.reset(seed=0)
        frames.append(env.render())
    assert np.array_equal(*frames)
