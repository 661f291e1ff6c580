"""The scripts behind the docs' figures, and the recipes of the shipped models."""

import functools
import importlib
import pkgutil

import pytest

import agents
import experiments
from agents.dispatch import start as dispatch_start
from agents.policy.cards import SHIPPED
from agents.training.run import stored_settings
from agents.training.settings import Settings
from agents.training.start import environments
from experiments import paper, shipped

ONE_SMALL_UPDATE = {"updates": 1, "sizes": [6], "batch_size": 4, "validation_instances": 1}


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(experiments.__path__)])
def test_a_script_finds_all_that_it_imports(name):
    assert importlib.import_module(f"experiments.{name}").__doc__


def test_make_benchmark_prints_its_tables_and_draws_the_routes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paper, "PYVRP_SECONDS", dict.fromkeys([8, 9, 10, 11], 0.01))
    monkeypatch.setattr(paper, "SEARCH_SECONDS", 0.01)
    monkeypatch.setattr(paper, "DEADLINES", {"tight": (50, 600)})
    monkeypatch.setattr(agents, "train", functools.partial(agents.train, **ONE_SMALL_UPDATE))
    paper.main(seconds=1, count=1)
    out = capsys.readouterr().out
    assert out.count("| the paper's model") == 4 and out.count("| with urgency") == 1
    assert (tmp_path / "results/paper-routes.png").is_file()


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", sorted(shipped.RECIPES.keys() - {"dispatch"}))
def test_a_recipe_is_valid_and_has_its_models_rules(name, full):
    rules = [
        environments(Settings.of(run))[0].task.rules for run in shipped.runs(name, full).values()
    ]
    assert rules[-1] == agents.load(name).rules


def test_the_dispatch_recipe_trains_on_generated_cities_alone():
    [run] = shipped.runs("dispatch", full=False).values()
    assert dispatch_start.environments(Settings.of(run))[0].cities.given == []


def test_a_recipes_runs_follow_one_another(tmp_path, monkeypatch):
    for name, recipe in shipped.RECIPES.items():
        monkeypatch.setitem(shipped.RECIPES, name, [run | ONE_SMALL_UPDATE for run in recipe])
    monkeypatch.setitem(shipped.RECIPES, "soft", shipped.RECIPES["soft"][:2])
    monkeypatch.setattr(shipped, "SHIPPED", tmp_path / "package")
    shipped.main("soft", out=tmp_path / "runs", replace=True)
    assert agents.load(tmp_path / "package/soft").rules.soft_windows
    folders = [tmp_path / "runs" / name for name in ("vrptw-1", "vrptw-2", "soft-1", "soft-2")]
    assert sorted((tmp_path / "runs").iterdir()) == sorted(folders)
    assert [stored_settings(folder).init for folder in folders] == [None, *folders[:-1]]


def test_a_recipe_takes_in_all_the_runs_that_it_comes_after():
    earlier = ["vrptw-1", "vrptw-2", "routefinder-1", "routefinder-2", "routefinder-3"]
    assert [*shipped.runs("mtvrp", full=False)][:6] == [*earlier, "mtvrp-1"]


def test_every_shipped_model_has_a_recipe_and_is_small():
    weights = {path.parent.name: path for path in SHIPPED.glob("*/*.safetensors")}
    assert weights.keys() == shipped.RECIPES.keys()
    assert all(path.stat().st_size < 5e6 for path in weights.values())
