"""Auditing a run's data: likely wrong labels, duplicates, and leaks from training."""

from dataclasses import dataclass

import numpy as np

from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.margins import Margins, margins
from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.data.pictures.duplicates import Copies
from mnist_tui.data.splits import Part, places_of_parts
from mnist_tui.errors import InputError
from mnist_tui.inference.surveys import Survey, chunks, logits_for
from mnist_tui.models.trained import TrainedModel
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.events import Progress
from mnist_tui.stored import StoredRun

LAST_WEIGHT = 3  # the last weights count as this many epochs, since the early ones knew little


@dataclass(frozen=True, eq=False)
class _Audited:
    """The images of one of a run's parts that are still as the run had them."""

    split: str
    part: Part
    samples: Ints  # their indices in the run's whole part
    classes: tuple[str, ...]

    def label(self, at: int) -> str:
        return self.classes[int(self.part.labels[at])]


def audit(run: StoredRun, model: TrainedModel, state: Checkpoint) -> Survey[list[Finding]]:
    """`state` is the model's, and holds the margins that were summed on the way to it."""
    data = run.with_todays_names(run.data(allow_gaps=True))
    places = places_of_parts(data, run.info.settings)
    changes = run.changes()
    if note := run.note_on_changes():
        run.reporter.note(f"{note} Any gone or relabelled are not audited." if changes else note)
    if not state.part("margins"):
        run.reporter.note("This run kept no margins, so it misses labels that it memorised.")
    sizes = {split: len(positions) for split, (_, positions) in places.items()}
    past = Margins(sizes, state.part("margins"))

    audited = []
    for split, (taken_from, positions) in places.items():
        samples = np.arange(len(positions))
        if changes:
            samples = np.flatnonzero(changes.is_unchanged[taken_from][positions])
        if len(samples):
            part = Part(data.splits[taken_from], positions[samples], data.folder)
            audited.append(_Audited(split, part, samples, model.classes))

    if not audited:
        raise InputError("none of this run's images is left as it was: train again to audit them")

    suspects: list[Finding] = []
    for each in audited:
        suspects += yield from _suspects(model, each, past.totals[each.split][:, each.samples])
    suspects.sort(key=lambda each: -(each.score or 0))
    return suspects + (yield from _copies(audited))


def _suspects(model: TrainedModel, audited: _Audited, past: Floats) -> Survey[list[Finding]]:
    """`past` holds each sample's total margin, and the number of times that it was added to."""
    part = audited.part
    logits = yield from logits_for(model, part, f"Checking the {audited.split} labels")
    total, count = past
    mean = (total + LAST_WEIGHT * margins(logits, part.labels)) / (count + LAST_WEIGHT)
    logits[np.arange(len(part)), part.labels] = -np.inf  # so that another class is suggested
    return [
        Finding(
            "label",
            audited.split,
            int(audited.samples[at]),
            part.source(at, in_full=True),
            audited.label(at),
            suggested=model.classes[logits[at].argmax()],
            score=float(1 / (1 + np.exp(float(mean[at])))),
        )
        for at in np.flatnonzero(mean < 0).tolist()
    ]


def _copies(audited: list[_Audited]) -> Survey[list[Finding]]:
    """Training comes first, so an image with a copy there gets that as its twin."""
    copies = Copies()
    task = "Looking for copies"
    starts = np.cumsum([0, *(len(each.part) for each in audited)])
    total = int(starts[-1])
    for each, start in zip(audited, starts, strict=False):
        for samples, images in chunks(each.part):
            copies.add(images)
            yield Progress(task, float(start + samples[-1]) / total / 2)
    for done in copies.search():
        yield Progress(task, (1 + done) / 2)

    def place(position: int) -> tuple[_Audited, int]:
        number = int(np.searchsorted(starts, position, "right")) - 1
        return audited[number], int(position - starts[number])

    found = []
    for position in np.flatnonzero(copies.originals != np.arange(total)).tolist():
        ours, at = place(position)
        theirs, twin = place(int(copies.originals[position]))
        is_leak = theirs.split == "train" and ours.split != "train"
        found.append(
            Finding(
                "leak" if is_leak else "duplicate",
                ours.split,
                int(ours.samples[at]),
                ours.part.source(at, in_full=True),
                ours.label(at),
                twin=theirs.part.source(twin, in_full=True),
                twin_split=theirs.split,
                twin_index=int(theirs.samples[twin]),
                twin_label=theirs.label(twin),
            )
        )
    return sorted(found, key=lambda each: each.finding == "leak")
