"""The environments as Gymnasium's users meet them, and what they refuse."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from random_cases import legal_actions, play

from tcvrp_env import InputError, Instance, InvalidActionError, Task, evaluate
from tcvrp_env.tasks import ENVIRONMENTS

PAIR = {"coords": [[0, 0], [1, 0], [0, 1]], "capacity": 5}


@pytest.mark.filterwarnings("ignore::tcvrp_env.InvalidActionWarning")
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_gymnasiums_checker_passes(env_id):
    check_env(gym.make(env_id, num_customers=8, pairs=env_id == "VRPTW-v0"))


def test_heavy_libraries_are_imported_only_when_they_are_needed():
    program = (
        "import sys, gymnasium; gymnasium.make('tcvrp_env:TCVRP-v0'); print(*sys.modules);"
        "import tcvrp_env.drawing; print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    at_first, with_drawing = (set(line.split()) for line in printed.splitlines())
    assert "tcvrp_env" in at_first and "matplotlib" in with_drawing
    assert not {"torch", "pyvrp", "ortools", "matplotlib", "pandas", "jinja2", "chardet"} & at_first
    assert "matplotlib.pyplot" not in with_drawing


def test_masks_are_in_reach_and_observations_are_the_callers_own():
    env = gym.make("TCVRP-v0")
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)
    obs, _ = env.reset(seed=0)
    kept = {key: values.copy() for key, values in obs.items()}
    later, *_ = env.step(env.action_space.sample(mask=obs["action_mask"]))
    assert all(np.array_equal(obs[key], kept[key]) for key in kept)
    kept = {key: values.copy() for key, values in later.items()}
    first, _ = env.reset()
    assert all(np.array_equal(later[key], kept[key]) for key in kept)
    mask = first["action_mask"].astype(bool)
    first["action_mask"][:] = 0
    assert env.action_masks().dtype == bool and np.array_equal(env.action_masks(), mask)


@pytest.mark.parametrize("action", [-1, 51, 1.5, "1", None])
def test_an_action_outside_the_space_raises(action):
    with pytest.raises(InvalidActionError):
        play(gym.make("TCVRP-v0"), [action])
    vector = gym.make_vec("TCVRP-v0", 2)
    vector.reset(seed=0)
    with pytest.raises(InvalidActionError):
        vector.step([1, action])


def test_a_seed_decides_the_instances_whatever_came_before():
    fresh, used = gym.make("TCVRP-v0"), gym.make("TCVRP-v0")
    for _ in range(5):  # which leaves instances that were drawn ahead
        used.reset()
    expected = [fresh.reset(seed=seed)[0]["coords"] for seed in (3, None, None, None)]
    for seed, coords in zip((3, None, None, None), expected, strict=True):
        assert np.array_equal(used.reset(seed=seed)[0]["coords"], coords)
    assert len({coords.tobytes() for coords in expected}) == 4


def test_every_constant_is_a_keyword():
    env = gym.make(
        "TCVRP-v0", num_customers=9, num_vehicles=2, capacity=15, speed=2,
        deadline_range=(5, 6), capacity_penalty=3, clock="vehicle",
    )  # fmt: skip
    env.reset(seed=0)
    instance = env.instance
    assert (instance.num_customers, instance.vehicles) == (9, 2)
    assert (instance.capacity, instance.speed) == (15, 2)
    assert instance.late.min() >= 5 and instance.late[0] == 6
    assert (env.rules.capacity_penalty, env.rules.clock) == (3, "vehicle")


@pytest.mark.parametrize(
    ("env_id", "size", "capacity", "vehicles", "demand", "closing"),
    [
        ("TCVRP-v0", 500, 40, 5, 10, 10_000),
        ("VRPTW-v0", 20, 30, 20, 9, 4.6),
        ("VRPTW-v0", 100, 50, 100, 9, 4.6),
        ("SoftVRPTW-v0", 75, 45, 75, 9, np.inf),
    ],
)
def test_generators_keep_to_their_sources(env_id, size, capacity, vehicles, demand, closing):
    instances = Task.of(env_id, num_customers=size).sample(10)
    assert {(each.capacity, each.vehicles, each.late[0]) for each in instances} == {
        (capacity, vehicles, closing)
    }
    assert set(np.concatenate([each.demand[1:] for each in instances])) == set(range(1, demand + 1))


@pytest.mark.parametrize("generator", ["hard-windows", "soft-windows", "broad"])
def test_each_generated_customer_can_be_served_alone(generator):
    task = Task.of("VRPTW-v0", generator=generator, num_customers=12)
    rules = "soft" if generator == "soft-windows" else "vrptw"
    for instance in task.sample(40):
        alone = [[customer] for customer in range(1, 13)]
        assert evaluate(instance.replace(vehicles=12), alone, rules).feasible


def test_own_reward_changes_the_rewards_and_not_the_cost():
    options = {"instance": Instance(**PAIR), "reward": lambda step: step.served - 2 * step.distance}
    rewards, _, _, info = play(gym.make("VRPTW-v0", **options), [1, 0, 2, 0])
    assert rewards == [-1, -2, -1, -2] and info["cost"] == 4
    vector = gym.make_vec("VRPTW-v0", 2, **options)
    vector.reset()
    assert [vector.step([a, a])[1].tolist() for a in (1, 0, 2, 0, 0)] == [
        [r, r] for r in [*rewards, 0]
    ]


@pytest.mark.parametrize(
    ("reward", "named"), [(lambda s: s.cost * np.nan, "nan"), (lambda s: 1, "shape")]
)
def test_a_faulty_reward_is_reported(reward, named):
    with pytest.raises(InputError, match=named):
        play(gym.make("VRPTW-v0", instance=Instance(**PAIR), reward=reward), [1])


def test_own_instances_are_all_drawn():
    instances = Task.of("VRPTW-v0", num_customers=3).sample(3)
    vector, rng = gym.make_vec("VRPTW-v0", 2, instances=instances), np.random.default_rng(0)
    obs, seen = vector.reset(seed=0)[0], set()
    for _ in range(60):
        obs = vector.step(legal_actions(rng, obs["action_mask"]))[0]
        seen.update(vector.instances)
    assert seen == set(instances)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"num_custmers": 50}, "num_custmers.*did you mean 'num_customers'"),
        ({"num_customers": 0}, "num_customers.*0"),
        ({"num_customers": 10**6}, "20,000"),
        ({"capacity": -1}, "capacity.*-1"),
        ({"speed": float("nan")}, "speed.*nan"),
        ({"deadline_range": (9, 1)}, r"deadline_range.*\(9, 1\)"),
        ({"clock": "wall"}, "wall"),
        ({"generator": "variants", "variant": "CVRP"}, "did you mean 'cvrp'"),
        ({"pairs": "false"}, "pairs must be true or false"),
        ({"late_penalty": 1}, "soft windows"),
        ({"instances": "no-such-folder"}, "no-such-folder"),
        ({"instance": "C101.vrp"}, "Instance"),
        ({"instance": Instance(**PAIR), "capacity": 3}, "capacity=3"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises((InputError, FileNotFoundError), match=named):
        gym.make("TCVRP-v0", **options)


def test_an_instance_of_another_size_is_refused():
    with pytest.raises(InputError, match="2 customers"):
        gym.make("TCVRP-v0").reset(options={"instance": Instance(**PAIR)})


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"coords": [[0, 0], [1, np.nan], [0, 1]]}, "coords of node 1 is nan"),
        ({"demand": [0, 1, -2]}, "demand of node 2 is -2"),
        ({"demand": [1, 1, 1]}, "depot"),
        ({"early": [0, 5, 0], "late": [9, 4, 9]}, "late of node 1 is 4.*5"),
        ({"service": [0, 1]}, r"service has shape \(2,\)"),
        ({"durations": np.ones((2, 2))}, "differ"),
        ({"durations": -np.ones((3, 3))}, "durations of node 0 to 1 is -1"),
        ({"vehicles": 1.5}, "vehicles.*1.5"),
        ({"ids": "aab"}, "'a'"),
        ({"geographic": "no"}, "geographic must be true or false"),
    ],
)
def test_bad_instances_are_named(changes, named):
    with pytest.raises(InputError, match=named):
        Instance(**(PAIR | changes))


@pytest.mark.parametrize("routes", [[[0, 1]], [[3]], [[-1]], [[1.5]], [1, 2]])
def test_evaluate_refuses_what_is_no_customer(routes):
    with pytest.raises(InputError, match="route"):
        evaluate(Instance(**PAIR), routes)
