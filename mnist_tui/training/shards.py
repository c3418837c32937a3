"""Using several cores: each takes a fixed share of the batch, and they meet once a step.

PyTorch's own threads meet at every operation, so when another program takes a core, they spend
most of their time waiting for the one that lost it.
"""

import copy
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")
R = TypeVar("R")
LEAST_IMAGES = 16  # in a shard, for batch norm's sake


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "shard", torch.set_num_threads, (1,))  # which start as needed


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The first on this thread, and each other on one of its own. Results come in order."""
    first, *others = items
    futures = [_pool().submit(work, each) for each in others]
    try:
        return [work(first), *(future.result() for future in futures)]
    finally:
        if futures:
            wait(futures)


class _OwnDropout(nn.Module):
    """Threads that shared PyTorch's generator would draw from it in any order."""

    def __init__(self, share: float, salt: int) -> None:
        super().__init__()
        self._kept, self._salt = 1 - share, salt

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
