"""The batch for any step of a run, as a pure function of the seed and the step."""

import numpy as np
import torch
from torch import Tensor

from mnist_tui.data.arrays import Ints
from mnist_tui.data.dataset import Dataset
from mnist_tui.models.inputs import as_floats, at_a_time, scale_
from mnist_tui.runs.info import RunInfo
from mnist_tui.training.augmentation import augment

BLOCK_IMAGES = 1024  # batches are prepared a block at a time, to spread Python's overhead


class Batches:
    def __init__(self, dataset: Dataset, used: Ints, info: RunInfo, dtype: torch.dtype) -> None:
        self._dataset = dataset
        self._used = used
        self._info = info
        self._dtype = dtype
        self._per_block = max(
            1, at_a_time(dataset.train.images, BLOCK_IMAGES) // info.settings.batch_size
        )
        self._order = used
        self._place = (-1, -1)  # the epoch and block that are ready
        self._block: list[tuple[Tensor, Tensor]] = []

    def at(self, step: int) -> tuple[Tensor, Tensor]:
        """Images and labels for the batch that follows `step` others."""
        epoch, batch = divmod(step, self._info.steps_per_epoch)
        block, offset = divmod(batch, self._per_block)
        if (epoch, block) != self._place:
            self._prepare(epoch, block)
        return self._block[offset]

    def samples(self, step: int) -> Ints:
        """Which of the images that are trained on make up the batch just asked for."""
        size = self._info.settings.batch_size
        return self._order[step % self._info.steps_per_epoch * size :][:size]

    def _shuffled(self, random: np.random.Generator) -> Ints:
        if not self._info.settings.balance:
            return random.permutation(len(self._used))
        labels = self._dataset.train.labels[self._used]
        members = [
            random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)
        ]
        share = -(-len(self._used) // len(members))  # a rare class is repeated to fill it
        drawn = np.concatenate([np.resize(each, share) for each in members])
        return random.permutation(drawn)[: len(self._used)]

    def _prepare(self, epoch: int, block: int) -> None:
        settings = self._info.settings
        device = torch.device(self._info.hardware.device)
        if epoch != self._place[0]:
            self._order = self._shuffled(np.random.default_rng([settings.seed, epoch]))
        size = self._per_block * settings.batch_size
        chosen = self._used[self._order[block * size : (block + 1) * size]]

        pixels = as_floats(self._dataset.train.images[chosen], device)
        random = np.random.default_rng([settings.seed, epoch, block + 1])
        if settings.augment and not settings.is_transfer:
            pixels = augment(pixels, settings.augment, random)
        if settings.mirror and not settings.is_transfer:
            flipped = torch.from_numpy(random.random(len(pixels)) < 0.5).to(device)
            pixels[flipped] = pixels[flipped].flip(3)
        images = scale_(pixels, self._info.scaling).to(self._dtype)
        labels = torch.from_numpy(self._dataset.train.labels[chosen]).to(device, torch.long)
        self._place = epoch, block
        self._block = list(
            zip(images.split(settings.batch_size), labels.split(settings.batch_size), strict=True)
        )
