"""From a dataset's name or path to its arrays."""

from pathlib import Path
from typing import Protocol

from mnist_tui.data import cache, fashion
from mnist_tui.data.assemble import assemble
from mnist_tui.data.dataset import Dataset, DatasetInfo, Report, quietly
from mnist_tui.data.formats import csv_files, folders, idx, npz
from mnist_tui.data.formats.source import Contents, files_under
from mnist_tui.errors import InputError, cause

BUNDLED_MNIST = Path(__file__).parent / "mnist"


class Format(Protocol):
    def claims(self, files: list[Path]) -> bool: ...

    def read(self, path: Path, files: list[Path], report: Report) -> Contents: ...


FORMATS: tuple[Format, ...] = (idx, folders, csv_files, npz)  # the first to claim a path reads it


def _locate(source: str, report: Report) -> Path:
    if source == "fashion-mnist":
        return fashion.locate(report)
    return BUNDLED_MNIST if source == "mnist" else Path(source)


def load_dataset(source: str, report: Report = quietly) -> Dataset:
    path = _locate(source, report)
    report(f"Looking in {path.name}", 0.0)
    try:
        files = files_under(path)
        # One IDX file stands for its neighbours too, so a change to any of them counts.
        watched = idx.neighbours(path) if path.is_file() and idx.claims(files) else files
        entry = cache.entry(path, watched)
    except OSError as error:
        raise InputError(f"{error.filename}: {cause(error)}") from None
    if dataset := cache.load(entry):
        return dataset

    if not files:
        raise InputError(f"{path}: the folder is empty")
    reader = next((each for each in FORMATS if each.claims(files)), None)
    if reader is None:
        raise InputError(f"{path}: not IDX files, a .csv, an .npz, or folders of pictures")
    dataset = assemble(reader.read(path, files, report), path)
    if source == "fashion-mnist":
        fashion.check(dataset, path)
    cache.save(entry, dataset)
    return cache.load(entry) or dataset


def dataset_of_run(about: DatasetInfo, source: str, report: Report = quietly) -> Dataset:
    """The data that a stored run was trained on, for looking at its test images."""
    for copy in cache.copies(Path(source)):
        if copy.about.test_fingerprint == about.test_fingerprint:
            return copy
    dataset = load_dataset(source, report)
    if dataset.about.test_fingerprint != about.test_fingerprint:
        raise InputError(f"{source} has changed since this run, so its images can't be shown")
    return dataset
