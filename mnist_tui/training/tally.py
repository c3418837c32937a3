"""The results of the batches since the last report."""

import torch
from torch import Tensor

from mnist_tui.runs.info import RunInfo

ROOM = 16_384  # images


class Tally:
    """Results wait on the device, so that a GPU is not stalled at every step.

    They are copied into fixed buffers, because keeping each step's small tensors alive
    fragments the heap.
    """

    def __init__(self, info: RunInfo) -> None:
        self._batch_size = min(info.settings.batch_size, info.train_size)
        room, device = max(ROOM, self._batch_size), info.hardware.device
        self._loss_buffer = torch.empty(room, device=device)
        self._logits = torch.empty(room, len(info.data.classes), device=device)
        self._labels = torch.empty(room, dtype=torch.long, device=device)
        self._steps = self._images = 0  # in the buffers
        self._losses: list[float] = []
        self._sizes: list[int] = []
        self._correct = 0

    def add(self, loss: Tensor, logits: Tensor, labels: Tensor) -> None:
        start, end = self._images, self._images + len(labels)
        self._loss_buffer[self._steps] = loss
        self._logits[start:end], self._labels[start:end] = logits, labels
        self._sizes.append(end - start)
        self._steps, self._images = self._steps + 1, end
        if end + self._batch_size > len(self._labels):
            self._empty_buffers()

    def _empty_buffers(self) -> None:
        self._losses += self._loss_buffer[: self._steps].tolist()
        predicted = self._logits[: self._images].argmax(1)
        self._correct += int((predicted == self._labels[: self._images]).sum())
        self._steps = self._images = 0

    def take(self) -> tuple[list[float], list[int], int]:
        """Each batch's loss and size, and how many images were right. The tally starts again."""
        self._empty_buffers()
        taken = self._losses, self._sizes, self._correct
        self._losses, self._sizes, self._correct = [], [], 0
        return taken
