"""Training that is quick, and weights that never change."""

from pathlib import Path

from agents.training.settings import Settings

# A network after two updates. Tests of exact plans use it, since shipped models get replaced.
FROZEN_AGENT = Path(__file__).parent / "stored/v1/trained/ppo"


def shrink_training(monkeypatch):
    """Give runs small defaults and no learning curve. What a run sets itself still holds."""
    checked = Settings.of

    def small(values):
        defaults = {"batch_size": 8, "validation_instances": 2, "processes": 1}
        if values.get("env") == "Dispatch-v0":
            options = {"orders_per_wave": 8, "iterations": 40} | values.get("env_options", {})
            values = {"batch_size": 4, "episodes": 2, "epochs": 1, **values, "env_options": options}
        return checked(defaults | values)

    monkeypatch.setattr(Settings, "of", small)
    monkeypatch.setattr("agents.training.metrics.draw_curve", lambda *_: None)
