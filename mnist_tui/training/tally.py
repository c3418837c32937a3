"""The results of the batches since the last report."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mnist_tui.analysis.margins import Margins
from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.runs.info import RunInfo
from mnist_tui.training.batches import Batch

ROOM = 16_384  # images


@dataclass
class Results:
    """Each list has an entry for each batch."""

    sizes: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    correct: list[int] = field(default_factory=list)
    plain_losses: list[float] = field(default_factory=list)  # only where labels are smoothed


def _cross_entropies(logits: Floats, labels: Ints) -> Floats:
    shifted = np.array(logits.T, order="C")  # classes×N, since sums down columns are the faster
    with np.errstate(all="ignore"):  # a run may have diverged
        shifted -= shifted.max(0)
        return np.asarray(np.log(np.exp(shifted).sum(0)) - shifted[labels, np.arange(len(labels))])


class Tally:
    """Results wait on the device, so that a GPU is not stalled at every step.

    They are copied into fixed buffers, because keeping each step's small tensors alive
    fragments the heap.
    """

    def __init__(self, info: RunInfo, margins: Margins) -> None:
        self._margins = margins
        self._is_smoothed = bool(info.settings.smoothing)
        self._batch_size = min(info.settings.batch_size, info.train_size)
        room = max(ROOM, self._batch_size)
        device = info.hardware.device
        self._losses = torch.empty(room, device=device)
        self._logits = torch.empty(room, len(info.data.classes), device=device)
        self._labels = torch.empty(room, dtype=torch.long, device=device)
        self._samples: list[Ints] = []  # of each batch that is in the buffers
        self._images = 0  # in those batches together
        self._results = Results()

    def add(self, loss: Tensor, logits: Tensor, batch: Batch) -> None:
        start = self._images
        end = self._images + len(batch.labels)
        self._losses[len(self._samples)] = loss
        self._logits[start:end] = logits
        self._labels[start:end] = batch.labels
        self._samples.append(batch.samples)
        self._images = end
        if end + self._batch_size > len(self._labels):
            self._empty_buffers()

    def _empty_buffers(self) -> None:
        if not self._samples:
            return
        logits = self._logits[: self._images].cpu().numpy()
        labels = self._labels[: self._images].cpu().numpy()
        sizes = np.array(list(map(len, self._samples)))
        starts = sizes.cumsum() - sizes

        results = self._results
        results.sizes += sizes.tolist()
        results.losses += self._losses[: len(sizes)].tolist()
        results.correct += np.add.reduceat(logits.argmax(1) == labels, starts, dtype=int).tolist()
        if self._is_smoothed:
            sums = np.add.reduceat(_cross_entropies(logits, labels), starts, dtype=float)
            results.plain_losses += (sums / sizes).tolist()
        self._margins.add("train", np.concatenate(self._samples), logits, labels)
        self._samples = []
        self._images = 0

    def take(self) -> Results:
        """The tally starts again."""
        self._empty_buffers()
        taken = self._results
        self._results = Results()
        return taken
