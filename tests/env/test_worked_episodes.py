"""Small cases whose right answers are worked out here."""

import gymnasium as gym
import numpy as np
import pytest
from random_cases import play

from tcvrp_env import Instance, InvalidActionError, InvalidActionWarning, Rules, evaluate

LINE = [[0, 0], [0.3, 0], [0.5, 0], [0.9, 0]]


def make(instance, rules="vrptw", **options):
    return gym.make("VRPTW-v0", instance=instance, rules=rules, **options)


def mask_after(instance, actions, rules="vrptw", **options):
    return play(make(instance, rules, **options), actions)[1]["action_mask"].tolist()


def test_the_papers_reward_charges_unused_capacity_on_returning():
    instance = Instance(LINE, [0, 6, 7, 9], capacity=10, vehicles=2)
    rewards, _, done, info = play(make(instance, "tcvrp"), [1, 0, 2, 0])
    assert rewards == pytest.approx([-0.3, -0.3 - 4, -0.5, -0.5 - 3])
    assert done and info["routes"] == [[1], [2]] and info["unserved"] == [3]
    assert evaluate(instance, [[1], [2]], "tcvrp").feasible


def test_spare_capacity_is_free_and_a_vehicle_at_home_is_unused():
    instance = Instance(LINE, [0, 6, 7, 2], capacity=10, vehicles=2)  # 5 to spare
    rewards = play(make(instance, "tcvrp"), [1, 0, 2, 0])[0]
    assert rewards == pytest.approx([-0.3, -0.3, -0.5, -0.5 - 2])
    assert evaluate(instance, [[1]], "tcvrp").cost == pytest.approx(0.6 + 9)


@pytest.mark.parametrize(("clock", "legal"), [("fleet", 0), ("vehicle", 1)])
def test_the_fleets_clock_runs_on(clock, legal):
    instance = Instance(LINE, 1, late=[9, 9, 1.0, 9], capacity=9)
    assert mask_after(instance, [1, 0], "tcvrp", clock=clock)[2] == legal  # 0.6 + 0.5 > 1


def test_urgency():
    instance = Instance(LINE, 1, late=[9, 9, 1.1, 0.2], capacity=9)
    assert play(make(instance), [1])[1]["urgency"] == pytest.approx([0, 0, 0.2 / 0.8, 1])
    assert not play(make(instance.replace(late=np.inf)), [1])[1]["urgency"].any()


def test_a_fleet_too_small_names_who_is_left():
    instance = Instance(LINE[:3], 6, capacity=10, vehicles=1)
    _, obs, done, info = play(make(instance), [1, 0])
    assert done and info["unserved"] == [2] and obs["action_mask"].tolist() == [1, 0, 0]
    plan = evaluate(instance, info["routes"])
    assert not plan.feasible and plan.cost == pytest.approx(0.6 + 1.0 + 10)


def test_the_way_home_must_be_open():
    instance = Instance([[0, 0], [10, 0], [-10, 0]], late=[35, np.inf, np.inf], capacity=1)
    assert mask_after(instance, [1]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("changes", "actions", "unserved"),
    [
        ({"late": 0.1}, [0], [1, 2]),
        ({"demand": [0, 11, 1]}, [2, 0], [1]),
        ({"demand": 0}, [1, 2, 0], []),
        ({"coords": [[0, 0], [1, 1], [1, 1]]}, [2, 1, 0], []),
        ({"coords": [[5, 5], [5, 5], [5, 5]], "late": [0, 0, 0]}, [2, 1, 0], []),
    ],
)
def test_odd_instances_end_cleanly(changes, actions, unserved):
    env = make(Instance(LINE[:3], 1, capacity=10).replace(**changes))
    _, obs, done, info = play(env, actions)
    assert done and info["unserved"] == unserved and not info["invalid_action"]
    assert obs in env.observation_space


@pytest.mark.parametrize(("place", "legal"), [(10, True), (10.9, False)])
def test_a_deadline_is_inclusive_and_not_rounded(place, legal):
    instance = Instance([[0, 0], [place, 0]], late=10, capacity=1)
    assert mask_after(instance, [])[1] == legal == evaluate(instance, [[1]]).feasible


def test_tenths_add_up():
    instance = Instance(LINE[:3], [0, 0.1, 0.2], capacity=0.3)
    assert mask_after(instance, [1])[2] and evaluate(instance, [[1, 2]]).feasible


@pytest.mark.parametrize(
    ("place", "rounding", "leg"),
    [
        ((1, 6), "exact", 37**0.5),
        ((1, 6), "dimacs", 6),
        ((2.3, 0), "dimacs", 2.3),
        ((2.5, 0), "nearest", 3),
    ],
)
def test_one_rounding_governs_mask_reward_and_cost(place, rounding, leg):
    instance = Instance([[0, 0], place], late=leg, capacity=1, rounding=rounding)
    assert play(make(instance), [1, 0])[0] == pytest.approx([-leg, -leg])
    assert evaluate(instance, [[1]]).cost == pytest.approx(2 * leg)


def test_lateness_is_priced():
    instance = Instance([[0, 0], [12, 0]], late=10, capacity=1)
    rules = Rules.of("soft", late_penalty=2)
    assert play(make(instance, rules), [1, 0])[3]["cost"] == 24 + 2 * 2
    assert evaluate(instance, [[1]], rules).cost == 28


@pytest.mark.parametrize(
    ("rules", "clock", "early", "lateness"),
    [
        ("soft", "vehicle", 1.7, 0),
        ("soft-wait", "fleet", 1.7, 0.6),
        ("soft-wait", "vehicle", 0, 0.6),
    ],
)
def test_waiting_costs_earliness_and_delays_the_rest(rules, clock, early, lateness):
    """With a clock of its own, a vehicle that would wait leaves later instead."""
    instance = Instance(LINE, 1, early=[0, 2, 0, 0], late=[99, 9, 1, 9], capacity=9)
    info = play(make(instance, rules, clock=clock), [1, 2, 0, 3, 0])[3]
    expected = {"distance": 2.8, "earliness": 0.25 * early, "lateness": lateness, "balance": 0.5}
    assert {name: info[name] for name in expected} == pytest.approx(expected)


def test_a_masked_action_ends_the_episode_and_warns_once():
    env = make(Instance(LINE, 1, capacity=9))
    with pytest.warns(InvalidActionWarning, match="action_mask") as warned:
        play(env, [3, 3])
        rewards, _, done, info = play(env, [3, 3])
    assert len(warned) == 1 and done and info["invalid_action"] and info["routes"] == [[3]]
    assert rewards[1] == pytest.approx(-0.9 - (0.6 + 10) - (1.0 + 10))


@pytest.mark.parametrize(
    ("actions", "named"),
    [
        ([0], "empty trips"),
        ([1, 1], "served"),
        ([1, 2], "capacity"),
        ([3], "window"),
        ([4], "depot"),
    ],
)
def test_raising_names_the_constraint(actions, named):
    instance = Instance([*LINE, [1, 1]], 6, late=[2, 2, 2, 0.5, 2], capacity=10)
    with pytest.raises(InvalidActionError, match=named):
        play(make(instance, on_invalid="raise"), actions)


@pytest.mark.parametrize(
    ("routes", "named"),
    [([[1, 2]], "capacity"), ([[1], [2], [1]], "fleet"), ([[1], [1]], "2 times"), ([[3]], "late")],
)
def test_evaluate_lists_violations(routes, named):
    plan = evaluate(Instance(LINE, 6, late=[9, 9, 9, 0.5], capacity=10, vehicles=2), routes)
    assert plan.cost == np.inf and not plan.feasible and 0 < plan.distance < 9
    assert any(named in violation for violation in plan.violations)


@pytest.mark.filterwarnings("ignore::tcvrp_env.InvalidActionWarning")
def test_giving_up_does_not_dodge_the_balance_term():
    env = make(Instance(np.zeros((32, 2)), 1, capacity=30), "soft")
    legal, masked = (play(env, [*range(1, 31), *end])[3]["cost"] for end in ([0, 31, 0], [31]))
    assert masked >= legal == 14.5  # the spread of routes of 30 and 1


def test_a_vehicle_whose_trip_would_not_pay_may_stay_home():
    instance = Instance([[0, 0], [0.1, 0], [1, 1]], [0, 40, 1], capacity=40, vehicles=2)
    assert mask_after(instance, [], "tcvrp") == [0, 1, 1]
    assert mask_after(instance, [1, 0], "tcvrp") == [1, 0, 1]
    *_, done, info = play(make(instance, "tcvrp"), [1, 0, 0])
    assert done and info["cost"] == pytest.approx(0.45)


def test_replacing_a_matrix_derives_the_speed_afresh():
    legs = 1 - np.eye(3)
    instance = Instance(distances=60 * legs, durations=legs, capacity=1)
    assert (instance.speed, instance.replace(durations=2 * legs).speed) == (60, 30)
    assert instance.replace(speed=7).replace(durations=2 * legs).speed == 7


def test_loads_in_single_precision_fit_and_whole_ones_are_exact():
    shares = Instance(np.zeros((6, 2)), np.float32(8 / 40), capacity=1)
    assert evaluate(shares, [[1, 2, 3, 4, 5]]).feasible
    assert mask_after(shares, [1, 2, 3, 4])[5]
    grams = Instance(np.zeros((3, 2)), [0, 4 * 10**7, 1], capacity=4 * 10**7)
    assert evaluate(grams, [[1, 2]]).violations and not mask_after(grams, [1])[2]


@pytest.mark.parametrize(("way", "is_legal"), [(100, True), (100.01, False), (101.5, False)])
def test_a_far_off_clock_does_not_widen_the_tolerance(way, is_legal):
    now = 1.8e9
    instance = Instance(
        [[0, 0], [0, 0], [way, 0]], early=[0, now, 0], late=[np.inf, now, now + 100], capacity=1
    )
    assert evaluate(instance, [[1, 2]]).feasible == mask_after(instance, [1])[2] == is_legal
