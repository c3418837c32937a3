"""A run's history: the fold of its events. Live and stored runs are the same object."""

from collections import deque
from functools import cached_property

import numpy as np

from mnist_tui.analysis.curve import Curve
from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.step_report import StepReport
from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.runs import events
from mnist_tui.runs.events import UNDER_WAY, Changed, Epoch, Event, Preview, State, Steps
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.definition import Settings

BLOWN_UP = 10  # times the untrained model's loss


class History:
    def __init__(self, folder: RunFolder, log_length: int | None = None) -> None:
        """Read the run in `folder`, or the first `log_length` bytes of its log."""
        self.folder = folder
        self.info = folder.info()
        self._clear()
        self._fold(folder.log(0, log_length))

    def _clear(self) -> None:
        self.settings = self.info.settings  # in force now, with any edits
        self.state: State = "stopped"
        self.message = ""
        self.curve = Curve()  # of the loss that is trained on
        self.plain_curve = Curve()  # of that loss without its label smoothing, if it has any
        self.error_curve = Curve()  # of the share of each batch that was wrong
        self.epochs: list[Epoch] = []
        self.changes: list[Changed] = []
        self.planned = list(self.info.parent.planned) if self.info.parent else []  # edits to come
        self.best: Epoch | None = None  # on validation
        self.blown_up_at: int | None = None  # the step of a huge loss, unless it has recovered
        self.preview: Preview | None = None
        self.stepped: StepReport | None = None  # the last batch that was trained singly
        self._unsaved: dict[int, Floats] = {}
        self._recent: deque[tuple[int, float]] = deque(maxlen=10)  # images, seconds
        self.log_length = 0  # bytes of the log folded so far
        self._tail = b""  # the last of them

    def apply(self, event: Event) -> None:
        match event:
            case Steps():
                self._extend_curves(event)
                self._recent.append((event.images, event.seconds))
                if not self.blown_up_at:
                    steps = enumerate(event.losses, start=self.step - len(event.losses) + 1)
                    limit = BLOWN_UP * self.curve.first
                    self.blown_up_at = next((step for step, loss in steps if loss > limit), None)
            case Epoch():
                self.epochs.append(event)
                self.error_curve.pad(self.step, 1 - event.train_accuracy)
                self.preview = None
                self.best = events.better(self.best, event)
                if max(event.train_loss, event.test_loss) < self.curve.first:
                    self.blown_up_at = None
            case Changed():
                if self.info.parent and event.step >= self.info.parent.step:
                    self.planned = events.still_planned(self.planned, event)
                self.changes.append(event)
                self.settings = self.settings.changed(event.values)
            case events.Status():
                self.state = event.state
                self.message = event.message
            case Preview():
                self.preview = event
            case events.Stepped():
                self.stepped = event.report
            case events.Logits():
                self._unsaved[event.epoch] = event.logits

    def _extend_curves(self, steps: Steps) -> None:
        """Formats 1 to 4 know only each epoch's accuracy, and no loss without smoothing."""
        if steps.accuracies:
            errors = 1 - np.array(steps.accuracies)
            self.error_curve.pad(self.step, errors.mean())
            self.error_curve.extend(errors)
        if self.plain_curve.length == self.step:
            self.plain_curve.extend(steps.plain_losses)
        self.curve.extend(steps.losses)

    def _fold(self, lines: bytes) -> None:
        records = self.folder.records(lines)
        with self.folder.reading(self.folder.log_file):
            for record in records:
                self.apply(record)
                skips_steps = isinstance(record, Steps) and record.step != self.step
                skips_epochs = isinstance(record, Epoch) and record.epoch != len(self.epochs)
                if skips_steps or skips_epochs:
                    raise ValueError("some lines are missing or doubled")
        self.log_length += len(lines)
        self._tail = (self._tail + lines)[-256:]

    def follow(self) -> bool:
        """Catch up with whichever process writes this run. Returns whether anything changed."""
        before = self.log_length, self._tail, self.state
        is_alive = self.folder.in_use()
        lines = self.folder.log(self.log_length - len(self._tail))
        if lines.startswith(self._tail):
            self._fold(lines[len(self._tail) :])
        else:  # a resume has cut the log back
            self._clear()
            self._fold(self.folder.log())
        if self.state in UNDER_WAY and not is_alive:
            self.state = "stopped"
        return before != (self.log_length, self._tail, self.state)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def revision(self) -> object:
        """Differs whenever anything about the run does."""
        previewed = self.preview.step if self.preview else None
        counts = self.step, len(self.epochs), len(self.changes), previewed
        return self, self.folder, self.state, counts

    @cached_property
    def labels(self) -> Ints:
        return self.folder.labels()

    def logits(self, epoch: int) -> Floats:
        if epoch in self._unsaved:
            return self._unsaved[epoch]
        logits = self.folder.logits(epoch)
        with self.folder.reading(self.folder.logits_file(epoch)):
            if logits.shape != (len(self.labels), len(self.info.data.classes)):
                raise ValueError("it doesn't fit the test set")
        return logits

    def evaluation(self, epoch: int) -> Evaluation:
        return Evaluation(np.array(self.logits(epoch)), self.labels, self.settings)

    @property
    def last(self) -> Epoch | None:
        return self.epochs[-1] if self.epochs else None

    def row_at(self, step: int) -> Epoch | None:
        """The epoch that ended with this step, if one has."""
        epoch, rest = divmod(step, self.info.steps_per_epoch)
        return self.epochs[epoch - 1] if not rest and 0 < epoch <= len(self.epochs) else None

    @property
    def last_good_step(self) -> int:
        """The last epoch's end or edit that was followed by a batch with a sound loss."""
        last_sound_batch = self.blown_up_at - 1 if self.blown_up_at else self.step
        steps = [row.epoch * self.info.steps_per_epoch for row in self.epochs]
        steps += [change.step for change in self.changes]
        return max((step for step in steps if step < last_sound_batch), default=0)

    def settings_at(self, step: int) -> Settings:
        """Those that the batch numbered `step` was trained with."""
        edits = (change.values for change in self.changes if change.step < step)
        return self.info.settings.changed({k: v for values in edits for k, v in values.items()})

    @property
    def step(self) -> int:
        return self.curve.length

    @property
    def evaluated_step(self) -> int | None:
        """That of the last finished epoch."""
        return len(self.epochs) * self.info.steps_per_epoch if self.epochs else None

    @property
    def total_steps(self) -> int:
        return self.settings.epochs * self.info.steps_per_epoch

    @property
    def epoch(self) -> int:
        """The epoch that the latest batch belongs to."""
        return self.info.epoch_of(self.step)

    @property
    def images_per_second(self) -> float:
        seconds = sum(seconds for _, seconds in self._recent)
        return sum(images for images, _ in self._recent) / seconds if seconds else 0.0

    @property
    def seconds_left(self) -> float | None:
        if not self.images_per_second:
            return None
        epochs_left = (self.total_steps - self.step) / self.info.steps_per_epoch
        evaluating = self.epochs[-1].eval_seconds if self.epochs else 0.0
        return epochs_left * (self.info.train_size / self.images_per_second + evaluating)


def open_history(folder: RunFolder) -> History:
    """A stored run as it stands. One whose process has died reads as stopped."""
    history = History(folder)
    history.follow()
    return history
