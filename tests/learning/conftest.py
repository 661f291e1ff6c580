import pytest

import agents


@pytest.fixture
def tiny():
    """Settings under which an update takes a few milliseconds."""
    return {
        "env_options": {"num_customers": 8, "num_vehicles": 2, "capacity": 12},
        "architecture": {"width": 32, "layers": 1},
        "batch_size": 8,
        "episodes": 4,
        "minibatches": 2,
        "validation_instances": 4,
        "updates": 4,
    }


@pytest.fixture
def tiny_own(tiny):
    """The same for a policy of one's own, which has no architecture."""
    return {name: value for name, value in tiny.items() if name != "architecture"}


@pytest.fixture(autouse=True)
def no_learning_curve(request, monkeypatch):
    """Drawing it would take most of these tests' time."""
    if "curve" not in request.node.name:
        monkeypatch.setattr("agents.training.metrics.draw_curve", lambda *_: None)


@pytest.fixture
def run(tmp_path, tiny):
    agents.train(tmp_path / "run", **tiny)
    return tmp_path / "run"
