"""The registry of planners, and the rules that `solve` and `compare` choose."""

import signal
import threading
from dataclasses import dataclass

import pytest
from small_runs import FROZEN_AGENT

import agents
from agents.planning.planner import PLANNERS
from tcvrp_env import InputError, Instance, Rules, Task, Vehicle, evaluate

BUILT_IN = ("hybrid", "policy", "search", "insertion", "pyvrp", "ortools", "ant-colony")
# Two loads of 2: the best plan drives 3 out and back on each side.
LINE = Instance([[0, 0], [1, 0], [3, 0], [-2, 0], [-3, 0]], demand=1, capacity=2)


@dataclass
class InOrder(agents.Planner):
    stops: int = 1

    def plan(self, job):
        customers = range(1, job.instance.num_customers + 1)
        routes = [customers[k : k + self.stops] for k in range(0, len(customers), self.stops)]
        return evaluate(job.instance, routes, job.rules)


@pytest.fixture
def in_order():
    agents.register_planner("in-order")(InOrder)
    yield "in-order"
    del PLANNERS["in-order"]


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_finds_the_plan_worked_out_by_hand(method):
    agent = FROZEN_AGENT if method == "policy" else None
    plan = agents.solve(LINE, "vrptw", method, agent=agent, iterations=20)
    assert plan.cost == 12 and sorted(map(sorted, plan.routes)) == [[1, 2], [3, 4]]


def test_a_users_planner_is_a_method_with_options(in_order):
    assert agents.solve(LINE, method=in_order).cost == 18
    assert agents.solve(LINE, method=in_order, stops=2).cost == 12
    planners = {"named": {"method": in_order, "stops": 2}, "given": InOrder()}
    planners["best"] = {"method": "search", "iterations": 20}
    results = agents.compare([LINE], planners).results
    assert [result.mean("cost") for result in results.values()] == [12, 18, 12]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "search", "stops": 2}, 'uses no stops: choose "in-order"'),
        ({"method": "search", "second": 2}, "uses no second: nor does any other"),
        ({"method": InOrder(), "stops": 2}, "stops to the planner's constructor"),
        ({"method": "pyvrp", "workers": 2}, "one core"),
        ({"method": "policy", "start": [[1]]}, "no start"),
        ({"method": "ant-colony", "evaporation": 2}, "evaporation"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(in_order, options, message):
    with pytest.raises(InputError, match=message):
        agents.solve(LINE, **options)


def test_a_planner_must_judge_its_routes_under_the_jobs_rules():
    class Forgetful(agents.Planner):
        def plan(self, job):
            return evaluate(job.instance, [[1]])

    with pytest.raises(InputError, match="Forgetful must return evaluate"):
        agents.solve(LINE, "tcvrp", Forgetful())


def test_a_failure_is_raised_by_solve_and_counted_by_compare():
    class Picky(InOrder):
        def plan(self, job):
            if job.instance is LINE:
                raise agents.SolverError("no plan")
            return super().plan(job)

    instances = [LINE, LINE.subset([1])]
    with pytest.raises(agents.SolverError):
        agents.solve_many(instances, method=Picky())
    assert "1 of 2 not feasible" in str(agents.compare(instances, {"picky": Picky()}))


@pytest.mark.parametrize("method", ["policy", "hybrid"])
def test_an_agent_brings_its_rules(method):
    def rules(*given, **options):
        return agents.solve(LINE, *given, method=method, iterations=1, **options).rules

    assert rules(agent="tcvrp") == rules(agent=agents.load("tcvrp")) == Rules.of("tcvrp")
    assert rules() == rules("vrptw", agent="tcvrp") == Rules.of("vrptw")


def test_a_comparison_takes_its_agents_rules_and_names_them():
    planners = {"ours": agents.load("tcvrp"), "insertion": {"method": "insertion"}}
    assert str(agents.compare([LINE], planners)).startswith("Rules: tcvrp\n")
    planners["other"] = agents.load("vrptw")
    with pytest.raises(InputError, match="different rules"):
        agents.compare([LINE], planners)
    table = str(agents.compare([LINE], planners, Rules.of("tcvrp", clock="vehicle")))
    assert table.startswith("Rules: tcvrp, clock=vehicle\n")


def test_a_table_shows_every_part_of_the_cost_that_occurs():
    instance = LINE.replace(vehicles=1, demand=1.5, late=0.5)
    rules = Rules.of("soft", serve_all=False, capacity_penalty=1)
    header = str(agents.compare([instance], {"one": {"method": "insertion"}}, rules)).split("\n")[2]
    assert "lateness" in header and "unused capacity" in header and "earliness" not in header


@pytest.mark.parametrize("method", ["search", "hybrid", "pyvrp", "ortools", "ant-colony"])
def test_ctrl_c_stops_a_comparison(method):
    instances = Task.of("VRPTW-v0", num_customers=20).sample(2)
    agents.solve(instances[0], method=method, iterations=1)
    main = threading.main_thread().ident
    threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        agents.compare(instances, {"slow": {"method": method, "seconds": 3600}})


@pytest.mark.parametrize("method", [each for each in BUILT_IN if each != "policy"])
def test_a_start_keeps_its_vehicles(method):
    """Vehicle 0 is too small for this route."""
    instance = LINE.replace(fleet=[Vehicle(1), Vehicle(4)])
    start = evaluate(instance, [[1, 2, 3, 4]], vehicles=[1])
    plan = agents.solve(instance, method=method, start=start, iterations=5)
    assert (plan.cost, plan.vehicles) == (12, [1])
