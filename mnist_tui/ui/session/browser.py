"""Which sample is in view, out of which selection, of which run, as of which epoch."""

import time
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from mnist_tui.analysis.evaluation import Evaluation, scores
from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.selection import FILTERS, Outcomes, Rival, Selection
from mnist_tui.data.arrays import Floats, Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import Part, parts_of
from mnist_tui.errors import InputError
from mnist_tui.inference.questions import Audit, Score
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import DATASETS, Settings
from mnist_tui.settings.losses import LOSSES, Loss
from mnist_tui.ui.session.loading import DatasetLoader
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.worker.protocol import Answer

NEVER = np.iinfo(np.int32).max
PULSE_SECONDS = 0.6

SplitLogits = tuple[str, Floats]  # a split's name, and the logits of its images
SCORES: Topic[SplitLogits] = Topic("scores")
AUDIT: Topic[list[Finding]] = Topic("audit")


@lru_cache(maxsize=2)
def _parts(data: Dataset, run: History | None) -> dict[str, Part]:
    return parts_of(data, run.info.settings if run else None)


class Browser:
    def __init__(self) -> None:
        self.selection = Selection()
        self.split = "test"
        self.sample = 0  # its index in the split
        self.epoch: int | None = None  # None follows the latest evaluation
        self.other: Rival | None = None  # the run that this one is compared with
        self.run: History | None = None
        self.loader: DatasetLoader | None = None  # of the run's images, or else the form's
        self.labels: Ints = np.empty(0, int)
        self.evaluation: Evaluation | None = None
        self.problem = ""
        self.news = ""
        self._scored: Answer[SplitLogits] | None = None  # for a split whose logits are not stored
        self._audited: Answer[list[Finding]] | None = None
        self._indices: Ints | None = None
        self._source: object = None
        self._rank = 0  # where the sample last stood in the selection
        self._first_right: Ints = np.empty(0, int)  # the epoch in which each sample first was
        self._scanned = 0  # epochs

    def look_at(self, run: History | None, loader: DatasetLoader | None) -> None:
        """Turn to another run or test set. On the same images, the sample and the filters stay."""
        self.loader = loader
        labels = run.labels if run else self.data.test.labels if self.data else np.empty(0, int)
        if not np.array_equal(labels, self.labels):
            self.selection = Selection()
            self.sample = 0
            self._rank = 0
        if FILTERS[self.selection.show].needs in ("other", "audit"):
            self.selection = Selection()
        self.split = "test"
        self._scored = None
        self._audited = None
        self.run = run
        self.labels = labels
        self.epoch = None
        self.other = None
        self._first_right = np.full(len(labels), NEVER)
        self._scanned = 0
        self._source = object()
        self.update()

    def next_split(self) -> None:
        if self.data is None:
            raise InputError("this run's images are not at hand")
        parts = _parts(self.data, self.run)
        self.split = list(parts)[(list(parts).index(self.split) + 1) % len(parts)]
        self.labels = parts[self.split].labels
        self._scored = None
        self.sample = 0
        self.update()
        is_for_test = FILTERS[self.selection.show].needs in ("past", "other")
        self.select(Selection() if is_for_test else self.selection)

    def queries(self) -> list[Query]:
        """Only the test set's logits are stored."""
        if self.step is None:
            return []
        wanted = []
        if self.split != "test":
            wanted.append(SCORES.query(partial(Score, self.split), key=self.split))
        if FILTERS[self.selection.show].needs == "audit":
            wanted.append(AUDIT.query(Audit))
        return wanted

    def take(
        self, scored: Answer[SplitLogits] | None, audited: Answer[list[Finding]] | None
    ) -> None:
        """The newest answers to `queries`."""
        if scored and scored.value and scored.value[0] == self.split:
            self._scored = scored
        if audited is not self._audited:
            is_first = self._audited is None
            self._audited = audited
            self._indices = None
            if audited and is_first:
                self.select(self.selection)

    def update(self) -> None:
        """Take up a newer evaluation, if there is one. The sample in view stays."""
        run = self.run
        preview = run.preview if run and self.epoch is None else None
        source = (run, self.shown_epoch, preview and preview.step, self.split, self._scored)
        if source == self._source:
            return
        if self._indices is not None and self.rank is not None:
            self._rank = self.rank  # in case the sample drops out
        is_new_split = self.evaluation is None and self._scored is not None
        self._source = source
        self._indices = None
        self.evaluation = None
        self.problem = ""
        try:
            if self.split != "test":
                if run and self._scored and self._scored.value:
                    _, logits = self._scored.value
                    self.evaluation = Evaluation(logits, self.labels, run.settings)
            elif run and preview:
                self.evaluation = Evaluation(preview.logits, self.labels, run.settings)
            elif run and self.shown_epoch:
                self.evaluation = run.evaluation(self.shown_epoch)
        except InputError as error:
            self.problem = str(error)
        if is_new_split and self.selection != Selection():
            self.select(self.selection)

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
    def part(self) -> Part | None:
        return (
            _parts(self.data, self.run if self.split != "test" else None)[self.split]
            if self.data
            else None
        )

    @property
    def image(self) -> Pixels | None:
        return self.part.images(self.sample) if self.part and self.sample < len(self.part) else None

    def source(self, sample: int) -> str:
        """Where a sample came from. In a built-in dataset, its number says as much."""
        named = self.run.settings.dataset if self.run else self.loader and self.loader.source[0]
        is_own = named not in DATASETS
        return (
            str(self.part.source(sample) or "")
            if self.part and is_own and sample < len(self.part)
            else ""
        )

    @property
    def findings(self) -> list[Finding]:
        """The audit's, in every split."""
        if self._audited is None or self._audited.value is None:
            return []
        return self._audited.value

    @property
    def remark(self) -> str:
        """What the audit says of the sample."""
        kinds = ("label",) if self.selection.show == "suspect" else ("leak", "duplicate")
        here = self.split, self.sample
        return next(
            (f.remark for f in self.findings if (f.split, f.index) == here and f.finding in kinds),
            "",
        )

    @property
    def state(self) -> object:
        """Differs whenever what is in view does."""
        looking = self.sample, self.selection, self.other, self.epoch, len(self.labels)
        asked = self.split, self._audited, self.news
        return self.data, self.loader and self.loader.problem, self.evaluation, looking, asked

    def why_empty(self) -> str:
        """Why there is no sample to look at, if there is none."""
        if not len(self.labels) or not self.classes:
            has_failed = self.loader and self.loader.problem
            return "No images to show." if has_failed else "Reading the images."
        if not len(self.indices):
            if FILTERS[self.selection.show].needs == "audit" and not (
                self._audited and self._audited.value is not None
            ):
                return self.news or "Auditing."
            wanted = self.selection.describe(self.classes)
            return f"No {self.split} image matches “{wanted}”. 0 shows all."
        return ""

    def why_no_image(self) -> str:
        return self.why_empty() or "This run's images are not at hand." * (self.image is None)

    def require_evaluation(self) -> None:
        if self.evaluation is None:
            if self.step is not None and self.split != "test":
                raise InputError(f"the {self.split} images have not been scored yet")
            raise InputError("nothing has been evaluated yet: train an epoch, or start and pause")

    @property
    def shown_epoch(self) -> int:
        latest = len(self.run.epochs) if self.run else 0
        return min(self.epoch or latest, latest)

    @property
    def step(self) -> int | None:
        """That of the weights whose evaluation is in view."""
        if self.run is None:
            return None
        preview = self.run.preview if self.epoch is None else None
        return preview.step if preview else self.shown_epoch * self.run.info.steps_per_epoch or None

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
            return "untrained" if self.step is None else "scoring"
        if self._scored:
            return self.weights(self._scored.step)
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
                found = [each for each in self.findings if each.split == self.split]
                outcomes = Outcomes(self.evaluation, self._right_before, self.other, found)
                self._indices = self.selection.indices(outcomes)
        return self._indices

    @property
    def rank(self) -> int | None:
        """The sample's place in the selection, or None if it has dropped out."""
        found = np.flatnonzero(self.indices == self.sample)
        return int(found[0]) if len(found) else None

    def describe(self) -> str:
        """What is being browsed, such as `mistakes 12/441`."""
        if self.why_empty():
            return ""
        selection = self.selection if self.evaluation else Selection(true=self.selection.true)
        place = "–" if self.rank is None else f"{self.rank + 1:,}"
        order = "" if selection.order == "index" else f" · by {selection.order}"
        split = f"{self.split}: " * (self.split != "test")
        return f"{split}{selection.describe(self.classes)} {place}/{len(self.indices):,}{order}"

    def move(self, by: int) -> None:
        if len(self.indices):
            # From a sample that has dropped out, the next is the one that took its place.
            rank = self._rank - (by > 0) if self.rank is None else self.rank
            self._rank = (rank + by) % len(self.indices)
            self.sample = int(self.indices[self._rank])

    def select(self, selection: Selection) -> None:
        self.selection = selection
        self._indices = None
        self._rank = 0
        if len(self.indices):
            self.sample = int(self.indices[0])

    def toggle_mistakes(self) -> None:
        self.require_evaluation()
        if self.selection.show == "mistakes":
            self.selection = replace(self.selection, show="all", order="index")
            self._indices = None
        else:
            self.select(replace(self.selection, show="mistakes", order="confident mistakes"))

    def jump(self, index: int) -> None:
        if not 0 <= index < len(self.labels):
            raise InputError(f"the {self.split} images are numbered 0 to {len(self.labels) - 1:,}")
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
        if self.run is None or not self.run.epochs or self.split != "test":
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
