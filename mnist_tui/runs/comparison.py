"""Is run B better than run A? Both are scored on the same images, so the test is paired."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from mnist_tui.analysis.selection import Evaluation
from mnist_tui.analysis.significance import LEVEL, mcnemar, p_text, wilson_interval
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import DATASETS, SPECS
from mnist_tui.text.figures import as_text, counted, percent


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

    def rows(self) -> list[tuple[str, str, str]]:
        """A table with a column for each run."""
        a, b = self.a, self.b
        return [
            ("", f"A: {a.run}", f"B: {b.run}"),
            *((name.replace("_", "-"), *values) for name, values in self.differences.items()),
            ("after epoch", str(a.epoch), str(b.epoch)),
            ("test accuracy", percent(a.accuracy), percent(b.accuracy)),
            ("95% interval", f"{a.low:.2%} to {a.high:.2%}", f"{b.low:.2%} to {b.high:.2%}"),
        ]

    def summary(self) -> str:
        if self.p_value >= LEVEL:
            return f"Neither is shown to be better ({p_text(self.p_value)})."
        return f"{'B' if self.fixed > self.broken else 'A'} is the better ({p_text(self.p_value)})."

    def verdict(self) -> str:
        if not self.fixed + self.broken:
            return "A and B get exactly the same test images right."
        tally = f"B fixed {counted(self.fixed, 'test image')} and broke {self.broken:,}."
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


def compare(a: History, b: History) -> Comparison:
    for run in (a, b):
        store.check(run.folder)
    first, second = a.info.data, b.info.data
    has_same_files = _files_of(a) == _files_of(b) != ""
    if first.test_fingerprint != second.test_fingerprint and not has_same_files:
        raise InputError(f"{a.name} and {b.name} were tested on different images")
    right_a, right_b = latest_evaluation(a).right, latest_evaluation(b).right
    fixed, broken = int((right_b & ~right_a).sum()), int((right_a & ~right_b).sum())
    score_a, score_b = (
        Score(run.name, len(run.epochs), hits / len(right_a), *wilson_interval(hits, len(right_a)))
        for run, hits in ((a, int(right_a.sum())), (b, int(right_b.sum())))
    )
    pairs = {name: (_setting(a, name), _setting(b, name)) for name in SPECS}
    pairs |= {"input": (str(first.input), str(second.input)), "model_code": (_code(a), _code(b))}
    pairs |= {} if has_same_files else {"training_data": (_data(a), _data(b))}
    differences = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    return Comparison(score_a, score_b, differences, fixed, broken, mcnemar(fixed, broken))


def _files_of(run: History) -> str:
    """Format 1 has no fingerprint of its files, but if they are unchanged, they have."""
    about, source = run.info.data, run.settings.dataset
    if not about.files_fingerprint and source not in DATASETS:
        with suppress(InputError):
            now = load_dataset(source, sizing=about.input.sizing).about
            return now.files_fingerprint if now.fingerprint == about.fingerprint else ""
    return about.files_fingerprint


def _data(run: History) -> str:
    return f"fingerprint {run.info.data.fingerprint[:8]}"


def _code(run: History) -> str:
    as_before = ", as in format 1" * (not run.info.adapts_model)
    digests = "".join(sorted(source.sha256 for source in run.info.code.values()))
    if not digests:
        return "not stored" if run.settings.own_model else "–"
    return f"fingerprint {hashlib.sha256(digests.encode()).hexdigest()[:8]}{as_before}"


def _setting(run: History, name: str) -> str:
    """A setting's value as the run really had it, with any edits made on the way."""
    if name not in run.info.settings.recipe():
        return "–"
    edits = [
        f" → {as_text(change.values[name])} at step {change.step:,}"
        for change in run.changes
        if name in change.values
    ]
    return run.info.settings.text(name) + "".join(edits)
