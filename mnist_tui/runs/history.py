"""A run's history: the fold of its events. Live and stored runs are the same object."""

import shlex
from collections import deque
from functools import cached_property

import numpy as np

from mnist_tui.analysis.curve import Curve
from mnist_tui.analysis.selection import Evaluation
from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.runs import events
from mnist_tui.runs.events import UNDER_WAY, Changed, Epoch, Event, Preview, State, Steps
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.hints import hint
from mnist_tui.system.storage import runs_folder
from mnist_tui.text.figures import counted, percent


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
        self.curve = Curve()
        self.epochs: list[Epoch] = []
        self.changes: list[Changed] = []
        self.preview: Preview | None = None
        self._unsaved: dict[int, Floats] = {}
        self._recent: deque[tuple[int, float]] = deque(maxlen=10)  # images, seconds
        self.log_length = 0  # bytes of the log folded so far
        self._tail = b""  # the last of them

    def apply(self, event: Event) -> None:
        match event:
            case Steps():
                self.curve.extend(event.losses)
                self._recent.append((event.images, event.seconds))
            case Epoch():
                self.epochs.append(event)
                self.preview = None
            case Changed():
                self.changes.append(event)
                self.settings = self.settings.changed(event.values)
            case events.Status():
                self.state, self.message = event.state, event.message
            case Preview():
                self.preview = event
            case events.Logits():
                self._unsaved[event.epoch] = event.logits

    def _fold(self, lines: bytes) -> None:
        records = self.folder.records(lines)
        with self.folder.reading(self.folder.log_file):
            for record in records:
                self.apply(record)
                if (isinstance(record, Steps) and record.step != self.step) or (
                    isinstance(record, Epoch) and record.epoch != len(self.epochs)
                ):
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
        counts = self.step, len(self.epochs), len(self.changes), self.preview and self.preview.step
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

    def hint(self) -> str:
        return hint(self.epochs, self.settings, np.bincount(self.labels).max() / len(self.labels))

    @property
    def step(self) -> int:
        return self.curve.length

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

    def result(self) -> str:
        """How the run stands, in one line."""
        line = f"{self.name}: {self.state}"
        if self.epochs:
            last = self.epochs[-1]
            line += (
                f", {percent(last.test_accuracy)} test accuracy "
                f"({counted(last.mistakes, 'mistake')}) after {counted(last.epoch, 'epoch')}"
            )
        return f"{line}. {self.message}".strip()

    def way_on(self) -> str:
        """How to go on with a run that has been stopped."""
        if self.state != "stopped":
            return ""
        is_stored = self.folder.path.parent == runs_folder() and not self.name.startswith("-")
        words = ["mnist-tui", "resume", self.name if is_stored else str(self.folder.path)]
        consent = ["--model", self.settings.model] if self.settings.own_model else []
        return f"Go on with: {shlex.join(words + consent)}"


def open_history(folder: RunFolder) -> History:
    """A stored run as it stands. One whose process has died reads as stopped."""
    history = History(folder)
    history.follow()
    return history
