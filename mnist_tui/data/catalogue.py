"""From a dataset's name or path to its arrays."""

from pathlib import Path

from msgspec.structs import replace

from mnist_tui.data import cache
from mnist_tui.data.built_in import fashion
from mnist_tui.data.built_in.recognition import FASHION, MNIST, Known
from mnist_tui.data.dataset import FIRST_READING, Dataset, DatasetInfo, Report, Sizing, quietly
from mnist_tui.data.formats.contents import files_under
from mnist_tui.errors import InputError, cause
from mnist_tui.settings.definition import DATASETS, Settings

BUNDLED_MNIST = Path(__file__).parent / "mnist"


class ChangedError(InputError):
    """A run's files now hold other test images. `now` is what they hold."""

    def __init__(self, source: str, now: Dataset) -> None:
        super().__init__(
            f"{source} has changed since this run, and its images are not in the cache"
        )
        self.now = now


def locate(source: str, report: Report) -> tuple[Path, Known | None]:
    if source == "fashion-mnist":
        return fashion.locate(report), FASHION
    return (BUNDLED_MNIST, MNIST) if source == "mnist" else (Path(source), None)


def files_of(path: Path) -> tuple[list[str], str]:
    """A dataset's files, and their stamp. One file may stand for its neighbours too."""
    try:
        files = files_under(path)
        if path.is_file():
            from mnist_tui.data.formats.readers import (
                with_neighbours,  # late, for the first frame's sake
            )

            files = with_neighbours(path)
        return files, cache.stamp(files)
    except OSError as error:
        raise InputError(f"{error.filename}: {cause(error)}") from None


def load_dataset(source: str, report: Report = quietly, sizing: Sizing | None = None) -> Dataset:
    (path, known) = locate(source, report)
    sizing = sizing or Sizing()
    report(f"Looking in {path.name}", 0.0)
    files, stamp = files_of(path)
    entry = cache.entry(path, stamp, sizing)
    if dataset := cache.load(entry):
        return dataset

    from mnist_tui.data.formats.readers import read_dataset

    dataset = read_dataset(path, files, sizing, stamp, known, report)
    if source == "fashion-mnist":
        fashion.check(dataset, path)
    cache.save(entry, dataset)
    return cache.load(entry) or dataset


def dataset_for(settings: Settings, report: Report = quietly) -> Dataset:
    return load_dataset(settings.dataset, report, Sizing.of(settings))


def read_again(about: DatasetInfo, source: str, report: Report = quietly) -> Dataset:
    """What `source` holds now, in the shape that a run had it."""
    path, _ = locate(source, report)
    _, stamp = files_of(path)
    # For format 1 some layouts were read otherwise, and only that reading's copy still matches.
    for copy in cache.copies(path, about.test_fingerprint):
        if not copy.about.files_fingerprint and cache.entry(path, stamp, None).exists():
            if source not in DATASETS:
                return copy
        elif copy.has_sources and copy.about.files_fingerprint.startswith(stamp):
            return copy
    reading = about.reading if about.files_fingerprint else FIRST_READING
    return load_dataset(source, report, replace(about.input.sizing, reading=reading))


def dataset_of_run(about: DatasetInfo, source: str, report: Report = quietly) -> Dataset:
    """The data that a stored run had, from the cache if its files have changed since.

    The test images are the run's own. `about.fingerprint` tells whether the rest are.
    """

    def fit(copy: Dataset) -> tuple[bool, ...]:
        names = ("test_fingerprint", "fingerprint", "files_fingerprint")
        test, whole, files = (getattr(copy.about, n) == getattr(about, n) for n in names)
        return test, whole, copy.has_sources, files

    found = list(cache.copies(Path(source), about.test_fingerprint))
    if not any(all(fit(copy)) for copy in found):
        try:
            found.insert(0, read_again(about, source, report))
        except InputError:
            if not found:
                raise
    dataset = max(found, key=fit)
    if dataset.about.test_fingerprint != about.test_fingerprint:
        raise ChangedError(source, dataset)
    return dataset
