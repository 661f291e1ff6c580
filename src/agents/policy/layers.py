"""Transformer blocks. None has dropout or batch statistics, which would break PPO's ratio."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from agents.policy.features import PAIR_FEATURES


def split_heads(values: Tensor, heads: int) -> Tensor:
    """(instances, rows, width) to (instances, heads, rows, width / heads)."""
    return values.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


def feed_forward(width: int, expansion: int) -> nn.Module:
    hidden = width * expansion
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
    )


class PairBias(nn.Module):
    """A score for each head and pair of nodes, linear in the pair's features."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(nn.init.normal_(Tensor(heads, PAIR_FEATURES), std=0.15))
        self.weights.data[:, 1] -= 0.5  # near nodes first

    def forward(self, pairs: Tensor) -> Tensor:
        """(instances, PAIR_FEATURES, nodes, nodes) to (instances, heads, nodes, nodes)."""
        # The gain lets these few weights move as far as they must in a short run.
        weights = (4 * self.weights).expand(len(pairs), -1, -1)
        return weights.bmm(pairs.flatten(2)).unflatten(2, pairs.shape[2:])


class EncoderLayer(nn.Module):
    """Pre-norm self-attention over the nodes, then a feed-forward block."""

    def __init__(self, width: int, heads: int, expansion: int, pair_bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)
        self.pair_bias = PairBias(heads) if pair_bias else None
        self.feed_forward = feed_forward(width, expansion)

    def forward(self, nodes: Tensor, pairs: Tensor | None) -> Tensor:
        query, key, value = split_heads(self.project(self.norm(nodes)), 3 * self.heads).chunk(3, 1)
        bias = None if self.pair_bias is None else self.pair_bias(pairs)
        nodes = nodes + self.merge(join_heads(attend(query, key, value, bias)))
        return nodes + self.feed_forward(nodes)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Attention over (instances, heads, rows, width), with `bias` added to the scores."""
    if query.is_cuda:
        return scaled_dot_product_attention(query, key, value, bias)
    # At these sizes, three plain calls are faster on a CPU than the fused one.
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    return (scores if bias is None else scores.add_(bias)).softmax(-1) @ value
