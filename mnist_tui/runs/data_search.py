"""Finding the very images that a run had: in the cache, or among its dataset's files today."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

from mnist_tui.data import cache
from mnist_tui.data.catalogue import files_of, load_like, locate, with_corrections
from mnist_tui.data.dataset import Dataset, Report
from mnist_tui.data.identity import Changes, DataIdentity, as_described
from mnist_tui.errors import InputError
from mnist_tui.runs import older_formats
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import DATASETS


class DataSearch:
    """Each step is taken only when it is needed, and only once. `StoredRun` is its sole user."""

    def __init__(self, folder: RunFolder, info: RunInfo, source: str, report: Report) -> None:
        self._folder = folder
        self._info = info
        self._source = source
        self._report = report

    # Where it looks

    def _corrected(self, data: Dataset) -> Dataset:
        """With the corrections that the run stored, whatever has been decided since."""
        table = self._folder.corrections_file if self._info.data.corrected else ""
        return with_corrections(data, table, is_stored=True)

    def _cached_copies(self) -> Iterator[Dataset]:
        """Those with the run's test images, wherever they were read from."""
        path, _ = locate(self._source, self._report)
        as_read = self._info.data.corrected or self._info.data
        for entry, about in chain(cache.entries(path), cache.entries()):
            if about.test_fingerprint == as_read.test_fingerprint and (copy := cache.load(entry)):
                yield self._corrected(copy)

    @cached_property
    def today(self) -> Dataset | InputError:
        """What the files hold now, or why they can't be read."""
        path, _ = locate(self._source, self._report)
        if not path.exists():
            return InputError(f"{path} has gone. If it has moved, add: --dataset PATH")
        try:
            data = self._corrected(load_like(self._info.data, self._source, self._report))
        except InputError as error:
            return error
        # Another CPU may round an earlier reading's resizing otherwise, which is no change.
        if as_described(data, self._info.data) is None:
            identity = self._folder.identity(self._info.data)
            if identity and identity.is_that_of(data):
                return replace(data, about=self._info.data)
        return data

    def _readings(self) -> Iterator[Dataset]:
        """Today's files; then, unless the run's images can be picked from those, older ones."""
        if isinstance(self.today, Dataset):
            yield self.today
            if self._folder.identity_file.exists() or self._source in DATASETS:
                return
        with suppress(InputError, OSError):
            path, _ = locate(self._source, self._report)
            for files in older_formats.earlier_files(self._info, files_of(path)):
                with suppress(InputError):
                    yield load_like(self._info.data, self._source, self._report, files)

    def _first_exact(self, candidates: Iterator[Dataset]) -> Dataset | None:
        return next(
            filter(None, (as_described(each, self._info.data) for each in candidates)), None
        )

    # What it finds

    @cached_property
    def _as_it_was_read(self) -> Dataset | None:
        """The cheapest come first, but for copies that don't know their files' names."""
        named = (copy for copy in self._cached_copies() if copy.has_sources)
        return self._first_exact(chain(named, self._readings(), self._cached_copies()))

    @cached_property
    def unchanged(self) -> Dataset | None:
        """Today's files, if they hold just what the run had."""
        today = self.today
        if isinstance(today, InputError) or today.about.classes != self._info.data.classes:
            return None
        return as_described(today, self._info.data)

    def identity(self, split: str) -> DataIdentity:
        """Older formats didn't store it all. If it lacks `split`, the data is looked at."""
        identity = self._folder.identity(self._info.data)
        if identity and split in identity.splits:
            return identity
        if self._as_it_was_read:
            return DataIdentity.of(self._as_it_was_read)
        for each in (self.today, *self._cached_copies()):
            if isinstance(each, Dataset) and each.has_sources:
                identity = older_formats.identity_in(each, self._info, identity)
        return identity or DataIdentity(self._info.data, {})

    @cached_property
    def changes(self) -> Changes | None:
        """None if the files hold just what the run had, or if there is no telling."""
        if isinstance(self.today, InputError) or self.unchanged:
            return None
        if self._source in DATASETS:  # which never change, so it is another dataset altogether
            return None
        data = self._as_it_was_read
        identity = self.identity("train")
        if not identity.splits or (data and not data.has_sources):
            return None
        return identity.changes_in(self.today)

    @cached_property
    def is_at_source(self) -> bool:
        """Whether the files hold any of the run's images."""
        if self.changes:
            return any((places >= 0).any() for places in self.changes.places.values())
        return self._first_exact(self._readings()) is not None

    @cached_property
    def best(self) -> Dataset | None:
        """As much of the run's data as can be had. Its fingerprints tell whether that is all."""
        if self._as_it_was_read:
            return self._as_it_was_read
        if self.changes and "test" in self.changes.places:
            rebuilt = self.changes.rebuilt()
            return as_described(rebuilt, self._info.data) or rebuilt
        return None
