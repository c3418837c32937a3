"""Finding the very images that a run had: in the cache, or among its dataset's files today."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from mnist_tui.data import cache
from mnist_tui.data.catalogue import files_of, load_like, locate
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

    @cached_property
    def today(self) -> Dataset | InputError:
        """What the files hold now, or why they can't be read."""
        path, _ = locate(self._source, self._report)
        if not path.exists():
            return InputError(f"{path} has gone. If it has moved, add: --dataset PATH")
        try:
            return load_like(self._info.data, self._source, self._report)
        except InputError as error:
            return error

    @cached_property
    def _stored_identity(self) -> DataIdentity | None:
        return self._folder.identity(self._info.data)

    def _cached_copies(self) -> Iterator[Dataset]:
        """Those with the run's test images, whatever has become of their files."""
        path, _ = locate(self._source, self._report)
        for entry, about in cache.entries(path):
            is_wanted = about.test_fingerprint == self._info.data.test_fingerprint
            if is_wanted and (copy := cache.load(entry)):
                yield copy

    def _candidates(self) -> Iterator[Dataset]:
        """The cheapest come first."""
        yield from (copy for copy in self._cached_copies() if copy.has_sources)
        if isinstance(self.today, Dataset):
            yield self.today
        if self._folder.identity_file.exists():
            return
        with suppress(InputError, OSError):
            path, _ = locate(self._source, self._report)
            listed = [] if self._source in DATASETS else files_of(path)
            for files in older_formats.earlier_files(self._info, listed):
                with suppress(InputError):
                    yield load_like(self._info.data, self._source, self._report, files)
        yield from self._cached_copies()  # which version 0.1.0 made without the files' names

    @cached_property
    def _as_it_was_read(self) -> Dataset | None:
        found = (as_described(each, self._info.data) for each in self._candidates())
        return next(filter(None, found), None)

    def identity(self, split: str) -> DataIdentity:
        """Older formats didn't store it all. If it lacks `split`, the data is looked at."""
        identity = self._stored_identity
        if identity and split in identity.splits:
            return identity
        data = self._as_it_was_read
        if data and data.has_sources:
            return DataIdentity.of(data)
        if data:  # whose keys are only those of the resized images
            return DataIdentity(data.about, {"test": DataIdentity.of(data).splits["test"]})
        for each in (self.today, *self._cached_copies()):
            if isinstance(each, Dataset) and each.has_sources:
                identity = older_formats.identity_in(each, self._info, identity)
        return identity or DataIdentity(self._info.data, {})

    @cached_property
    def changes(self) -> Changes | None:
        """None if the files hold just what the run had, or if there is no telling."""
        today = self.today
        if isinstance(today, InputError) or as_described(today, self._info.data):
            return None
        if self._source in DATASETS:  # which never change, so it is another dataset altogether
            return None
        data = self._as_it_was_read
        identity = self.identity("train")
        if not identity.splits or (data and not data.has_sources):
            return None
        return identity.changes_in(today)

    @cached_property
    def best(self) -> Dataset | None:
        """As much of the run's data as can be had. Its fingerprints tell whether that is all."""
        if self._as_it_was_read:
            return self._as_it_was_read
        if self.changes and "test" in self.changes.places:
            rebuilt = self.changes.rebuilt()
            return as_described(rebuilt, self._info.data) or rebuilt
        if isinstance(self.today, InputError):
            raise self.today
        return None
