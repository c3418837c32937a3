"""The user's decisions on the images in view, which go at once into a file of corrections."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mnist_tui.data.arrays import Ints
from mnist_tui.data.corrections import Place, decision, matched
from mnist_tui.data.corrections_file import COLUMNS, Table, read_corrections, read_table
from mnist_tui.data.dataset import Correction, Dataset
from mnist_tui.data.splits import places_of_parts
from mnist_tui.errors import InputError, cause
from mnist_tui.system.storage import home, runs_folder, sweeps_folder
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.form import SettingsForm


@dataclass(frozen=True)
class _Made:
    """A decision that can be undone."""

    correction: Correction
    file: Path
    data: Dataset
    split: str
    sample: int


def _in_words(correction: Correction) -> str:
    words = {"keep": "kept", "drop": "dropped", "relabel": f"relabelled {correction.label}"}
    return words[correction.action]


class Review:
    def __init__(self, browser: Browser, form: SettingsForm) -> None:
        self._browser = browser
        self._form = form
        self._made: list[_Made] = []
        self._read: object = None  # what the browser's decisions were read from
        self.problem = ""
        self.news = ""  # on the last decision, until another run is in view

    @property
    def _dataset(self) -> str:
        run = self._browser.run
        return (run.settings if run else self._form.settings).dataset

    @property
    def file(self) -> Path:
        """The form's, or the run's, or else one that is kept for this dataset."""
        run = self._browser.run
        for settings in filter(None, (self._form.settings, run.settings if run else None)):
            file = Path(settings.corrections)
            # The copy that a run or a sweep has stored must never change.
            is_stored = any(
                file.is_relative_to(f().resolve()) for f in (runs_folder, sweeps_folder)
            )
            if settings.corrections and settings.dataset == self._dataset and not is_stored:
                return file
        digest = hashlib.sha256(os.fsencode(self._dataset)).hexdigest()[:6]
        return home() / "corrections" / f"{Path(self._dataset).stem[:40]}-{digest}.csv"

    @property
    def suggestion(self) -> str | None:
        """The audit's other class for the image in view, or else the model's."""
        browser = self._browser
        if browser.finding and browser.finding.suggested:
            return browser.finding.suggested
        now = browser.evaluation
        if now is None or browser.why_empty() or now.right[browser.sample]:
            return None
        return browser.classes[int(now.predicted[browser.sample])]

    @property
    def can_decide(self) -> bool:
        data = self._browser.data
        return data is not None and data.has_sources and not self._browser.why_no_image()

    @property
    def can_undo(self) -> bool:
        return bool(self._made)

    def refresh(self) -> None:
        """Tell the browser what has been decided, if that may have changed."""
        browser = self._browser
        file = self.file
        # Unlike Path's methods, this never raises, whatever was typed into the form.
        written = file.stat().st_mtime_ns if os.path.isfile(file) else None  # noqa: PTH113
        source = browser.run, browser.data, file, written
        if source == self._read:
            return
        self._read = source
        self.problem = ""
        self.news = ""
        decided = {}
        try:
            if browser.data and (written or self._stored):
                decided = self._by_sample(browser.data, file)
        except InputError as error:
            self.problem = str(error)
        browser.take_decisions(decided)

    @property
    def _stored(self) -> Path | None:
        """The corrections that the run in view was trained with."""
        run = self._browser.run
        return run.folder.corrections_file if run and run.info.data.corrected else None

    def _table(self, file: Path) -> Table:
        """A file that is new, or has gone, begins with the run's own corrections."""
        if os.path.exists(file):  # noqa: PTH110
            return read_table(file)
        return read_table(self._stored) if self._stored else Table(list(COLUMNS), [])

    def saved(self) -> Path:
        """The file, for a new run to read."""
        if not self.file.exists():
            self._edit(self.file, lambda table: None)
        return self.file

    def _places(self, data: Dataset) -> dict[str, tuple[str, Ints]]:
        run = self._browser.run
        return places_of_parts(data, run.info.settings if run and len(data.train) else None)

    def _by_sample(self, data: Dataset, file: Path) -> dict[tuple[str, int], str]:
        found, _ = matched(self._table(file).corrections(file), data, file)
        decided = {}
        for part, (split, positions) in self._places(data).items():
            wanted = [place.position for place in found if place.split == split]
            for sample in np.flatnonzero(np.isin(positions, wanted)).tolist():
                decided[part, sample] = _in_words(found[Place(split, int(positions[sample]))])
        return decided

    def _edit(self, file: Path, change: Callable[[Table], None]) -> None:
        """The file is read again first, so that nothing which was added elsewhere is lost."""
        table = self._table(file)
        table.corrections(file)  # which refuses a file that holds anything else
        change(table)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            table.write(file)
        except OSError as error:
            raise InputError(f"can't write {file}: {cause(error)}") from None
        self._read = None
        self.refresh()

    def decide(self, action: str, label: str = "") -> None:
        browser = self._browser
        data = browser.data
        assert data
        split, positions = self._places(data)[browser.split]
        place = Place(split, int(positions[browser.sample]))
        correction = self._before_corrections(decision(data, place, action, label))
        file = self.file
        found, _ = matched(self._table(file).corrections(file), data, file)
        if (earlier := found.get(place)) and earlier.key is not None:
            # Under the name that it was decided on before, so that no twin inherits that decision.
            correction = replace(correction, file=earlier.file, row=earlier.row, was=earlier.was)
        self._edit(file, lambda table: table.add(correction))
        self._made.append(_Made(correction, file, data, browser.split, browser.sample))
        self.news = f"#{browser.sample} is {_in_words(correction)}, in {file.name}."
        if self._form.settings.dataset == self._dataset:
            self._form.put("corrections", str(file))
        browser.go_to_undecided()

    def _before_corrections(self, seen: Correction) -> Correction:
        """A decision on a corrected run's image, as one on the dataset that the run began from."""
        stored = read_corrections(self._stored) if self._stored else []
        same = [each for each in stored if each.key == seen.key]
        seen = replace(seen, copies=seen.copies + sum(each.action == "drop" for each in same))
        for each in same:
            if each.action == "relabel" and each.label == seen.was:
                if seen.action == "keep":  # the label that is shown, which is itself a correction
                    return replace(seen, action="relabel", label=each.label, was=each.was)
                return replace(seen, was=each.was)
        return seen

    def undo(self) -> None:
        browser = self._browser
        made = self._made[-1]
        self._edit(made.file, lambda table: table.remove(made.correction))
        self._made.pop()
        self.news = f"{made.correction.file} is no longer {_in_words(made.correction)}."
        if made.data is browser.data and made.split in browser.splits:
            if made.split != browser.split:
                browser.turn_to_split(made.split)
            browser.sample = min(made.sample, len(browser.labels) - 1)
