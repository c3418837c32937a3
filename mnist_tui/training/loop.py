"""The one training loop. The app, `train`, `resume` and `sweep` only consume its events."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import nn

from mnist_tui.analysis.scores import sample_losses
from mnist_tui.arrays import Floats, Ints, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import training_split
from mnist_tui.errors import SettingError
from mnist_tui.events import Changed, Epoch, Preview, Status, Steps
from mnist_tui.runs.checkpoint import Checkpoint, Position
from mnist_tui.runs.recorder import Recorder
from mnist_tui.schedules import SCHEDULES, Span
from mnist_tui.training import hardware
from mnist_tui.training.batches import Batches
from mnist_tui.training.evaluation import logits_of
from mnist_tui.training.learner import Learner
from mnist_tui.training.tally import Tally

REPORT_SECONDS = 0.3
SAVE_SECONDS = 30.0


class DivergedError(Exception):
    """A loss, weight or logit is no longer a finite number."""


class Loop:
    def __init__(
        self, model: nn.Module, dataset: Dataset, recorder: Recorder, saved: Checkpoint | None
    ) -> None:
        self.recorder, self.history = recorder, recorder.history
        self.between: Callable[[], None] = lambda: None  # called between batches
        info = self.history.info
        hardware.tune_process(info.hardware.threads)
        self.learner = Learner(model, info.settings, info.hardware)
        if saved:
            self.learner.restore(saved)
        self._position = saved.header.position if saved else Position()

        self._dataset = dataset
        used, self._held_out = training_split(len(dataset.train_labels), info.settings)
        self._batches = Batches(dataset, used, info, self.learner.input_type)
        self._span = Span(info.settings.epochs * info.steps_per_epoch)
        for change in self.history.changes:
            self._stretch_schedule(change)
        self._random = hardware.generator(torch.device(info.hardware.device))
        self._first_seed = int(np.random.SeedSequence(info.settings.seed).generate_state(1)[0])

        self._tally = Tally(info)
        self._unreported_seconds = 0.0
        self._saved_at = perf_counter()

    @property
    def step(self) -> int:
        """The number of batches trained so far."""
        return self._position.step

    def train(self, should_stop: Callable[[], bool]) -> None:
        """Train until the run ends, or until `should_stop` says so before some batch."""
        try:
            while self.step < self.history.total_steps and not should_stop():
                self._train_batch()
                if self.step % self.history.info.steps_per_epoch == 0:
                    self._end_epoch()
                elif perf_counter() - self._saved_at > SAVE_SECONDS:
                    self._save()
                elif self._unreported_seconds > REPORT_SECONDS:
                    self._report_steps()
                self.between()
            self._report_steps()
            if self.step >= self.history.total_steps:
                self.recorder.record(Status("finished"))
        except DivergedError:
            self._diverge()

    def _train_batch(self) -> None:
        began, step, settings = perf_counter(), self.step, self.history.settings
        images, labels = self._batches.at(step)
        rate = settings.lr * SCHEDULES[settings.schedule](self._span.progress(step))
        self._random.manual_seed(self._first_seed + step)  # dropout depends on the step alone
        loss, logits = self.learner.learn(images, labels, rate, settings)
        self._position.step += 1
        self._tally.add(loss, logits, labels)
        self._unreported_seconds += perf_counter() - began

    def _report_steps(self) -> None:
        began, position = perf_counter(), self._position
        losses, sizes, correct = self._tally.take()
        if not losses:
            return
        position.correct += correct
        for loss, size in zip(losses, sizes, strict=True):
            position.loss_sum += loss * size  # in order, wherever the reports fall
        seconds = self._unreported_seconds + perf_counter() - began
        position.seconds += seconds
        self._unreported_seconds = 0.0

        good = next((i for i, loss in enumerate(losses) if not math.isfinite(loss)), len(losses))
        images = sum(sizes)
        self.recorder.record(Steps(self.history.step + good, tuple(losses[:good]), images, seconds))
        if good < len(losses):
            raise DivergedError

    def _end_epoch(self) -> None:
        self._report_steps()
        began, data, position = perf_counter(), self._dataset, self._position
        logits, loss, right = self._evaluate(data.test_images, data.test_labels)
        validation_loss = validation_accuracy = None
        if len(held := self._held_out):
            _, validation_loss, hits = self._evaluate(
                data.train_images[held], data.train_labels[held]
            )
            validation_accuracy = hits / len(held)
        row = Epoch(
            epoch=len(self.history.epochs) + 1,
            train_loss=position.loss_sum / self.history.info.train_size,
            train_accuracy=position.correct / self.history.info.train_size,
            test_loss=loss,
            test_accuracy=right / len(logits),
            mistakes=len(logits) - right,
            seconds=position.seconds,
            eval_seconds=perf_counter() - began,
            validation_loss=validation_loss,
            validation_accuracy=validation_accuracy,
        )
        self.recorder.record_epoch(row, logits)
        self._position = Position(position.step)
        self._save()

    def _evaluate(self, images: Pixels, labels: Ints) -> tuple[Floats, float, int]:
        """The logits, the mean loss and the number right."""
        logits = logits_of(self.learner.model, images, self.history.info.scaling, self.between)
        if not np.isfinite(logits).all():
            raise DivergedError
        loss = sample_losses(logits, labels, self.history.settings).mean()
        return logits, float(loss), int((logits.argmax(1) == labels).sum())

    def _save(self) -> None:
        self._report_steps()
        if not self.learner.is_finite():
            raise DivergedError  # and keep the last good checkpoint
        self.recorder.save(self.learner.tensors(), self._position)
        self._saved_at = perf_counter()

    def _diverge(self) -> None:
        rate = self.history.settings.lr
        message = (
            f"The loss stopped being a finite number at step {self.history.step + 1:,}. "
            f"Try a lower rate than {rate:g}, such as {min(rate / 10, 0.01):g}."
        )
        self.recorder.record(Status("diverged", message))

    def save(self, preview: bool = False) -> None:
        """Write a checkpoint. With `preview`, also evaluate the model as it stands mid-epoch."""
        try:
            self._save()
            step, data = self.step, self._dataset
            if preview and (step == 0 or step % self.history.info.steps_per_epoch):
                logits, loss, right = self._evaluate(data.test_images, data.test_labels)
                self.recorder.announce(Preview(step, loss, right / len(logits), logits))
        except DivergedError:
            self._diverge()

    def change(self, values: dict[str, Any]) -> None:
        """Go on with a new rate, momentum, weight decay or number of epochs."""
        if values.get("epochs", math.inf) < self.history.epoch:
            raise SettingError("epochs", f"this run is already in epoch {self.history.epoch}")
        change = Changed(self.step, values)
        self.recorder.record(change)
        self._stretch_schedule(change)
        self.save()

    def _stretch_schedule(self, change: Changed) -> None:
        if "epochs" in change.values:
            end = change.values["epochs"] * self.history.info.steps_per_epoch
            self._span = self._span.moved(change.step, end)
