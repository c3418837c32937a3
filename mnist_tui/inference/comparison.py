"""Is run B better than run A? Both are scored on the same images, so the test is paired."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mnist_tui.analysis.evaluation import Evaluation, scores
from mnist_tui.analysis.selection import Rival
from mnist_tui.analysis.significance import LEVEL, mcnemar, p_text, wilson_interval
from mnist_tui.data.arrays import Ints
from mnist_tui.data.dataset import WITH_EXACT_RESIZING
from mnist_tui.data.identity import matched
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.curves import have_one_test_set
from mnist_tui.runs.differences import corrections_text, hardware_settings
from mnist_tui.runs.history import History
from mnist_tui.runs.wording import on_corrections
from mnist_tui.settings.definition import SPECS
from mnist_tui.stored import StoredRun
from mnist_tui.text.figures import as_text, counted, dashed, listed, percent

FINGERPRINTED = {"training_data": "train", "validation_data": "validation"}  # each row's split


@dataclass(frozen=True)
class Score:
    run: str
    epoch: int
    accuracy: float
    low: float  # of the 95% interval
    high: float


@dataclass(frozen=True)
class Comparison:
    a: Score
    b: Score
    differences: dict[str, tuple[str, str]]  # a setting's value in A and in B
    fixed: int
    broken: int
    p_value: float
    images: int  # that both were tested on
    relabelled: int  # of those, how many have another label in the newer run
    is_same_test: bool
    notes: tuple[str, ...] = ()  # on what either run's corrections did to its test set

    def rows(self) -> list[tuple[str, str, str]]:
        """A table with a column for each run."""
        a = self.a
        b = self.b
        return [
            ("", f"A: {a.run}", f"B: {b.run}"),
            *((dashed(name), *values) for name, values in self.differences.items()),
            ("after epoch", str(a.epoch), str(b.epoch)),
            ("test accuracy", percent(a.accuracy), percent(b.accuracy)),
            ("95% interval", f"{a.low:.2%} to {a.high:.2%}", f"{b.low:.2%} to {b.high:.2%}"),
        ]

    def basis(self) -> str:
        if self.is_same_test:
            return "".join(f"{note} " for note in self.notes)
        basis = f"Compared on the {counted(self.images, 'test image')} that both have"
        if self.relabelled:
            basis += f", under the newer run's labels ({self.relabelled:,} changed)"
        return f"{basis}. "

    def summary(self) -> str:
        winner = f"{'B' if self.fixed > self.broken else 'A'} is the better"
        said = winner if self.p_value < LEVEL else "Neither is shown to be better"
        return f"{self.basis()}{said} ({p_text(self.p_value)})."

    def verdict(self) -> str:
        if not self.fixed + self.broken:
            return f"{self.basis()}A and B get exactly the same test images right."
        tally = (
            f"{self.basis()}B fixed {counted(self.fixed, 'test image')} and broke {self.broken:,}."
        )
        test = f"exact McNemar test, {p_text(self.p_value)}"
        if self.p_value >= LEVEL:
            return (
                f"{tally} A split like that can come by chance ({test}): "
                "neither is shown to be better."
            )
        return (
            f"{tally} So uneven a split is unlikely to be chance ({test}): "
            f"{'B' if self.fixed > self.broken else 'A'} is the better of these two models. "
            "To tell if its settings are better too, sweep several seeds."
        )


def latest_evaluation(run: History) -> Evaluation:
    if not run.epochs:
        raise InputError(f"run {run.name} has not finished an epoch yet")
    return run.evaluation(len(run.epochs))


def _have_the_same_files(a: History, b: History) -> bool:
    """Whatever shape each gave their images."""
    first = a.info.data.files_fingerprint
    return bool(first) and first == b.info.data.files_fingerprint


def _places(a: History, b: History) -> Ints:
    """For each of B's test images, its place among A's, or −1."""
    if have_one_test_set([a, b]):
        return np.arange(len(b.labels))
    different = f"{a.name} and {b.name} were tested on different images"
    images = []
    for run in (b, a):
        identity = StoredRun(run).identity("test")
        if "test" not in identity.splits:
            raise InputError(f"{different}, and those of {run.name} are no longer at hand")
        images.append(identity.images("test"))
    places = matched(*images)
    if (places < 0).all():
        raise InputError(f"{different}, with none shared")
    return places


def _named(run: History, labels: Ints) -> NDArray[np.str_]:
    return np.asarray(np.array(run.info.data.classes)[labels])


def rival(a: History, b: History, places: Ints | None = None) -> Rival:
    """Classes are matched by name, and an image's label is the one that the newer run had."""
    places = _places(a, b) if places is None else places
    theirs = latest_evaluation(a)
    is_shared = places >= 0
    ours = b.info.data.classes
    truth = _named(b, b.labels)
    if a.info.created > b.info.created:
        truth = np.where(is_shared, _named(a, a.labels[places]), truth)
    answers = _named(a, theirs.predicted[places])
    numbers = {n: at for at, n in enumerate(ours)}
    found = np.zeros((len(places), len(ours)))
    for column, name in zip(
        scores(theirs.logits[places], a.settings).T, a.info.data.classes, strict=True
    ):
        if name in numbers:
            found[:, numbers[name]] = column
    labels = np.array([numbers.get(name, -1) for name in truth.tolist()])
    return Rival(is_shared, labels, is_shared & (answers == truth), found, answers)


def compare(a: History, b: History) -> Comparison:
    for run in (a, b):
        store.check(run.folder)
    places = _places(a, b)
    other = rival(a, b, places)
    now = latest_evaluation(b)
    fixed = int(other.fixed(now).sum())
    broken = int(other.broken(now).sum())
    count = int(other.is_shared.sum())
    right = int(other.right.sum())
    relabelled = int((_named(a, a.labels[places]) != _named(b, b.labels))[other.is_shared].sum())
    shares_every_image = count == max(len(a.labels), len(b.labels))
    notes = filter(None, (on_corrections(a.info), on_corrections(b.info)))

    def score(run: History, hits: int) -> Score:
        low, high = wilson_interval(hits, count)
        return Score(run.name, len(run.epochs), hits / count, low, high)

    return Comparison(
        a=score(a, right),
        b=score(b, right + fixed - broken),
        differences=_differences(a, b),
        fixed=fixed,
        broken=broken,
        p_value=mcnemar(fixed, broken),
        images=count,
        relabelled=relabelled,
        is_same_test=shares_every_image and not relabelled,
        notes=tuple(dict.fromkeys(notes)),
    )


def _differences(a: History, b: History) -> dict[str, tuple[str, str]]:
    first = _decisive(a)
    second = _decisive(b)
    differing = [name for name in first if first[name] != second[name]]
    for name, split in FINGERPRINTED.items():
        if name in differing and _have_the_same_images(a, b, split):
            differing.remove(name)
    found = {name: (first[name], second[name]) for name in differing}
    if set(a.info.data.classes) != set(b.info.data.classes):
        found["classes"] = _classes_only_in(a, b), _classes_only_in(b, a)
    return found


def _classes_only_in(run: History, other: History) -> str:
    names = [name for name in run.info.data.classes if name not in other.info.data.classes]
    return listed(names) if names else "–"


def _have_the_same_images(a: History, b: History, split: str) -> bool:
    """Whether splits whose fingerprints differ were only given two shapes, or rounded two ways."""
    ours = a.info.data
    theirs = b.info.data
    if ours.reading == theirs.reading:
        if _have_the_same_files(a, b) and not ours.corrected:
            return True
        if ours.reading >= WITH_EXACT_RESIZING and ours.input.shape == theirs.input.shape:
            return False
    first, second = (StoredRun(run).identity(split) for run in (a, b))
    is_known = split in first.splits and split in second.splits
    return is_known and first.images(split) == second.images(split)


def _decisive(run: History) -> dict[str, str]:
    """All that decides a run's result, in words."""
    about = run.info.data
    found = {name: _setting(run, name) for name in SPECS}
    found |= hardware_settings(run.info)
    found["input"] = str(about.input)
    found["model_code"] = _code(run)
    found["training_data"] = _fingerprint(about.fingerprint)
    found["validation_data"] = _fingerprint(about.validation_fingerprint)
    return found


def _fingerprint(digest: str) -> str:
    return f"fingerprint {digest[:8]}" if digest else "–"


def _code(run: History) -> str:
    digests = "".join(sorted(source.sha256 for source in run.info.code.values()))
    if not digests:
        return "not stored" if run.settings.own_model else "–"
    text = _fingerprint(hashlib.sha256(digests.encode()).hexdigest())
    return text if run.info.adapts_model else f"{text}, as in format 1"


def _setting(run: History, name: str) -> str:
    """A setting's value as the run really had it, with any edits made on the way."""
    if name not in run.info.settings.recipe():
        return "–"
    if name == "corrections":
        return corrections_text(run.info) or "none"
    edits = [
        f" → {as_text(change.values[name])} at step {change.step:,}"
        for change in run.changes
        if name in change.values
    ]
    return run.info.settings.text(name) + "".join(edits)
