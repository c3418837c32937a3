"""The one training loop. It owns its position and settings, and yields what happens."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from time import perf_counter
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.margins import Margins
from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import parts_of
from mnist_tui.errors import DivergedError, SettingError
from mnist_tui.models.inputs import as_pixels
from mnist_tui.models.logits import logits_in_chunks
from mnist_tui.models.pretrained import TransferModel
from mnist_tui.runs import events
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.events import Changed, Event, Position
from mnist_tui.runs.info import RunInfo, Scaling
from mnist_tui.settings.schedules import SCHEDULES, Span
from mnist_tui.training import devices
from mnist_tui.training.batches import Batches
from mnist_tui.training.features import features_of
from mnist_tui.training.learner import Learner
from mnist_tui.training.tally import Tally
from mnist_tui.training.watcher import MOST_IMAGES, Watcher

REPORT_SECONDS = 0.3
SAVE_SECONDS = 30.0


class Loop:
    def __init__(
        self,
        model: nn.Module,
        dataset: Dataset,
        info: RunInfo,
        saved: Checkpoint | None = None,
        past: Sequence[Changed | events.Epoch] = (),
        planned: Sequence[Changed] = (),
    ) -> None:
        """A loop at step 0, or at `saved` after its `past`. It makes `planned` edits in time."""
        torch.set_num_threads(info.hardware.threads)
        self.info = info
        self.settings = info.settings
        self.model = model
        self._backbone = model.backbone if isinstance(model, TransferModel) else None
        trained = model.head if isinstance(model, TransferModel) else model
        self.learner = Learner(trained, info.settings, info.hardware)
        if saved:
            self.learner.restore(saved)
        self._position = copy(saved.header.position) if saved else Position()
        self._span = Span(info.settings.epochs * info.steps_per_epoch)
        self._planned = list(planned)
        self._changed_at = 0
        self._best: events.Epoch | None = None
        for event in past:
            self._apply(event)

        self._dataset = dataset
        self._pixels = dataset.train.images
        self._scaling = info.scaling
        parts = parts_of(dataset, info.settings)
        self._used = parts["train"].positions
        self._unseen = {split: part for split, part in parts.items() if split != "train"}
        sizes = {split: len(part) for split, part in parts.items()}
        self._margins = Margins(sizes, saved.part("margins") if saved else {})
        self._batches = Batches(dataset, self._used, info, self.learner.input_type)
        self._seed_dropout = devices.SEEDERS[info.hardware.device]
        self._first_seed = int(np.random.SeedSequence(info.settings.seed).generate_state(1)[0])
        self._tally = Tally(info, self._margins)
        self._unreported_seconds = 0.0
        self._saved_at = perf_counter()

    @property
    def step(self) -> int:
        """The number of batches trained so far."""
        return self._position.step

    def train(self, should_stop: Callable[[], bool], watch: bool = False) -> Iterator[Event]:
        """Train until the run ends, or until `should_stop` says so before some batch."""
        while True:
            while self._planned and self._planned[0].step <= self.step:
                yield from self._make(self._planned[0])
            if self._is_over or should_stop():
                break
            if self._backbone:
                yield from self.compute_features(should_stop)
                continue
            if watch:
                yield self._watch_batch()
            else:
                self.train_batch(self.learner, self._rate)
            if self.step % self.info.steps_per_epoch == 0:
                yield from self._end_epoch()
            elif perf_counter() - self._saved_at > SAVE_SECONDS:
                yield from self.save()
            elif self._unreported_seconds > REPORT_SECONDS:
                yield from self._report_steps()
            yield events.Tick()
        yield from self._report_steps()
        if self._is_over:
            yield events.Status("finished", self._early_stop())

    def one_batch(self) -> Iterator[Event]:
        step = self.step
        yield from self.train(lambda: self.step > step, watch=True)

    def compute_features(self, should_stop: Callable[[], bool] = lambda: False) -> Iterator[Event]:
        """Put a frozen network's features in the images' place, once, unless stopped on the way."""
        if self._backbone is None:
            return
        began = perf_counter()
        backbone = self._backbone.on(self.info.hardware.device)
        work = features_of(backbone, self._dataset, self.info.hardware.shards, should_stop)
        if not (features := (yield from work)):
            return
        self._dataset = features
        self._backbone = None
        self._scaling = Scaling(0, 1)
        info = msgspec.structs.replace(self.info, scaling=self._scaling)
        self._batches = Batches(self._dataset, self._used, info, self.learner.input_type)
        self._unreported_seconds += perf_counter() - began

    @property
    def _is_over(self) -> bool:
        return self.step >= self._span.end or bool(self._early_stop())

    def _early_stop(self) -> str:
        """Why the run ends before its last epoch, if it does."""
        if self.settings.patience and self._best and self.step < self._span.end:
            per_epoch = self.info.steps_per_epoch  # an edit gets as much patience as a new best
            since = max(self._best.epoch, -(-self._changed_at // per_epoch))
            if self.step >= (since + self.settings.patience) * per_epoch:
                return (
                    f"It stopped early: validation has not improved since epoch {self._best.epoch}."
                )
        return ""

    @property
    def _rate(self) -> float:
        return self.settings.lr * SCHEDULES[self.settings.schedule](self._span.progress(self.step))

    def train_batch(self, learner: Learner | Watcher, rate: float) -> Tensor:
        """Returns the batch's loss."""
        began = perf_counter()
        step = self.step
        settings = self.settings
        images, labels = self._batches.at(step)
        self._seed_dropout(self._first_seed + step)  # so that it depends on the step alone
        loss, logits = learner.learn(images, labels, rate, settings)
        self._position.step += 1
        self._tally.add(loss, logits, labels, self._batches.samples(step))
        self._unreported_seconds += perf_counter() - began
        return loss

    def _watch_batch(self) -> events.Stepped:
        step = self.step
        watcher = Watcher(self.learner)
        self.train_batch(watcher, self._rate)
        if self.settings.is_transfer:  # whose batch holds features
            pixels = self._pixels[self._used[self._batches.samples(step)[:MOST_IMAGES]]]
        else:
            pixels = as_pixels(self._batches.at(step)[0][:MOST_IMAGES], self._scaling)
        self._seed_dropout(self._first_seed + step)
        return events.Stepped(watcher.report(self.step, pixels))

    def _report_steps(self) -> Iterator[Event]:
        began = perf_counter()
        position = self._position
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
        last_good = self.step - len(losses) + good
        yield events.Steps(last_good, tuple(losses[:good]), sum(sizes), seconds)
        if good < len(losses):
            raise DivergedError(last_good + 1, self.settings.lr)

    def _end_epoch(self) -> Iterator[Event]:
        yield from self._report_steps()
        began = perf_counter()
        position = self._position
        scored: dict[str, Evaluation] = {}
        for split, part in self._unseen.items():
            images = parts_of(self._dataset, self.settings)[split].images()  # or their features
            if found := (yield from self._evaluate(images, part.labels)):
                scored[split] = found
                self._margins.add(split, np.arange(len(part)), found.logits, found.labels)
        test = scored["test"]
        validation = scored.get("validation")
        row = events.Epoch(
            epoch=self.info.epoch_of(self.step),
            train_loss=position.loss_sum / self.info.train_size,
            train_accuracy=position.correct / self.info.train_size,
            test_loss=test.loss,
            test_accuracy=test.accuracy,
            mistakes=test.mistakes,
            seconds=position.seconds,
            validation_loss=validation.loss if validation else None,
            validation_accuracy=validation.accuracy if validation else None,
            balanced_accuracy=test.balanced_accuracy if self.info.data.is_unbalanced else None,
            eval_seconds=perf_counter() - began,
        )
        yield events.Logits(row.epoch, test.logits)
        yield row
        self._apply(row)
        self._position = Position(position.step)
        yield from self.save()

    def _evaluate(
        self, images: Pixels, labels: Ints, should_stop: Callable[[], bool] = lambda: False
    ) -> Generator[Event, None, Evaluation | None]:
        chunks = []
        for chunk in logits_in_chunks(
            self.learner.model, images, self._scaling, self.info.hardware.shards
        ):
            if should_stop():
                return None
            if not np.isfinite(chunk).all():
                raise DivergedError(self.step + 1, self.settings.lr)
            chunks.append(chunk)
            yield events.Tick()
        return Evaluation(np.concatenate(chunks), labels, self.settings)

    def save(self, keep: bool = False) -> Iterator[Event]:
        yield from self._report_steps()
        if not self.learner.is_finite():  # the last good checkpoint stays
            raise DivergedError(self.step + 1, self.settings.lr)
        is_epoch = self.step > 0 and self.step % self.info.steps_per_epoch == 0
        margins = {f"margins/{split}": each for split, each in self._margins.totals.items()}
        yield events.Snapshot(self._position, self.learner.tensors() | margins, keep or is_epoch)
        self._saved_at = perf_counter()

    def preview(self, should_stop: Callable[[], bool] = lambda: False) -> Iterator[Event]:
        """Save, and evaluate the model as it stands, unless an epoch's end has just done so."""
        yield from self.save(keep=True)
        # Before a frozen network's features have been computed, that would take too long.
        if (self.step == 0 or self.step % self.info.steps_per_epoch) and not self._backbone:
            data = self._dataset
            if test := (yield from self._evaluate(data.test.images, data.test.labels, should_stop)):
                yield events.Preview(self.step, test.loss, test.accuracy, test.logits)

    def checked(self, values: dict[str, Any]) -> dict[str, Any]:
        """Those of `values` that are new. Raises if the run can't go on with them."""
        if values.get("epochs", math.inf) < (epoch := self.info.epoch_of(self.step)):
            raise SettingError("epochs", f"this run is already in epoch {epoch}")
        self.info.check_patience(values.get("patience", 0))
        is_new = {k: value != getattr(self.settings, k) for k, value in values.items()}
        return {k: value for k, value in values.items() if is_new[k] or self._early_stop()}

    def change(self, values: dict[str, Any]) -> Iterator[Event]:
        """Go on with a new rate, momentum, weight decay, patience or number of epochs."""
        if new := self.checked(values):
            yield from self._make(Changed(self.step, new))

    def _make(self, change: Changed) -> Iterator[Event]:
        yield from self._report_steps()
        self._planned = events.still_planned(self._planned, change)
        self._apply(change)
        yield change
        yield from self.save(keep=True)

    def _apply(self, event: Changed | events.Epoch) -> None:
        if isinstance(event, events.Epoch):
            self._best = events.better(self._best, event)
        else:
            self.settings = self.settings.changed(event.values)
            self._changed_at = event.step
            end = self.settings.epochs * self.info.steps_per_epoch
            self._span = self._span.moved(event.step, end)
