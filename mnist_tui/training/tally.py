"""The results of the batches since the last report."""

import numpy as np
import torch
from torch import Tensor

from mnist_tui.analysis.margins import Margins
from mnist_tui.data.arrays import Ints
from mnist_tui.runs.info import RunInfo
from mnist_tui.training.batches import Batch

ROOM = 16_384  # images


class Tally:
    """Results wait on the device, so that a GPU is not stalled at every step.

    They are copied into fixed buffers, because keeping each step's small tensors alive
    fragments the heap.
    """

    def __init__(self, info: RunInfo, margins: Margins) -> None:
        self._margins = margins
        self._samples: list[Ints] = []
        self._batch_size = min(info.settings.batch_size, info.train_size)
        room = max(ROOM, self._batch_size)
        device = info.hardware.device
        self._loss_buffer = torch.empty(room, device=device)
        self._logits = torch.empty(room, len(info.data.classes), device=device)
        self._labels = torch.empty(room, dtype=torch.long, device=device)
        self._steps = 0  # whose losses are in the buffer
        self._images = 0  # whose logits and labels are in the buffers
        self._losses: list[float] = []
        self._sizes: list[int] = []
        self._correct = 0

    def add(self, loss: Tensor, logits: Tensor, batch: Batch) -> None:
        self._samples.append(batch.samples)
        start = self._images
        end = self._images + len(batch.labels)
        self._loss_buffer[self._steps] = loss
        self._logits[start:end] = logits
        self._labels[start:end] = batch.labels
        self._sizes.append(end - start)
        self._steps = self._steps + 1
        self._images = end
        if end + self._batch_size > len(self._labels):
            self._empty_buffers()

    def _empty_buffers(self) -> None:
        self._losses += self._loss_buffer[: self._steps].tolist()
        logits, labels = (
            each[: self._images].cpu().numpy() for each in (self._logits, self._labels)
        )
        self._correct += int((logits.argmax(1) == labels).sum())
        if self._samples:
            self._margins.add("train", np.concatenate(self._samples), logits, labels)
        self._steps = 0
        self._images = 0
        self._samples = []

    def take(self) -> tuple[list[float], list[int], int]:
        """Each batch's loss and size, and how many images were right. The tally starts again."""
        self._empty_buffers()
        taken = self._losses, self._sizes, self._correct
        self._losses = []
        self._sizes = []
        self._correct = 0
        return taken
