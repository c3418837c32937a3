"""Scoring a stored run on its own test set, or on any labelled images that it never trained on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.scorecard import Scorecard, scorecard
from mnist_tui.data.arrays import Mask, Pixels
from mnist_tui.data.dataset import Split
from mnist_tui.data.features import likeness
from mnist_tui.data.features.for_photos import photo_features
from mnist_tui.data.groups import ALIKE
from mnist_tui.data.identity import DataIdentity
from mnist_tui.data.pictures.duplicates import originals_among
from mnist_tui.data.sources import Source, keys_of
from mnist_tui.data.splits import Part, parts_of, training_positions
from mnist_tui.errors import InputError
from mnist_tui.inference.labelled_files import LabelledSet
from mnist_tui.runs import older_formats
from mnist_tui.runs.events import as_task, completed
from mnist_tui.runs.wording import on_corrections, on_leaks
from mnist_tui.settings.definition import Settings
from mnist_tui.stored import StoredRun
from mnist_tui.text.figures import counted, percent

if TYPE_CHECKING:
    from mnist_tui.models.trained import TrainedModel


def from_stored_logits(run: StoredRun, epoch: int) -> Scorecard:
    """An epoch's test logits are stored, so this takes neither its weights nor the images."""
    return _on_own_test(run, run.history.evaluation(epoch), epoch)


def between_epochs(run: StoredRun, model: TrainedModel) -> Scorecard:
    test = run.data().test
    return _on_own_test(
        run, Evaluation(model.logits(test.images), test.labels, model.settings), None
    )


def _on_own_test(run: StoredRun, found: Evaluation, epoch: int | None) -> Scorecard:
    samples = range(len(found.labels))
    sources: list[Source | None]
    try:
        test = parts_of(run.with_todays_names(run.data(allow_gaps=True)))["test"]
        sources = [test.source(sample, in_full=True) for sample in samples]
        note = run.note_on_changes()
    except InputError as error:
        sources = [None for _ in samples]
        note = f"The images' sources are not known: {error}."
    leaking = on_leaks(run.history, epoch) if epoch else ""
    notes = [each for each in (leaking, on_corrections(run.info), note) if each]
    return scorecard(found, run.info.data.classes, sources, epoch, notes)


def on_set(
    run: StoredRun,
    model: TrainedModel,
    data: LabelledSet,
    identity: DataIdentity,
    epoch: int | None,
) -> Scorecard:
    """Every image is scored, unless the run trained on it or on a copy of it."""
    from mnist_tui.inference.surveys import logits_for  # late: it loads PyTorch

    split = data.split
    notes = list(data.notes)
    if run.info.data.corrected:
        notes.append("The run's corrections are not applied to this set.")
    seen = 0
    if "train" in identity.splits:
        is_scored = ~_is_trained_on(split, identity, model.settings)
        resaved = 0
        if is_scored.any() and run.info.data.input.framing == "whole":
            try:
                is_copy = _is_resaved(run, split.images[is_scored])
                is_scored[is_scored] = ~is_copy
                resaved = int(is_copy.sum())
            except InputError:
                notes.append("The run's images are not at hand, so re-saved copies go unnoticed.")
        seen = int((~is_scored).sum())
        if not is_scored.any():
            raise InputError(f"the run trained on all {seen:,} of these images, so none is left")
        if seen:
            copies = f", {resaved:,} of them re-saved" if resaved else ""
            notes.append(f"Left out {counted(seen, 'image')} that the run trained on{copies}.")
    else:
        is_scored, note = older_formats.surely_unseen(split.keys, identity)
        notes.append(note)

    scored = Part(split, np.flatnonzero(is_scored), data.folder)
    logits = completed(logits_for(model, scored, "Scoring"), run.reporter.progress)
    found = Evaluation(logits, scored.labels, model.settings)
    if run.info.data.has_network:
        notes += _on_lookalikes(run, scored, found)
    sources = [scored.source(sample, in_full=True) for sample in range(len(scored))]
    return scorecard(found, model.classes, sources, epoch, notes, seen)


def _on_lookalikes(run: StoredRun, scored: Part, found: Evaluation) -> list[str]:
    """Crops, mirror images and second shots are only likely, so they are scored both ways."""
    try:
        train = parts_of(run.data(allow_gaps=True), run.info.settings)["train"]
    except InputError:
        return []  # which the search for copies has said
    features = []
    for part in (train, scored):
        work = as_task("Comparing the photos", photo_features(part.split.images, part.positions))
        if (each := completed(work, run.reporter.progress)) is None:
            return []
        features.append(each)
    labels = np.concatenate([train.labels, scored.labels])
    directions = likeness.within_classes(np.concatenate(features), labels)
    is_alike = likeness.familiarity(directions[len(train) :], directions[: len(train)], 1) > ALIKE
    if not is_alike.any():
        return []
    note = f"Scored {counted(int(is_alike.sum()), 'lookalike')} of training photos, such as crops"
    if not is_alike.all():
        note += f". Without them, the accuracy is {percent(found.right[~is_alike].mean())}"
    return [f"{note}."]


def _is_trained_on(split: Split, identity: DataIdentity, settings: Settings) -> Mask:
    """An image is known by its pixels in its file, or as they are once it has been resized."""
    train = identity.splits["train"]
    used, _ = training_positions(train.labels, train.groups, settings, identity.about.gaps)
    is_seen = np.isin(split.keys, train.keys[used])
    is_seen[~is_seen] = np.isin(keys_of(split.images[~is_seen]), train.keys[used])
    return is_seen


def _is_resaved(run: StoredRun, images: Pixels) -> Mask:
    """Which differ from a training image only as resizing or JPEG would make them."""
    train = parts_of(run.data(allow_gaps=True), run.info.settings)["train"]
    originals = originals_among([train.images(), images])
    return np.asarray(originals[len(train) :] < len(train))
