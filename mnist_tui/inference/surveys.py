"""Questions about a whole set of images. Each yields its progress, and so can be left."""

from collections.abc import Generator, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.distortions import LEVELS, distorted
from mnist_tui.data.splits import training_split
from mnist_tui.inference.questions import Embeddings
from mnist_tui.inference.stages import as_maps, stage_outputs
from mnist_tui.runs.events import Progress
from mnist_tui.runs.info import RunInfo
from mnist_tui.training.evaluation import CHUNK, logits_of
from mnist_tui.training.inputs import at_a_time

T = TypeVar("T")
Survey = Generator[Progress, None, T]
MOST_EXCITING = 16
MOST_EMBEDDED = 20_000_000  # numbers


def _chunks(images: Pixels, chosen: Ints) -> Iterator[tuple[Ints, Pixels, float]]:
    """Positions, their images, and the share done with them. None holds a single image."""
    count = -(-len(chosen) // max(4, at_a_time(images, CHUNK)))
    for number, part in enumerate(np.array_split(chosen, count), start=1):
        yield part, images[part], number / count


def most_exciting(model: nn.Module, data: Dataset, info: RunInfo) -> Survey[list[Ints]]:
    """A feature map counts by its strongest pixel."""
    best: dict[int, tuple[Tensor, Tensor]] = {}  # by stage: few×units strengths, and positions
    for part, images, done in _chunks(data.test_images, np.arange(len(data.test_labels))):
        for stage, calls in enumerate(stage_outputs(model, images, info.scaling)):
            strengths = as_maps(calls[-1].output).amax((2, 3)).float()
            places = torch.from_numpy(part)[:, None].expand_as(strengths)
            if stage in best:
                strengths, places = map(
                    torch.cat, zip(best[stage], (strengths, places), strict=True)
                )
            strengths, rows = strengths.topk(min(MOST_EXCITING, len(strengths)), dim=0)
            best[stage] = strengths, places.gather(0, rows)
        yield Progress("Trying the test images", done)
    # An image that leaves a unit at rest doesn't excite it.
    return [places.where(strengths != 0, -1).T.numpy() for strengths, places in best.values()]


def embeddings(model: nn.Module, data: Dataset, info: RunInfo) -> Survey[Embeddings]:
    trained, tested = training_split(data, info.settings)[0], np.arange(len(data.test_labels))
    total, rows, mixer = len(trained) + len(tested), list[Tensor](), None
    for images, chosen in ((data.train_images, trained), (data.test_images, tested)):
        for _, few, _ in _chunks(images, chosen):
            stage = stage_outputs(model, few, info.scaling)[-2:][
                0
            ]  # the logits, if it has no other
            features = stage[-1].output.flatten(1).float()
            if features.shape[1] > (most := max(32, min(1024, MOST_EMBEDDED // total))):
                if mixer is None:  # a random projection keeps angles roughly as they are
                    seeded = torch.Generator().manual_seed(0)
                    mixer = torch.randn(features.shape[1], most, generator=seeded)
                features = features @ mixer
            rows.append(features)
            yield Progress("Reading the training images", sum(map(len, rows)) / total)
    joined = torch.cat(rows)
    directions = F.normalize(joined.sub_(joined[: len(trained)].mean(0))).numpy()
    return Embeddings(stage[0].name, trained, *np.split(directions, [len(trained)]))


def robustness(model: nn.Module, data: Dataset, info: RunInfo, kind: str) -> Survey[Floats]:
    right, count = np.zeros(LEVELS + 1), len(data.test_labels)
    for part, images, done in _chunks(data.test_images, np.arange(count)):
        for level in range(LEVELS + 1):
            logits = logits_of(model, distorted(images, {kind: level}), info.scaling)
            right[level] += (logits.argmax(1) == data.test_labels[part]).sum()
            yield Progress(
                f"Testing {kind}", done - (LEVELS - level) / (LEVELS + 1) * len(part) / count
            )
    return right / count
