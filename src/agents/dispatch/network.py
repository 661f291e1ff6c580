"""The default policy of `Dispatch-v0`."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tcvrp_env.dispatch.features import DAY_FEATURES, ORDER_FEATURES
from tcvrp_env.errors import check_count


class PricePolicy(nn.Module):
    """One small network prices every order, from its features and the day's."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        width = check_count("width", width, most=4096)
        inputs = len(ORDER_FEATURES) + len(DAY_FEATURES)
        self.hidden = nn.Sequential(
            nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.head = nn.Linear(inputs + width, 1)
        for each in self.head.parameters():  # every order begins at the price unit
            nn.init.zeros_(each)

    def forward(self, obs: Mapping[str, Tensor]) -> Tensor:
        """(batch, orders) log prices."""
        orders = obs["orders"]
        inputs = torch.cat([orders, obs["day"][:, None].expand(-1, orders.shape[1], -1)], -1)
        prices: Tensor = self.head(torch.cat([inputs, self.hidden(inputs)], -1))
        return prices.squeeze(-1)
