"""Using several cores: each takes a fixed share of the batch, and they meet once a step.

PyTorch's own threads meet at every operation, so when another program takes a core, they spend
most of their time waiting for the one that lost it.
"""

import copy

import torch
from torch import Tensor, nn

LEAST_IMAGES = 16  # in a shard, for batch norm's sake


class _OwnDropout(nn.Module):
    """Threads that shared PyTorch's generator would draw from it in any order."""

    def __init__(self, share: float, salt: int) -> None:
        super().__init__()
        self._kept = 1 - share
        self._salt = salt

    def forward(self, values: Tensor) -> Tensor:
        seeded = torch.Generator().manual_seed(
            (torch.initial_seed() * 2654435761 + self._salt) % 2**32
        )
        return values * torch.empty_like(values).bernoulli_(self._kept, generator=seeded).div_(
            self._kept
        )


def replica(model: nn.Module, number: int) -> nn.Module:
    """A built-in model again, on the same weights. Its running means go unused."""
    twin = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    for place, (name, layer) in enumerate(list(twin.named_children())):
        if isinstance(layer, nn.Dropout):
            setattr(twin, name, _OwnDropout(layer.p, 1000 * number + place))
    return twin
