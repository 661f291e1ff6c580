"""Fleets, pickups, shipments, prizes and release times, in small cases worked out here."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from random_cases import legal_actions, play

from tcvrp_env import InputError, Instance, Rules, Task, Vehicle, evaluate
from tcvrp_env.generators.variants import VARIANTS
from tcvrp_env.problem.evaluation import plan_of_actions

LINE = [[0, 0], [1, 0], [2, 0], [3, 0]]


def both(instance, routes, rules="vrptw", vehicles=None):
    """The plan, once the environment has confirmed its cost."""
    plan = evaluate(instance, routes, rules, vehicles)
    env = gym.make("VRPTW-v0", instance=instance, rules=rules, on_invalid="raise")
    rewards, _, done, _ = play(env, plan.actions)
    assert done and -sum(rewards) == pytest.approx(plan.cost)
    return plan


def test_a_vehicle_leaves_as_late_as_spares_it_waiting():
    instance = Instance(
        LINE, early=[0, 0, 20, 0], late=[99, 8, 99, 99], capacity=1, duration_cost=2
    )
    plan = both(instance, [[1, 2], [3]])
    # Customer 1 must be reached by 8, so 11 of the 18 of waiting for customer 2 remain.
    assert [stops[0].departure for stops in plan.schedule] == [7, 0]
    assert plan.schedule[0][2].wait == 11
    assert (plan.distance, plan.duration_cost, plan.cost) == (10, 2 * (15 + 6), 52)


def test_goods_are_loaded_once_they_are_released():
    instance = Instance(
        LINE, service=[2, 0, 0, 0], release=[0, 0, 5, 0], late=[99, 9, 99, 4], capacity=1
    )
    assert evaluate(instance, [[1, 2]]).schedule[0][0].departure == 7
    assert "late by 1" in evaluate(instance, [[3]]).violations[0]
    assert "late by 1" in evaluate(instance, [[2, 1]]).violations[0]


def test_an_open_route_has_no_way_home_and_no_closing_time():
    plan = both(Instance(LINE, late=[1, 9, 9, 9], capacity=1, open_routes=True), [[1, 2, 3]])
    assert plan.cost == 3 and [stop.node for stop in plan.schedule[0]] == [0, 1, 2, 3]


@pytest.mark.parametrize("spelling", [{"end": None}, {"open_routes": True}])
def test_open_routes_can_be_closed_again(spelling):
    instance = Instance(LINE, capacity=1, **spelling).replace(open_routes=False)
    assert evaluate(instance, [[1, 2, 3]]).cost == 6


@pytest.mark.parametrize(("limit", "overtime"), [(6, 0), (6 - 1e-12, 0), (6 - 1e-6, 1e-6), (4, 2)])
def test_overtime_is_exactly_what_breaks_the_longest_duration(limit, overtime):
    [trip] = evaluate(Instance(LINE, capacity=1, max_duration=limit), [[1, 2, 3]]).trips
    assert trip.overtime == pytest.approx(overtime, abs=1e-15, rel=1e-6)
    assert bool(trip.violations) == bool(overtime)


def test_the_load_must_fit_on_every_leg():
    instance = Instance(LINE, [0, 6, 0, 3], pickup=[0, 0, 5, 0], capacity=9)
    assert [stop.load for stop in both(instance, [[1, 2, 3]]).schedule[0]] == [9, 3, 8, 5, 5]
    assert "carries 14" in evaluate(instance, [[2, 1, 3]]).violations[0]
    classic = Rules.of("vrptw", pickups_last=True)
    assert "3 after a pickup" in evaluate(instance, [[1, 2, 3]], classic).violations[0]
    assert both(instance, [[1, 3], [2]], classic).feasible


@pytest.mark.parametrize(
    ("routes", "named"),
    [
        ([[3, 1, 2]], "without the shipment"),
        ([[1, 2]], "does not take"),
        ([[1, 2, 3]], "carries 7"),
    ],
)
def test_a_shipment_stays_on_one_vehicle(routes, named):
    instance = Instance(LINE, pickup=[0, 0, 3, 0], shipments=[(1, 3, 4)], capacity=5)
    assert named in evaluate(instance, routes).violations[0]
    assert both(instance, [[1, 3, 2]]).cost == 6


def test_a_prize_makes_a_customer_optional():
    plan = both(Instance(LINE, prize=[0, np.inf, 5, 1.5], capacity=1), [[1, 2]])
    assert plan.feasible and (plan.unserved, plan.missing) == ([3], [])
    assert (plan.lost_prizes, plan.cost, plan.actions) == (1.5, 5.5, [1, 2, 0, 0])


def test_an_episode_passes_over_a_kind_of_vehicle():
    fleet = [Vehicle(1, 3, fixed_cost=9), Vehicle(1, 2, start=1, end=0, distance_cost=2)]
    plan = both(Instance(LINE, depots=2, fleet=fleet), [[3, 2]], vehicles=[3])
    assert plan.actions == [0, 3, 2, 0]
    assert (plan.distance, plan.distance_surcharge, plan.fixed_cost, plan.cost) == (5, 5, 0, 10)
    assert evaluate(plan.instance, [[], [], [], [3, 2]]).vehicles == [3]
    assert "drives 2 routes" in evaluate(plan.instance, [[2], [3]], vehicles=[1, 1]).violations[0]


def test_a_dead_end_ends_the_episode_and_says_so():
    """Any four of the deliveries are in time together, but all five are not."""
    coords, late = np.zeros((11, 2)), [99] * 6 + [3] * 5
    shipments = [(origin, origin + 5, 1) for origin in range(1, 6)]
    instance = Instance(
        coords, late=late, service=[0] * 6 + [1] * 5, shipments=shipments, capacity=9
    )
    env, actions = gym.make("PDPTW-v0", instance=instance, on_invalid="raise"), [1, 2, 3, 4, 5]
    obs = play(env, actions)[1]
    assert obs["on_board"].sum() == 5 and obs["action_mask"].tolist() == [1] + [0] * 10
    info = env.step(0)[4]
    assert info["dead_end"] and not info["invalid_action"] and info["unserved_price"] >= 10
    assert not plan_of_actions(instance, actions, "vrptw").violations


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_has_just_its_own_features_and_entries(variant):
    task = Task.of("MTVRP-v0", variant=variant, num_customers=30)
    [instance], letters = task.sample(1), variant.replace("vrp", "")
    wanted = {"o": "open_routes", "b": "pickups", "l": "max_distance"}
    assert instance.features == {wanted[letter] for letter in letters if letter in wanted}
    assert np.isfinite(instance.late).all() == letters.endswith("tw")
    assert ("pickup" in task.observation_space.spaces) == ("b" in letters)
    assert ("route" in task.observation_space.spaces) == bool(instance.features)


@pytest.mark.parametrize("env_id", ["MTVRP-v0", "PDPTW-v0"])
def test_generated_episodes_cost_what_their_instances_do(env_id):
    env, rng = gym.make(env_id, num_customers=10), np.random.default_rng(0)
    for seed in range(40):
        obs, done = env.reset(seed=seed)[0], False
        while not done:
            obs, _, done, _, info = env.step(legal_actions(rng, obs["action_mask"]))
        plan = evaluate(env.instance, info["routes"], env.rules)
        assert info["dead_end"] or (plan.feasible and plan.cost == pytest.approx(info["cost"]))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"shipments": [(1, 1, 2)]}, "from node 1 to itself"),
        ({"shipments": [(1, 2, 2), (2, 3, 1)]}, "node 2 belongs to two shipments"),
        ({"shipments": [(0, 2, 2)]}, "shipment's customer.* 0"),
        ({"shipments": [(1, 2, -2)]}, "amount"),
        ({"shipments": [(1, 2)]}, "rows of"),
        ({"start": 1}, "starts at node 1, which is no depot"),
        ({"open_routes": True, "end": 0}, "open routes have no end"),
        ({"open_routes": False, "end": None}, "end=None makes routes open"),
        ({"fleet": [Vehicle(5)]}, "give capacity to each Vehicle"),
        ({"capacity": None}, "needs a capacity"),
        ({"capacity": None, "fleet": []}, "one Vehicle or more"),
        ({"capacity": None, "fleet": [Vehicle(5, name="van", end=2)]}, "van ends at node 2"),
        ({"depots": 4}, "number of customers"),
        ({"pickup": [1, 0, 0, 0]}, "pickup of node 0"),
        ({"prize": [0, np.nan, 0, 0]}, "prize of node 1 is nan"),
        ({"release": np.inf}, "release of node 1 is inf"),
        ({"max_distance": -1}, "max_distance"),
        ({"open_routes": "false"}, "open_routes must be true or false"),
    ],
)
def test_contradictions_are_named(options, named):
    with pytest.raises(InputError, match=named):
        Instance(LINE, **{"capacity": 5} | options)


def test_rules_that_cannot_apply_are_refused_by_name():
    mixed = Instance(LINE, fleet=[Vehicle(1), Vehicle(2)])
    for call in (
        lambda: evaluate(mixed, [], "tcvrp"),
        lambda: gym.make("TCVRP-v0", instance=mixed),
    ):
        with pytest.raises(InputError, match="the fleet clock goes with one depot and one kind"):
            call()
    with pytest.raises(InputError, match="release times under soft windows"):
        gym.make("SoftVRPTW-v0", instance=Instance(LINE, release=1, capacity=1))
    with pytest.raises(InputError, match="needs the entries pickup, route"):
        given = {"instance": Instance(LINE, pickup=1, capacity=1)}
        gym.make("VRPTW-v0", num_customers=3).reset(options=given)


def test_flags_and_limits_may_be_any_kind_of_number():
    instance = Instance(LINE, 1, capacity=5, max_distance=np.float32("inf"), end=None)
    assert instance.features == {"open_routes"}
    assert evaluate(instance, [[1]], Rules.of("vrptw", serve_all=0)).cost == 1
    assert evaluate(instance, [[1]], Rules.of("vrptw", serve_all=1)).missing == [2, 3]
    assert not copy.deepcopy(instance).demand.flags.writeable


@pytest.mark.parametrize("customers", [[7], [0], [True, False, True]])
def test_a_subset_takes_only_customers(customers):
    with pytest.raises(InputError, match="from 1 to 3"):
        Instance(LINE, capacity=1).subset(customers)
