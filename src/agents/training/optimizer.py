"""Muon (Jordan et al.) for the hidden matrices, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

_SMALLEST_HIDDEN_SIDE = 32


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised.

    torch's own works in bfloat16, one matrix at a time, which on a CPU takes several times as long.
    """

    def __init__(self, matrices: list[nn.Parameter], lr: float, momentum: float = 0.9) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
                velocity.lerp_(matrix.grad, 1 - group["momentum"])
                ahead = matrix.grad.lerp(velocity, group["momentum"])
                wide = (matrix.mT, ahead.mT) if len(matrix) > len(matrix.mT) else (matrix, ahead)
                alike[wide[0].shape].append(wide)
        for shape, pairs in alike.items():
            directions = _orthogonalised(torch.stack([ahead for _, ahead in pairs]))
            # This factor gives steps of Adam's size, so that one rate serves both.
            directions *= group["lr"] * 0.2 * max(shape) ** 0.5
            for (matrix, _), direction in zip(pairs, directions, strict=True):
                matrix.sub_(direction)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Push the singular values of (count, rows, columns ≥ rows) towards 1, by Newton-Schulz."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices.bmm(matrices.mT)
        polynomial = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrices = matrices.baddbmm(polynomial, matrices, beta=3.4445)
    return matrices


def make_optimizers(policy: nn.Module, kind: str, rate: float) -> list[torch.optim.Optimizer]:
    trained = [parameter for parameter in policy.parameters() if parameter.requires_grad]

    def for_muon(parameter: Tensor) -> bool:
        is_hidden = parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_HIDDEN_SIDE
        return kind == "muon" and is_hidden

    optimizers: list[torch.optim.Optimizer] = []
    if others := [parameter for parameter in trained if not for_muon(parameter)]:
        optimizers.append(torch.optim.Adam(others, rate, betas=(0.9, 0.99), fused=True))
    if matrices := [parameter for parameter in trained if for_muon(parameter)]:
        optimizers.append(Muon(matrices, rate))
    return optimizers


def flat_state(module: nn.Module, optimizers: list[torch.optim.Optimizer]) -> dict[str, Tensor]:
    """Weights and the optimisers' moments under flat names, as safetensors wants them."""
    tensors = dict(module.state_dict())
    for index, optimizer in enumerate(optimizers):
        for parameter, moments in optimizer.state_dict()["state"].items():
            for name, value in moments.items():
                tensors[f"optimizer/{index}/{parameter}/{name}"] = value
    return tensors


def restore_state(
    tensors: dict[str, Tensor], module: nn.Module, optimizers: list[torch.optim.Optimizer]
) -> None:
    weights, states = {}, [defaultdict[int, dict[str, Tensor]](dict) for _ in optimizers]
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, index, parameter, name = key.split("/")
            states[int(index)][int(parameter)][name] = value
        else:
            weights[key] = value
    module.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
