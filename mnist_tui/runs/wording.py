"""How a run stands and how to go on with it, in sentences."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mnist_tui.analysis.significance import wilson_interval
from mnist_tui.data.splits import leaks, training_positions
from mnist_tui.errors import InputError, safer_rate
from mnist_tui.runs.hints import hint
from mnist_tui.runs.history import History
from mnist_tui.runs.info import RunInfo
from mnist_tui.text.figures import counted, percent

SMALL_TEST = 1000  # with fewer images, chance alone moves a score by points


def result(run: History) -> str:
    """How the run stands, in one line."""
    line = f"{run.name}: {run.state}"
    if last := run.last:
        line += (
            f", {percent(last.test_accuracy)} test accuracy "
            f"({counted(last.mistakes, 'mistake')}) after {counted(last.epoch, 'epoch')}"
        )
        if last.balanced_accuracy is not None:
            line += f", {percent(last.balanced_accuracy)} balanced"
        count = len(run.labels)
        if count < SMALL_TEST:
            low, high = wilson_interval(count - last.mistakes, count)
            line += f". On {counted(count, 'image')}, the 95% interval is {low:.0%} to {high:.0%}"
        for caveat in filter(None, (on_leaks(run, last.epoch), on_corrections(run.info))):
            line += f". {caveat}".removesuffix(".")
    return f"{line}. {run.message}".strip()


class Leaks(NamedTuple):
    images: int = 0  # of the test set, that are in a group with one that the run trains on
    accuracy_without: float | None = None  # None if no image is left


@lru_cache(maxsize=8)  # the app asks at every redraw
def leaks_of(run: History, epoch: int) -> Leaks:
    if not run.info.data.leaks:
        return Leaks()
    try:
        identity = run.folder.identity(run.info.data)
        is_right = run.logits(epoch).argmax(1) == run.labels
    except InputError:  # whatever shows the logits reports their damage
        return Leaks()
    if identity is None or (train := identity.splits["train"]).groups is None:
        return Leaks()
    used, _ = training_positions(train.labels, train.groups, run.info.settings, run.info.data.gaps)
    leaking = leaks(train.groups[used], identity.splits["test"].groups)
    others = np.delete(is_right, leaking)
    return Leaks(len(leaking), float(others.mean()) if len(others) else None)


def on_leaks(run: History, epoch: int) -> str:
    count, accuracy = leaks_of(run, epoch)
    if not count:
        return ""
    if accuracy is None:
        return "Every test image repeats one in training, so the score may not hold on new ones."
    leaking = counted(count, "test image")
    return f"Without the {leaking} with a repeat in training, it scores {percent(accuracy)}."


def on_corrections(info: RunInfo) -> str:
    """A test set that was corrected with a model's help flatters it."""
    if (counts := info.data.corrected) is None:
        return ""
    sentences = []
    if counts.test_relabelled or counts.test_dropped:
        changes = []
        if counts.test_relabelled:
            changes.append(f"changed {counted(counts.test_relabelled, 'test label')}")
        if counts.test_dropped:
            changes.append(f"dropped {counted(counts.test_dropped, 'test image')}")
        sentences.append(f"Corrections {' and '.join(changes)}, which flatters the score.")
    if counts.unmatched:
        sentences.append(f"No image matches {counted(counts.unmatched, 'correction')}.")
    return " ".join(sentences)


def correction_counts(info: RunInfo) -> dict[str, dict[str, int]]:
    """The same for a line of JSON. Empty if the run has no corrections."""
    if (counts := info.data.corrected) is None:
        return {}
    names = ("relabelled", "dropped", "test_relabelled", "test_dropped", "unmatched")
    return {"corrections": {name: getattr(counts, name) for name in names}}


def lineage(run: History) -> str:
    """Where a fork left its parent, and what it does differently."""
    parent = run.info.parent
    if parent is None:
        return ""
    line = f"Forked from {parent.name} at {run.info.moment(parent.step)}"
    for change in run.changes:
        if change.step == parent.step and change not in parent.planned:
            line += f", with {change}"
    if run.planned:
        to_come = "; ".join(f"{change} at step {change.step:,}" for change in run.planned)
        line += f". It repeats the later edits: {to_come}"
    return f"{line}."


def whose_weights(run: History, step: int) -> str:
    row = run.row_at(step)
    score = f"{percent(row.test_accuracy)} on the test set" if row else "not in the table"
    return f"The weights are those of {run.info.moment(step)}: {score}."


def way_on(run: History) -> str:
    """How to go on with a run that has stopped short, or has passed its best."""
    consent = ["--model", run.settings.model] if run.settings.own_model else []
    if run.state == "stopped":
        return f"Go on with: {run.folder.command('resume', *consent)}"
    if run.state == "diverged" and run.last_good_step:
        moment = run.info.moment(run.last_good_step)
        return f"Go back to {moment} with: {run.folder.command('fork', *consent)}"
    if run.state != "finished":
        return ""
    if run.last_good_step and _is_ruined(run):
        rate = f"{safer_rate(run.settings.lr):g}"
        fork = run.folder.command("fork", "--step", str(run.last_good_step), "--lr", rate, *consent)
        return f"The loss blew up at step {run.blown_up_at:,}. Go back with: {fork}"
    if run.best and run.best is not run.last:
        score = percent(run.best.validation_accuracy)
        return f"Epoch {run.best.epoch} was best on validation ({score}): --epoch best uses it."
    return ""


def _is_ruined(run: History) -> bool:
    """Whether its loss blew up, and it is still the worse for it."""
    if not run.blown_up_at or not run.last:
        return False
    has_fallen_back = run.last.train_accuracy < max(row.train_accuracy for row in run.epochs)
    return has_fallen_back or bool(hint(run))
