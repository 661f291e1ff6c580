"""The recipes of the shipped models."""

import pytest

import agents
from agents.agent import SHIPPED
from agents.training.settings import Settings
from experiments import shipped


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", shipped.RECIPES)
def test_a_recipe_is_valid_and_has_its_models_rules(name, full):
    for settings in shipped.runs(name, full).values():
        assert {task.rules for task in Settings.of(settings).tasks()} == {agents.load(name).rules}


def test_a_recipes_runs_follow_one_another(tmp_path, monkeypatch):
    small = {"updates": 1, "sizes": [6], "batch_size": 4, "validation_instances": 1}
    monkeypatch.setitem(shipped.RECIPES, "soft", [run | small for run in shipped.RECIPES["soft"]])
    shipped.main("soft", out=tmp_path)
    assert "soft-1" in (tmp_path / "soft-2/settings.json").read_text()
    assert agents.load(tmp_path / "soft-2").rules.family == "soft"


def test_every_shipped_model_has_a_recipe_and_is_small():
    weights = {path.parent.name: path for path in SHIPPED.glob("*/*.safetensors")}
    assert weights.keys() == shipped.RECIPES.keys()
    assert all(path.stat().st_size < 5e6 for path in weights.values())
