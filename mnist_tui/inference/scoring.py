"""Scoring a stored run on its own test set, or on another."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mnist_tui.analysis.scorecard import Scorecard, scorecard
from mnist_tui.analysis.selection import Evaluation
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.catalogue import read_again
from mnist_tui.data.dataset import Report
from mnist_tui.data.labelled import LabelledSet
from mnist_tui.data.splits import parts_of
from mnist_tui.errors import InputError
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.data import data_of, own_parts
from mnist_tui.runs.history import History

Logits = Callable[[Pixels, Weights], Floats]


def is_own_data(run: History, source: str, report: Report) -> bool:
    """Whether it is the run's own dataset, unchanged, of which it held out a part to test on."""
    with suppress(InputError):
        if source == run.settings.dataset:
            return (
                read_again(run.info.data, source, report).about.fingerprint
                == run.info.data.fingerprint
            )
    return False


def on_own_test(run: History, weights: Weights, logits: Logits, moved_to: str | None) -> Scorecard:
    """An epoch's logits are stored, so that takes neither the model nor the images."""
    test, notes = None, []
    try:
        test = parts_of(data_of(run.folder, run.info, moved_to=moved_to), None)["test"]
    except InputError as error:
        if not weights.epoch:
            raise
        notes.append(f"The images' sources are not known: {error}.")
    if weights.epoch or test is None:
        found = run.evaluation(weights.epoch or 0)
    else:
        found = Evaluation(logits(test.images(), weights), run.labels, run.settings)
    sources = [test.source(sample, True) if test else None for sample in range(len(run.labels))]
    return scorecard(found, run.info.data.classes, sources, weights.epoch, notes)


def on_set(run: History, weights: Weights, logits: Logits, data: LabelledSet) -> Scorecard:
    notes = list(data.notes)
    with suppress(InputError, KeyError):  # a model is of use without its data
        train = own_parts(data_of(run.folder, run.info), run.info)["train"]
        if seen := np.isin(data.keys, train.data.sources["train"]["key"][train.positions]).sum():
            notes.append(f"The run trained on {seen:,} of these images, which flatters it.")
    found = Evaluation(logits(data.images, weights), data.labels, run.settings)
    return scorecard(found, run.info.data.classes, data.sources, weights.epoch, notes)
