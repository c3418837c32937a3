"""Which sample is in view, out of which selection, of which run, as of which epoch."""

import time
from dataclasses import replace

import numpy as np

from mnist_tui.analysis.scores import scores
from mnist_tui.analysis.selection import FILTERS, Evaluation, Outcomes, Selection
from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.errors import InputError
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES, Loss
from mnist_tui.ui.session.loading import DatasetLoader

NEVER = np.iinfo(np.int32).max
PULSE_SECONDS = 0.6


class Browser:
    def __init__(self) -> None:
        self.selection = Selection()
        self.sample = 0  # its index in the test set
        self.epoch: int | None = None  # None follows the latest evaluation
        self.other: Evaluation | None = None  # of the run that this one is compared with
        self.run: History | None = None
        self.loader: DatasetLoader | None = None  # of the run's images, or else the form's
        self.labels: Ints = np.empty(0, int)
        self.evaluation: Evaluation | None = None
        self.problem = ""
        self._indices: Ints | None = None
        self._source: object = None
        self._rank = 0  # where the sample last stood in the selection
        self._first_right: Ints = np.empty(0, int)  # the epoch in which each sample first was
        self._scanned = 0  # epochs

    def look_at(self, run: History | None, loader: DatasetLoader | None) -> None:
        """Turn to another run or test set. On the same images, the sample and the filters stay."""
        self.loader = loader
        labels = run.labels if run else self.data.test_labels if self.data else np.empty(0, int)
        if not np.array_equal(labels, self.labels):
            self.selection, self.sample, self._rank = Selection(), 0, 0
        if FILTERS[self.selection.show].needs_other:
            self.selection = Selection()
        self.run, self.labels, self.epoch, self.other = run, labels, None, None
        self._first_right, self._scanned = np.full(len(labels), NEVER), 0
        self._source = object()
        self.update()

    def update(self) -> None:
        """Take up a newer evaluation, if there is one. The sample in view stays."""
        run = self.run
        preview = run.preview if run and self.epoch is None else None
        source = (run, self.shown_epoch, preview and preview.step)
        if source == self._source:
            return
        if self._indices is not None and self.rank is not None:
            self._rank = self.rank  # in case the sample drops out
        self._source, self._indices, self.evaluation, self.problem = source, None, None, ""
        try:
            if run and preview:
                self.evaluation = Evaluation(preview.logits, self.labels, run.settings)
            elif run and self.shown_epoch:
                self.evaluation = run.evaluation(self.shown_epoch)
        except InputError as error:
            self.problem = str(error)

    @property
    def data(self) -> Dataset | None:
        return self.loader.data if self.loader else None

    @property
    def classes(self) -> tuple[str, ...]:
        about = self.run.info.data if self.run else self.data.about if self.data else None
        return about.classes if about else ()

    @property
    def loss(self) -> Loss:
        return LOSSES[self.run.settings.loss if self.run else Settings.loss]

    @property
    def image(self) -> Pixels | None:
        images = self.data.test_images if self.data else ()
        return np.asarray(images[self.sample]) if self.sample < len(images) else None

    @property
    def state(self) -> object:
        """Differs whenever what is in view does."""
        looking = self.sample, self.selection, self.other, self.epoch, len(self.labels)
        return self.data, self.loader and self.loader.problem, self.evaluation, looking

    def why_empty(self) -> str:
        """Why there is no sample to look at, if there is none."""
        if not len(self.labels) or not self.classes:
            has_failed = self.loader and self.loader.problem
            return "No images to show." if has_failed else "Reading the images."
        if not len(self.indices):
            return f"No test image matches “{self.selection.describe(self.classes)}”. 0 shows all."
        return ""

    def why_no_image(self) -> str:
        return self.why_empty() or "This run's images are not at hand." * (self.image is None)

    def require_evaluation(self) -> None:
        if self.evaluation is None:
            raise InputError("nothing has been evaluated yet: train an epoch, or start and pause")

    @property
    def shown_epoch(self) -> int:
        latest = len(self.run.epochs) if self.run else 0
        return min(self.epoch or latest, latest)

    @property
    def step(self) -> int | None:
        """That of the weights whose evaluation is in view."""
        if self.run is None or self.evaluation is None:
            return None
        preview = self.run.preview if self.epoch is None else None
        return preview.step if preview else self.shown_epoch * self.run.info.steps_per_epoch

    def weights(self, step: int) -> str:
        return self.run.info.moment(step) if self.run else ""

    @property
    def pulse(self) -> object:
        """Differs every so often while the run in view trains on. Otherwise it is false."""
        is_moving = self.run is not None and self.run.state == "training" and self.epoch is None
        return is_moving and 1 + time.monotonic() // PULSE_SECONDS

    @property
    def moment(self) -> str:
        """When the evaluation in view was made."""
        if self.run is None or self.evaluation is None:
            return "untrained"
        if self.epoch is not None:
            return f"past epoch {self.shown_epoch}"
        return (
            f"step {self.run.preview.step:,}" if self.run.preview else f"epoch {self.shown_epoch}"
        )

    @property
    def indices(self) -> Ints:
        if self._indices is None:
            if self.evaluation is None:  # only the true class can be told yet
                true = self.selection.true
                self._indices = np.flatnonzero((self.labels == true) | (true is None))
            else:
                outcomes = Outcomes(self.evaluation, self._right_before, self.other)
                self._indices = self.selection.indices(outcomes)
        return self._indices

    @property
    def rank(self) -> int | None:
        """The sample's place in the selection, or None if it has dropped out."""
        found = np.flatnonzero(self.indices == self.sample)
        return int(found[0]) if len(found) else None

    def describe(self) -> str:
        """What is being browsed, such as `mistakes 12/441`."""
        selection = self.selection if self.evaluation else Selection(true=self.selection.true)
        place = "–" if self.rank is None else f"{self.rank + 1:,}"
        order = "" if selection.order == "index" else f" · by {selection.order}"
        return f"{selection.describe(self.classes)} {place}/{len(self.indices):,}{order}"

    def move(self, by: int) -> None:
        if len(self.indices):
            # From a sample that has dropped out, the next is the one that took its place.
            rank = self._rank - (by > 0) if self.rank is None else self.rank
            self._rank = (rank + by) % len(self.indices)
            self.sample = int(self.indices[self._rank])

    def select(self, selection: Selection) -> None:
        self.selection, self._indices, self._rank = selection, None, 0
        if len(self.indices):
            self.sample = int(self.indices[0])

    def toggle_mistakes(self) -> None:
        self.require_evaluation()
        if self.selection.show == "mistakes":
            self.selection, self._indices = replace(self.selection, show="all", order="index"), None
        else:
            self.select(replace(self.selection, show="mistakes", order="confident mistakes"))

    def jump(self, index: int) -> None:
        if not 0 <= index < len(self.labels):
            raise InputError(f"the test images are numbered 0 to {len(self.labels) - 1:,}")
        if index not in self.indices:
            self.select(Selection())
        self.sample = index

    def show_epoch(self, epoch: int | None) -> None:
        self.epoch = epoch
        self.update()

    def move_epoch(self, by: int) -> None:
        if self.run and self.run.epochs:
            wanted = self.shown_epoch + by + (self.epoch is None and self.run.preview is not None)
            self.show_epoch(max(1, wanted) if wanted <= len(self.run.epochs) else None)

    def true_scores(self, most: int) -> list[float]:
        """The sample's true-class score in up to `most` epochs, evenly spread over the run."""
        if self.run is None or not self.run.epochs:
            return []
        count = len(self.run.epochs)
        epochs = np.linspace(count, 1, min(most, count)).round().astype(int)[::-1]
        logits = np.array([self.run.logits(int(epoch))[self.sample].copy() for epoch in epochs])
        return scores(logits, self.run.settings)[:, self.labels[self.sample]].tolist()  # type: ignore[no-any-return]

    def _right_before(self) -> Mask:
        assert self.run
        while self._scanned < self.shown_epoch:
            waiting = np.flatnonzero(self._first_right == NEVER)  # soon only a few
            logits = self.run.logits(self._scanned + 1)[waiting]
            self._scanned += 1
            self._first_right[waiting[logits.argmax(1) == self.labels[waiting]]] = self._scanned
        return self._first_right <= self.shown_epoch
