"""Running pieces of PyTorch's work side by side, each on one thread."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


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
