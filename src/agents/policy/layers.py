"""Transformer blocks. None has dropout or batch statistics, which would break PPO's ratio."""

from torch import Tensor, nn

from agents.policy.architecture import Architecture
from agents.policy.features import count_pair_features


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

    def __init__(self, heads: int, features: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(nn.init.normal_(Tensor(heads, features), std=0.15))
        self.weights.data[:, 1] -= 0.5  # near nodes first

    def forward(self, pairs: Tensor) -> Tensor:
        """(instances, features, nodes, nodes) to (instances, heads, nodes, nodes)."""
        # The gain lets these few weights move as far as they must in a short run.
        weights = (4 * self.weights).expand(len(pairs), -1, -1)
        return weights.bmm(pairs.flatten(2)).unflatten(2, pairs.shape[2:])


class EncoderLayer(nn.Module):
    """Pre-norm self-attention over the nodes, then a feed-forward block."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        features = count_pair_features(shape.rich_pairs)
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)
        self.pair_bias = None if shape.plain else PairBias(self.heads, features)
        self.feed_forward = feed_forward(width, shape.expansion)
        self.merge_pairs = (
            nn.Linear(self.heads * features, width, bias=False) if shape.rich_pairs else None
        )

    def forward(self, nodes: Tensor, pairs: Tensor) -> Tensor:
        query, key, value = split_heads(self.project(self.norm(nodes)), 3 * self.heads).chunk(3, 1)
        weights = attention(query, key, None if self.pair_bias is None else self.pair_bias(pairs))
        nodes = nodes + self.merge(join_heads(weights @ value))
        if self.merge_pairs is not None:
            # A node learns not only whom it attends to, but how well they suit it.
            attended_pairs = weights.transpose(1, 2) @ pairs.permute(0, 2, 3, 1)
            nodes = nodes + self.merge_pairs(2 * attended_pairs.flatten(2))
        return nodes + self.feed_forward(nodes)


def attention(query: Tensor, key: Tensor, bias: Tensor | None) -> Tensor:
    """Weights (instances, heads, queries, keys). At these sizes torch's fused call is slower."""
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    return (scores if bias is None else scores.add_(bias)).softmax(-1)
