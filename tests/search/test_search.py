"""The search finds optimal plans, counts its cost rightly, and keeps its promises."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_cases import random_instance, random_rules, random_variant
from search.brute_force import HARD_RULES, SOFT_RULES, assert_optimal, tiny_instance, under

from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.search import compile_search, insert, kernels, search
from agents.search.annealing import Annealing
from agents.search.legs import least_kilometres
from agents.search.pricing import plan_cost
from agents.search.state import BEST
from tcvrp_env import InputError, Instance, Rules, Task, evaluate
from tcvrp_env.problem.geometry import great_circle
from tcvrp_env.problem.instance import FEATURES


@pytest.fixture(scope="module")
def instance():
    return Task.of("VRPTW-v0", num_customers=60).sample(1)[0]


@under(HARD_RULES + SOFT_RULES)
def test_matches_brute_force(rules):
    for seed, customers in enumerate([1, 2, 3, 3, *[4] * 8, *[5] * 5, 6]):
        assert_optimal(search(tiny_instance(seed, customers), rules, iterations=4000))


@pytest.mark.parametrize("feature", [*FEATURES, None])
def test_matches_brute_force_with_further_features(feature):
    """Each alone, and then mixed. Every other instance may have a matrix."""
    for seed in range(12 if feature else 100):
        rng = np.random.default_rng([seed, len(feature or "")])
        instance = random_variant(rng, 5, feature and [feature], metric=seed % 2)
        rules = random_rules(rng, instance)
        if seed % 6 == 0:  # which episodes cannot have with release times
            rules = Rules.of("soft-wait", clock=rules.clock)
        assert_optimal(search(instance, rules, iterations=4000))


@pytest.mark.parametrize(
    "sizes", [[2, 8, 20, 40] * 80, [450] * 14 + [1100] * 6], ids=["small", "large"]
)
def test_running_cost_equals_evaluates(sizes):
    """Under every kind of rules and legs; the large instances use neighbours and no table."""
    for seed, customers in enumerate(sizes):
        rng = np.random.default_rng(seed)
        instance = (random_variant if rng.random() < 0.6 else random_instance)(rng, customers)
        rules = random_rules(rng, instance)
        annealing = Annealing(instance, rules, seed, [], [])
        annealing.run(Budget(150, timed=False), threading.Event())
        routes, vehicles = annealing.best
        plan, state = evaluate(instance, routes, rules, vehicles), annealing.state
        running = plan_cost(np.rec.array(state.params), state.totals.view(np.recarray)[BEST], 1.0)
        assert running == pytest.approx(plan.cost, rel=1e-8), (seed, plan.violations)


def test_a_customer_reached_only_through_another_leaves_with_it():
    """Customer 1 is in time only by way of 2, and the two would be cheaper on separate routes."""
    durations = [[0, 9, 1], [1, 0, 9], [1, 1, 0]]
    distances = [[0, 1, 1], [1, 0, 50], [1, 50, 0]]
    instance = Instance(durations=durations, distances=distances, late=[99, 3, 99], capacity=1)
    assert search(instance, "vrptw", iterations=500).routes == [[2, 1]]


def test_a_tight_fleet_gets_everyone_served(instance):
    tight = instance.replace(vehicles=len(search(instance, "vrptw", iterations=20_000).routes))
    assert insert(tight, "vrptw").unserved
    assert search(tight, "vrptw", iterations=20_000).feasible


def test_a_seed_gives_the_same_plan_also_in_threads(instance):
    def routes(seed):
        return search(instance, "vrptw", iterations=300, seed=seed).routes

    with ThreadPoolExecutor(4) as threads:
        threaded = list(threads.map(routes, range(4)))
    assert threaded == [routes(seed) for seed in range(4)]
    assert threaded[0] != threaded[1]


def test_is_never_worse_than_its_start():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        instance, rules = random_instance(rng, 25), random_rules(rng)
        start = search(instance, rules, iterations=500)
        for iterations in (0, 20):
            annealing = Annealing(instance, rules, 1, start.routes, start.vehicles)
            annealing.run(Budget(iterations, timed=False), threading.Event())
            plan = evaluate(instance, annealing.best[0], rules)
            assert plan.rank[:2] < start.rank[:2] or plan.cost <= start.cost * (1 + 1e-9)


def test_a_budget_of_seconds_improves_on_insertion(instance):
    assert search(instance, "vrptw", seconds=0.3).cost < insert(instance, "vrptw").cost


@pytest.mark.parametrize("how", ["stop", "ctrl-c"])
def test_an_interrupted_search_gives_its_best_so_far(instance, monkeypatch, how):
    compile_search()
    improve, stop = kernels.improve, threading.Event()

    def improve_once(state, iterations):
        assert not stop.is_set()
        improve(state, iterations)
        stop.set()
        if how == "ctrl-c":
            raise KeyboardInterrupt

    monkeypatch.setattr(kernels, "improve", improve_once)
    plan = search(instance, "vrptw", iterations=10**9, stop=stop if how == "stop" else None)
    assert plan.feasible
    assert plan.cost < insert(instance, "vrptw").cost


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": -1}, "seconds must be"),
        ({"iterations": 2.5}, "iterations must be"),
        ({"seconds": 1, "iterations": 1}, "not both"),
        ({"seed": -1}, "seed must be"),
        ({"start": [[1], [1]]}, "visited 2 times"),
        ({"start": [[61]]}, "customers are 1 to 60"),
    ],
)
def test_bad_input_is_named(instance, options, message):
    with pytest.raises(InputError, match=message):
        search(instance, "vrptw", **options)


def test_a_stop_ends_the_first_insertion_of_a_long_route():
    [instance] = Task.of("SoftVRPTW-v0", num_customers=4000, num_vehicles=1, capacity=10**6).sample(
        1
    )
    stop = threading.Event()
    stop.set()
    assert 0 < search(instance, "soft-wait", stop=stop).served < 1000


def test_exact_fills_are_found_in_tenths_too():
    for instance in Task.of("TCVRP-v0", num_customers=60).sample(3):
        tenths = instance.replace(demand=instance.demand / 10, capacity=4)
        assert search(tenths, "tcvrp", iterations=5000).unused_capacity == pytest.approx(
            0, abs=1e-9
        )


def test_customers_who_pay_only_together_get_a_route():
    rng = np.random.default_rng(0)
    coords = np.vstack([[0, 0], 10 + rng.random((20, 2)) / 10])
    assert search(Instance(coords, prize=2, capacity=1), "vrptw", iterations=500).served == 20


def test_an_illegal_result_raises(instance, monkeypatch):
    monkeypatch.setattr(Annealing, "best", ([[1], [1]], [0, 1]))
    with pytest.raises(SolverError, match="visited 2 times"):
        search(instance, "vrptw", iterations=1)


@pytest.mark.parametrize("fixed_cost", [3e3, 1e6])
def test_a_large_fixed_cost_still_gets_short_routes(instance, fixed_cost):
    modest, plan = (
        search(instance.replace(fixed_cost=cost), "vrptw", iterations=20_000)
        for cost in (10, fixed_cost)
    )
    assert len(plan.routes) <= len(modest.routes) + 1
    assert plan.distance < 1.1 * modest.distance


def test_a_large_prize_out_of_reach_spoils_nothing(instance):
    early, late, prize = instance.early.copy(), instance.late.copy(), np.full(61, np.inf)
    early[5], late[5], prize[5] = 0, 0, 1e7
    plan = search(instance.replace(early=early, late=late, prize=prize), "vrptw", iterations=20_000)
    assert plan.unserved == [5]
    assert plan.distance < 1.01 * search(instance, "vrptw", iterations=20_000).distance


def test_a_small_fleet_serves_about_as_many_as_prizes_would_make_it(instance):
    small = instance.replace(vehicles=4)
    served = [
        search(each, "vrptw", iterations=20_000).served for each in (small, small.replace(prize=10))
    ]
    assert served[0] >= served[1] - 1


def test_a_later_turn_on_the_fleet_clock_can_shorten_a_route():
    line = Instance([[0, 0], [1, 0], [2, 0]], 1, early=[0, 6, 0], capacity=1, max_duration=4)
    assert search(line, Rules.of("vrptw", clock="fleet"), iterations=2000).routes == [[2], [1]]


def test_the_first_plan_of_a_large_instance_is_far_shorter_than_insertion_by_row():
    [large] = Task.of("MTVRP-v0", variant="cvrp", num_customers=1200).sample(1)
    first = search(large, "vrptw", iterations=1)
    assert first.feasible and first.cost < 0.6 * insert(large, "vrptw").cost


def test_the_bound_that_spares_great_circles_is_never_above_them_and_is_near():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(-90, 90, 3000), rng.uniform(-180, 180, 3000)
    north, east = rng.normal(size=(2, 3000)) * 10 ** rng.uniform(-3, 2.3, (2, 3000))
    north = np.clip(lat + north, -90, 90) - lat
    bounds = np.vectorize(least_kilometres)(north, east, np.cos(np.radians(lat)))
    shares = bounds / great_circle(lat, lon, lat + north, lon + east)
    assert shares.max() <= 1 and np.median(shares) > 0.8
