"""Scoring a stored run on its own test set, or on another."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.scorecard import Scorecard, scorecard
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.catalogue import read_again
from mnist_tui.data.dataset import Report, quietly
from mnist_tui.data.splits import TEST_SHARE, parts_of
from mnist_tui.errors import InputError
from mnist_tui.inference.labelled_files import LabelledSet
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.data import data_of, data_with_sources, keys_of_test, own_parts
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
    test = None
    notes: list[str] = []
    try:
        data, notes = data_with_sources(run.folder, run.info, quietly, moved_to)
        test = parts_of(data)["test"]
    except InputError as error:
        if not weights.epoch:
            raise
        notes.append(f"The images' sources are not known: {error}.")
    if weights.epoch or test is None:
        found = run.evaluation(weights.epoch or 0)
    else:
        found = Evaluation(logits(test.images(), weights), run.labels, run.settings)
    sources = [
        test.source(sample, in_full=True) if test else None for sample in range(len(run.labels))
    ]
    return scorecard(found, run.info.data.classes, sources, weights.epoch, notes)


def on_set(run: History, weights: Weights, logits: Logits, data: LabelledSet) -> Scorecard:
    seen = None
    with suppress(InputError, KeyError):  # a model is of use without its data
        train = own_parts(data_of(run.folder, run.info), run.info)["train"]
        seen = np.isin(data.keys, train.split.keys[train.positions])
    with suppress(InputError):  # the set that its test split was held out of, moved or cleaned up
        is_test = np.isin(data.keys, keys_of_test(run.folder, run.info))
        is_whole = len(run.labels) / 2 <= is_test.sum() <= 2 * TEST_SHARE * len(is_test)
        if is_whole and (seen is None or seen.mean() > 0.25):
            note = (
                "This is the run's own data, so only its test images are scored, as labelled now."
            )
            data = data.only(is_test, note)
            seen = np.zeros(0, bool)
    notes = list(data.notes)
    if seen is None:
        notes.append("The run's training images are not at hand, so any among these go unnoticed.")
    elif seen.any():
        notes.append(f"The run trained on {seen.sum():,} of these images, which flatters it.")
    found = Evaluation(logits(data.images, weights), data.labels, run.settings)
    return scorecard(found, run.info.data.classes, data.sources, weights.epoch, notes)
