"""Auditing a run's data: likely wrong labels, duplicates, and leaks from training."""

import numpy as np
from torch import nn

from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.margins import Margins, margins
from mnist_tui.data.arrays import Tensors
from mnist_tui.data.pictures.duplicates import Copies
from mnist_tui.data.splits import Part
from mnist_tui.inference.surveys import Survey, chunks, logits_for
from mnist_tui.runs.events import Progress
from mnist_tui.runs.info import RunInfo

LAST_WEIGHT = 3  # the last weights count as this many epochs, since the early ones knew little


def audit(
    model: nn.Module, saved: Tensors, parts: dict[str, Part], info: RunInfo
) -> Survey[list[Finding]]:
    """`saved` holds the margins that were summed on the way to the model's weights."""
    suspects = []
    names = info.data.classes
    past = Margins({split: len(part) for split, part in parts.items()}, saved)
    for split, part in parts.items():
        logits = yield from logits_for(model, part, info, f"Checking the {split} labels")
        total, count = past.totals[split]
        mean = (total + LAST_WEIGHT * margins(logits, part.labels)) / (count + LAST_WEIGHT)
        logits[np.arange(len(part)), part.labels] = -np.inf
        for sample in np.flatnonzero(mean < 0).tolist():
            label = names[part.labels[sample]]
            suggested = names[logits[sample].argmax()]
            score = float(1 / (1 + np.exp(float(mean[sample]))))
            source = part.source(sample, in_full=True)
            suspects.append(Finding("label", split, sample, source, label, suggested, score))
    suspects.sort(key=lambda each: -(each.score or 0))
    return suspects + (yield from _copies(parts, names))


def _copies(parts: dict[str, Part], names: tuple[str, ...]) -> Survey[list[Finding]]:
    """Training comes first in `parts`, so an image with a copy there gets that as its twin."""
    copies = Copies()
    task = "Looking for copies"
    starts = np.cumsum([0, *map(len, parts.values())])
    for part, start in zip(parts.values(), starts, strict=False):
        for samples, images in chunks(part):
            copies.add(images)
            yield Progress(task, float(start + samples[-1]) / starts[-1] / 2)
    yield from (Progress(task, (1 + done) / 2) for done in copies.search())

    def place(position: int) -> tuple[str, Part, int]:
        number = int(np.searchsorted(starts, position, "right")) - 1
        return *list(parts.items())[number], int(position - starts[number])

    found = []
    for position in np.flatnonzero(copies.originals != np.arange(starts[-1])).tolist():
        (split, part, sample), (other, its, twin) = map(
            place, (position, int(copies.originals[position]))
        )
        found.append(
            Finding(
                "leak" if other == "train" != split else "duplicate",
                split,
                sample,
                part.source(sample, in_full=True),
                names[part.labels[sample]],
                twin=its.source(twin, in_full=True),
                twin_split=other,
                twin_index=twin,
                twin_label=names[its.labels[twin]],
            )
        )
    return sorted(found, key=lambda each: each.finding == "leak")
