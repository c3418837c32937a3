"""Which sample is in view, out of which selection, of which run, as of which epoch."""

import time
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.selection import FILTERS, MISTAKES, Outcomes, Rival, Selection
from mnist_tui.data.arrays import Floats, Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import Part, parts_of
from mnist_tui.errors import InputError
from mnist_tui.inference.questions import Audit, Score
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import DATASETS, Settings
from mnist_tui.settings.losses import LOSSES, Loss
from mnist_tui.ui.session.findings import Findings, Sample
from mnist_tui.ui.session.loading import DatasetLoader
from mnist_tui.ui.session.past import Past
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.worker.protocol import Answer

REFRESH_SECONDS = 0.5  # how often a model that is training is asked again

SplitLogits = tuple[str, Floats]  # a split's name, and the logits of its images
SCORES: Topic[SplitLogits] = Topic("scores")
AUDIT: Topic[list[Finding]] = Topic("audit")


@lru_cache(maxsize=2)
def _parts(data: Dataset, run: History | None) -> dict[str, Part]:
    return parts_of(data, run.info.settings if run else None)


class Browser:
    def __init__(self) -> None:
        self.selection = Selection()
        self.is_filter_unasked = False  # it came with the gallery, and not from the user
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
        self.findings = Findings()
        self._scored: Answer[SplitLogits] | None = None  # for a split whose logits are not stored
        self._indices: Ints | None = None
        self._source: object = None  # what the evaluation was made from
        self._toured_to = 0  # the sample that `tour` left in view
        self._rank = 0  # where the sample last stood in the selection
        self._skipped: set[Sample] = set()  # suspects that were passed with no decision
        self._past: Past | None = None

    def look_at(self, run: History | None, loader: DatasetLoader | None) -> None:
        """Turn to another run or test set. On the same images, the sample and the filters stay."""
        self.loader = loader
        if run:
            labels = run.labels
        elif self.data:
            labels = self.data.test.labels
        else:
            labels = np.empty(0, int)
        if not np.array_equal(labels, self.labels):
            self.selection = Selection()
            self.sample = 0
            self._rank = 0
        if FILTERS[self.selection.show].needs in ("other", "audit"):
            self.selection = Selection()
        self._toured_to = self.sample
        self.split = "test"
        self._scored = None
        self.findings = replace(self.findings, answer=None)
        self.run = run
        self.labels = labels
        self.epoch = None
        self.other = None
        self._past = Past(run) if run else None
        self._source = object()
        self.update()

    @property
    def splits(self) -> list[str]:
        if self.data is None or not len(self.data.train):
            return ["test"]
        return list(_parts(self.data, self.run))

    def turn_to_split(self, split: str) -> None:
        assert self.data
        self.split = split
        self.labels = _parts(self.data, self.run)[split].labels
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
        if self.is_auditing:
            wanted.append(AUDIT.query(Audit))
        return wanted

    def take(
        self, scored: Answer[SplitLogits] | None, audited: Answer[list[Finding]] | None
    ) -> None:
        """The newest answers to `queries`."""
        if scored and scored.value and scored.value[0] == self.split:
            self._scored = scored
        if audited is not self.findings.answer:
            is_first = self.findings.answer is None
            self.findings = replace(self.findings, answer=audited)
            self._indices = None
            if audited and is_first and self.is_auditing:
                self.show_findings(self.selection.show)

    def update(self) -> None:
        """Take up a newer evaluation, if there is one. The sample in view stays."""
        run = self.run
        preview = run.preview if run and self.epoch is None else None
        preview_step = preview.step if preview else None
        source = (run, self.shown_epoch, preview_step, self.split, self._scored)
        if source == self._source:
            return
        if self._indices is not None and self.rank is not None:
            self._rank = self.rank  # in case the sample drops out
        is_first = self.evaluation is None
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
        if is_first and self.evaluation and self.is_filtered and self.rank is None:
            self.select(self.selection)

    @property
    def data(self) -> Dataset | None:
        return self.loader.data if self.loader else None

    @property
    def classes(self) -> tuple[str, ...]:
        if self.run:
            return self.run.info.data.classes
        return self.data.about.classes if self.data else ()

    @property
    def loss(self) -> Loss:
        return LOSSES[self.run.settings.loss if self.run else Settings.loss]

    @property
    def part(self) -> Part | None:
        if self.data is None:
            return None
        # The test split is the same for every run, and may be all that is left of a run's data.
        run = None if self.split == "test" else self.run
        return _parts(self.data, run)[self.split]

    @property
    def image(self) -> Pixels | None:
        part = self.part
        if part is None or self.sample >= len(part):
            return None
        return part.images(self.sample)

    def training_part(self) -> Part:
        """The images that the run in view trains on. Its data must have been read."""
        assert self.data
        return _parts(self.data, self.run)["train"]

    def source(self, sample: int) -> str:
        """Where a sample came from. In a built-in dataset, its number says as much."""
        if self.loader is None:
            return ""
        dataset = self.run.settings.dataset if self.run else self.loader.source[0]
        part = self.part
        if dataset in DATASETS or part is None or sample >= len(part):
            return ""
        return str(part.source(sample) or "")

    @property
    def is_auditing(self) -> bool:
        return FILTERS[self.selection.show].needs == "audit"

    @property
    def undecided(self) -> list[Finding]:
        """The findings that are being browsed, in every split."""
        found = self.findings.undecided(self.selection.show)
        if self.selection.true is None:
            return found
        return [each for each in found if each.label == self.classes[self.selection.true]]

    @property
    def finding(self) -> Finding | None:
        """What the audit says of the sample."""
        return self.findings.about((self.split, self.sample), self.selection.show)

    @property
    def remark(self) -> str:
        """The user's decision on the sample, or else the audit's finding."""
        if decision := self.findings.decided.get((self.split, self.sample)):
            return decision
        return self.finding.remark if self.finding else ""

    def take_decisions(self, decided: dict[Sample, str]) -> None:
        if decided != self.findings.decided:
            self._rank = self.rank if self.rank is not None else self._rank
            self.findings = replace(self.findings, decided=decided)
            self._indices = None

    def show_findings(self, show: str) -> None:
        """Through one of the audit's filters."""
        self.select(Selection(show))
        self._skipped = set()
        if self._is_by_suspicion and self.undecided:
            self._turn_to(self.undecided[0])
        elif not len(self.indices):
            self.go_to_undecided()

    @property
    def _is_by_suspicion(self) -> bool:
        """Suspects are ranked across the splits, so going through them takes in every split."""
        return self.selection == Selection("suspect", true=self.selection.true)

    def _turn_to(self, finding: Finding) -> None:
        if finding.split != self.split:
            self.turn_to_split(finding.split)
        self.sample = finding.index

    def _next_suspect(self) -> Finding:
        """The worst that is left, but those that the user has skipped wait until the end."""
        return min(self.undecided, key=self._is_skipped)

    def _is_skipped(self, finding: Finding) -> bool:
        return (finding.split, finding.index) in self._skipped

    def go_to_undecided(self) -> None:
        """On to the next image of the selection that has no decision, in any split if need be."""
        if self._is_by_suspicion and self.undecided:
            self._turn_to(self._next_suspect())
            return
        if self.is_auditing and not len(self.indices) and self.undecided:
            self.turn_to_split(self.undecided[0].split)
            return
        for _ in range(min(len(self.indices), len(self.findings.decided) + 1)):
            self.move(1)
            if (self.split, self.sample) not in self.findings.decided:
                return

    @property
    def state(self) -> object:
        """Differs whenever what is in view does."""
        looking = self.sample, self.selection, self.other, self.epoch, len(self.labels)
        asked = self.split, self.findings, self.news
        return self.data, self.loading_problem, self.evaluation, looking, asked

    @property
    def loading_problem(self) -> str:
        """Why the images could not be read, if they could not."""
        return self.loader.problem if self.loader else ""

    def why_empty(self) -> str:
        """Why there is no sample to look at, if there is none."""
        if not len(self.labels) or not self.classes:
            return "No images to show." if self.loading_problem else "Reading the images."
        if not len(self.indices):
            if self.is_auditing and not self.findings.have_come:
                return self.news or "Auditing."
            is_all_decided = not self.findings.undecided(self.selection.show)
            if self.is_auditing and self.findings.decided and is_all_decided:
                return "Nothing is left to decide. t trains again with your corrections."
            wanted = self.selection.describe(self.classes)
            return f"No {self.split} image matches “{wanted}”. f chooses others."
        return ""

    def why_no_image(self) -> str:
        if reason := self.why_empty():
            return reason
        return "This run's images are not at hand." if self.image is None else ""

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
        if self.epoch is None and self.run.preview:
            return self.run.preview.step
        if not self.shown_epoch:
            return None
        return self.shown_epoch * self.run.info.steps_per_epoch

    def weights(self, step: int) -> str:
        return self.run.info.moment(step) if self.run else ""

    @property
    def refresh_count(self) -> int | None:
        """Goes up every so often while the run in view trains on. Otherwise it is None."""
        if self.run is None or self.run.state != "training" or self.epoch is not None:
            return None
        return int(time.monotonic() / REFRESH_SECONDS)

    @property
    def moment(self) -> str:
        """When the evaluation in view was made."""
        if self.run is None or self.evaluation is None:
            return "untrained" if self.step is None else "scoring"
        if self._scored:
            return self.weights(self._scored.step)
        if self.epoch is not None:
            return f"past epoch {self.shown_epoch}"
        if self.run.preview:
            return f"step {self.run.preview.step:,}"
        return f"epoch {self.shown_epoch}"

    @property
    def indices(self) -> Ints:
        if self._indices is None:
            flagged = [each.index for each in self.undecided if each.split == self.split]
            if self.evaluation is None:  # only the audit and the true class can tell yet
                chosen = np.array(flagged, int) if self.is_auditing else np.arange(len(self.labels))
                if self.selection.true is not None:
                    chosen = chosen[self.labels[chosen] == self.selection.true]
                self._indices = chosen
            else:
                outcomes = Outcomes(self.evaluation, self._right_before, self.other, flagged)
                self._indices = self.selection.indices(outcomes)
        return self._indices

    @property
    def rank(self) -> int | None:
        """The sample's place in the selection, or None if it has dropped out."""
        found = np.flatnonzero(self.indices == self.sample)
        return int(found[0]) if len(found) else None

    def describe(self) -> str:
        """The sample's split, any remark on it, and its place: `train: kept · mistakes 12/441`."""
        if self.why_empty():
            return ""
        split = "" if self.split == "test" else f"{self.split}: "
        return split + " · ".join(filter(None, (self.remark, self._place)))

    @property
    def _place(self) -> str:
        if self.is_auditing:
            return f"{len(self.undecided):,} left"  # in all the splits
        decided = [sample for its, sample in self.findings.decided if its == self.split]
        if self.is_filtered and (done := np.isin(self.indices, decided).sum()):
            return f"{self.selection.describe(self.classes)}: {len(self.indices) - done:,} left"
        selection = self.selection if self.evaluation else Selection(true=self.selection.true)
        place = "–" if self.rank is None else f"{self.rank + 1:,}"
        order = "" if selection.order == "index" else f" · by {selection.order}"
        return f"{selection.describe(self.classes)} {place}/{len(self.indices):,}{order}"

    def move(self, by: int) -> None:
        if len(self.indices):
            rank = self.rank
            if rank is None:  # the sample has dropped out, so the next is the one in its place
                rank = self._rank - 1 if by > 0 else self._rank
            self._rank = (rank + by) % len(self.indices)
            self.sample = int(self.indices[self._rank])

    def browse(self, by: int) -> None:
        """A user's move. Going on from a suspect skips it, and from a split's last, leaves that."""
        if self._is_by_suspicion and by == 1 and self.rank is not None:
            self._skipped.add((self.split, self.sample))
            if all(map(self._is_skipped, self.undecided)):  # A new lap begins.
                self._skipped.clear()
            elsewhere = [each for each in self.undecided if each.split != self.split]
            if elsewhere and self.rank == len(self.indices) - 1:
                self._turn_to(min(elsewhere, key=self._is_skipped))
                return
        self.move(by)

    def tour(self) -> None:
        """Go on to the next image, for as long as the user has not chosen any."""
        if self.sample == self._toured_to and not self.is_filtered:
            self.move(1)
            self._toured_to = self.sample

    @property
    def is_filtered(self) -> bool:
        return self.selection != Selection()

    def select(self, selection: Selection) -> None:
        self.selection = selection
        self.is_filter_unasked = False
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
            self.select(replace(self.selection, show=MISTAKES.show, order=MISTAKES.order))

    def begin_with_mistakes(self) -> None:
        """Unless the user has chosen what to see. A mistake that is in view stays."""
        sample = self.sample
        if not self.is_filtered:
            self.select(MISTAKES)
            self.is_filter_unasked = True
            if sample in self.indices:
                self.sample = sample

    def drop_unasked_filter(self) -> None:
        """The sample stays."""
        if self.is_filter_unasked:
            sample = self.sample
            self.select(Selection())
            self.sample = sample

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
            wanted = self.shown_epoch + by
            if self.epoch is None and self.run.preview:
                wanted += 1  # a pause's evaluation is in view, and comes after the last epoch
            self.show_epoch(max(1, wanted) if wanted <= len(self.run.epochs) else None)

    def true_scores(self, most: int) -> list[float]:
        """Only the test set has a past."""
        return (
            self._past.true_scores(self.sample, most) if self._past and self.split == "test" else []
        )

    def _right_before(self) -> Mask:
        assert self._past
        return self._past.right_by(self.shown_epoch)
