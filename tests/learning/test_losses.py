"""Advantages and losses, by numbers worked out by hand."""

import math

import pytest
import torch

from agents.training import losses


def test_the_clipped_loss_and_its_gradient():
    ratio = torch.tensor([1.5, 0.5, 1.5, 0.5, 1.1], requires_grad=True)
    loss = losses.clipped_policy_loss(ratio, torch.tensor([2.0, 2, -2, -2, 1]), clip=0.2)
    assert loss.tolist() == pytest.approx([-2.4, -1, 3, 1.6, -1.1])
    loss.sum().backward()
    assert ratio.grad.tolist() == [0, -2, 2, 0, -1]  # none for moving further the rewarded way


def test_the_shared_baseline_compares_within_an_instance():
    returns = torch.tensor([[-1.0, -2, -3], [-10, -40, -40], [-5, -5, -5]])
    root = math.sqrt(3)  # the second row's deviation is 10·√3
    expected = [4, 0, -1, 4 * 2 / root, -1 / root, -1 / root, 0, 0, 0]
    found = losses.shared_baseline(returns, leader_weight=4)
    assert found.flatten().tolist() == pytest.approx(expected, rel=1e-3)


def test_rounding_is_no_advantage():
    assert losses.shared_baseline(torch.tensor([[-5, -5.000001]])).abs().max() < 0.01


def test_the_rollout_baseline():
    found = losses.rollout_baseline(torch.tensor([[-3.0], [-9]]), torch.tensor([[-4.0], [-2]]))
    assert found.flatten().tolist() == pytest.approx([1 / 5, -7 / 5])


def test_gae_gives_a_forced_steps_reward_to_the_decision_before():
    rewards, values = torch.tensor([1.0, 2, 3]), torch.tensor([5.0, 99, 2])
    found = losses.gae(rewards, values, torch.tensor([True, False, True]), gae_lambda=0.5)
    assert found.tolist() == [(1 + 2 + 2 - 5) + 0.5 * (3 - 2), 0, 3 - 2]


def test_the_value_loss_is_square_then_linear():
    assert losses.value_loss(torch.tensor([0.5, 3]), torch.zeros(2)).tolist() == [0.125, 2.5]


def test_entropy_ignores_masked_actions():
    log_probs = torch.tensor([0, 0, -1e30]).log_softmax(-1)
    assert losses.entropy(log_probs).item() == pytest.approx(math.log(2))


def test_the_kl_estimate():
    found = losses.approximate_kl(torch.tensor([1, 2, 0.5]).log())
    assert found.tolist() == pytest.approx([0, 1 - math.log(2), math.log(2) - 0.5])


@pytest.mark.parametrize(("predicted", "share"), [([1, 5], 1), ([9, 9], 0), ([2, 4], 0.75)])
def test_explained_variance(predicted, share):
    assert losses.explained_variance(torch.tensor(predicted), torch.tensor([1.0, 5])) == share
