"""A user's instances are held out of training, or the run says that they are not."""

import pytest

import agents
from agents.cli.summary import print_summary
from agents.training.metrics import read_metrics
from agents.training.settings import Settings
from agents.training.start import environments
from tcvrp_env import Instance


def at_distances(distances):
    """The cost of each is twice its distance, whatever the policy."""
    return [Instance([[0, 0], [0, distance]], demand=1, capacity=1) for distance in distances]


def on(instances, tiny):
    return tiny | {"env": "VRPTW-v0", "env_options": {"instances": instances}}


@pytest.mark.parametrize("algo", ["ppo", "maskable-ppo"])
def test_validation_and_the_table_use_what_training_never_sees(tmp_path, tiny, capsys, algo):
    trained_on, settings = set(), on(at_distances(range(1, 11)) * 2, tiny) | {"algo": algo}

    def reward(step):
        trained_on.update(step.distance.tolist())
        return -step.cost

    agent = agents.train(tmp_path, **settings | {"updates": 12}, reward=reward)
    cost = read_metrics(tmp_path)[-1]["validation_cost"]
    assert set(range(1, 11)) - trained_on == {cost / 2}
    if algo == "ppo":
        print_summary(tmp_path, Settings.of(settings), agent)
        out = capsys.readouterr().out
        assert "On 1 of your instances that were held out" in out and f"{cost:.3f} |" in out


def test_neither_seed_nor_order_changes_what_is_held_out(tiny):
    instances = at_distances(range(1, 31))
    first, second = (
        environments(Settings.of(on(given, tiny) | {"seed": seed}))[0].held_out
        for seed, given in enumerate([instances, instances[::-1]])
    )
    assert len(first) == 3 and list(map(id, first)) == list(map(id, second))


def test_too_few_instances_are_said_to_be_so(tmp_path, tiny, capsys):
    agents.train(tmp_path, **on(at_distances([1, 2, 3]), tiny))
    assert "uses the training instances: there are 3, too few" in capsys.readouterr().out
