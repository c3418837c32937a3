"""A frozen network's features for a whole dataset, which then stand in for its images."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from mnist_tui.data.dataset import Dataset
from mnist_tui.models.logits import logits_in_chunks
from mnist_tui.runs.events import Event, Progress, Tick
from mnist_tui.runs.info import Scaling
from mnist_tui.settings.architectures import FEATURES


def features_of(
    backbone: nn.Module, data: Dataset, shards: int, should_stop: Callable[[], bool]
) -> Generator[Event, None, Dataset | None]:
    """Returns None if it is stopped on the way."""
    found: dict[str, Any] = {}
    done = 0
    total = sum(map(len, data.splits.values()))
    for name, split in data.splits.items():
        chunks = [np.empty((0, FEATURES), np.float32)]
        for chunk in logits_in_chunks(backbone, split.images, Scaling(0, 255), shards):
            if should_stop():
                return None
            chunks.append(chunk)
            yield Progress("Computing features", (done := done + len(chunk)) / total)
            yield Tick()
        found[name] = replace(split, images=np.concatenate(chunks))
    return replace(data, **found)
