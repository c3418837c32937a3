"""From a dataset's name or path to its arrays."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, Protocol

import numpy as np
from msgspec.structs import replace

from mnist_tui.data import cache, fashion
from mnist_tui.data.assemble import assemble
from mnist_tui.data.dataset import Dataset, DatasetInfo, Report, Sizing, quietly
from mnist_tui.data.formats import archives, array_files, csv_files, parquet, picture_files
from mnist_tui.data.formats.source import Contents, Split, files_under, open_bytes, reading
from mnist_tui.data.frames import root_of
from mnist_tui.data.known import FASHION, MNIST, Known
from mnist_tui.data.pictures import SUFFIXES, is_picture
from mnist_tui.errors import InputError, cause
from mnist_tui.settings.definition import DATASETS, Settings

BUNDLED_MNIST = Path(__file__).parent / "mnist"
AS_NPZ = "save its images and labels with numpy.savez(file, x_train=…, y_train=…)"
# Each by its first bytes and its usual endings, with the way out.
UNREAD = [
    ((b"MATLAB",), (".mat",), "a MATLAB file. Open it with scipy.io.loadmat"),
    ((b"\x89HDF",), (".h5", ".hdf5"), "an HDF5 file. Open it with h5py"),
    (
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
        (".pkl", ".pickle", ".p", ".pt", ".pth"),
        "a pickle, which can run code as it is read. If you trust it, load it yourself",
    ),
]


class ChangedError(InputError):
    """A run's files now hold other test images. `now` is what they hold."""

    def __init__(self, source: str, now: Dataset) -> None:
        super().__init__(
            f"{source} has changed since this run, and its images are not in the cache"
        )
        self.now = now


class Format(Protocol):
    def claims(self, files: list[str]) -> bool: ...

    def read(self, path: Path, files: list[str], report: Report) -> Contents: ...


# The first to claim a path reads it.
FORMATS: tuple[Format, ...] = (picture_files, parquet, array_files, csv_files)


def _locate(source: str, report: Report) -> tuple[Path, Known | None]:
    if source == "fashion-mnist":
        return fashion.locate(report), FASHION
    return (BUNDLED_MNIST, MNIST) if source == "mnist" else (Path(source), None)


def _files_of(path: Path) -> tuple[list[str], str]:
    """A dataset's files, and their stamp. One file may stand for its neighbours too."""
    try:
        files = files_under(path)
        if path.is_file() and array_files.claims(files):
            files = array_files.companions(path)
        elif path.is_file() and csv_files.claims(files) and _names_pictures(path):
            files = files_under(path.parent)
        return files, cache.stamp(files)
    except OSError as error:
        raise InputError(f"{error.filename}: {cause(error)}") from None


def _names_pictures(table: Path) -> bool:
    """A row of pixels is long, and a row of labels short."""
    with reading(table), open_bytes(table) as file:
        head = file.read(4000).lower()
    lines = head.splitlines()
    is_narrow = len(lines) > 2 and max(sum(map(line.count, b",;\t|")) for line in lines) < 4
    return is_narrow or any(suffix.encode() in head for suffix in SUFFIXES)


def load_dataset(source: str, report: Report = quietly, sizing: Sizing | None = None) -> Dataset:
    (path, known), sizing = _locate(source, report), sizing or Sizing()
    report(f"Looking in {path.name}", 0.0)
    files, stamp = _files_of(path)
    entry = cache.entry(path, stamp, sizing)
    if dataset := cache.load(entry):
        return dataset

    with _opened(path, files, report) as (place, inside):
        dataset = assemble(_read(place, inside, report), place, sizing, stamp, known, report)
        dataset = dataclasses.replace(dataset, folder=str(_home_of(path, place)))
    if source == "fashion-mnist":
        fashion.check(dataset, path)
    cache.save(entry, dataset)
    return cache.load(entry) or dataset


@contextmanager
def _opened(path: Path, files: list[str], report: Report) -> Iterator[tuple[Path, list[str]]]:
    """The same, or an archive's unpacked folder and files."""
    packed = list(filter(archives.is_archive, files))
    if len(packed) == 1 and not any(each.claims(files) for each in FORMATS):
        with archives.unpacked(Path(packed[0]), report) as folder:
            yield folder, files_under(folder)
    else:
        yield path, files


def _home_of(path: Path, place: Path) -> Path:
    """What sources are named from. An archive's files go by its name, as if it were a folder."""
    return root_of(path) if place == path else root_of(path) / place.name


@contextmanager
def contents_of(
    source: str, is_class: Callable[[str], bool], report: Report
) -> Iterator[tuple[Contents, Path, Path]]:
    """Labelled images to score, where they are for now, and where they belong.

    Unlike a set to train on, a folder of them may hold just one class.
    """
    path, known = _locate(source, report)
    with _opened(path, _files_of(path)[0], report) as (place, files):
        pictures = list(filter(is_picture, files))
        folders = {picture.rpartition(os.sep)[0] for picture in pictures}
        if len(folders) == 1 and is_class(name := Path(folders.pop()).name):
            contents = Contents({"test": Split([*pictures], np.full(len(pictures), name))})
        else:
            contents = _read(place, files, report)
        names = (
            dict(zip(map(str, range(10)), known.classes, strict=True)) if known else contents.names
        )
        yield dataclasses.replace(contents, names=names), place, _home_of(path, place)


def _read(path: Path, files: list[str], report: Report) -> Contents:
    if not files:
        raise InputError(f"{path}: the folder is empty")
    readers = [each for each in FORMATS if each.claims(files)]
    if path.is_file() and csv_files.is_table(str(path)):
        readers = [picture_files] if picture_files.claims(files) else [csv_files]
        files = files if picture_files.claims(files) else [str(path)]
    if not readers:
        _refuse(path, files)
    if len(readers) > 1 and readers[0] is array_files:  # a stray array may lie beside the CSV files
        try:
            return array_files.read(path, files, report)
        except InputError:
            with suppress(InputError):
                return csv_files.read(path, files, report)
            raise
    return readers[0].read(path, files, report)


def _refuse(path: Path, files: list[str]) -> NoReturn:
    for file in (Path(each) for each in files[:200] if Path(each).stat().st_size):
        with reading(file), open_bytes(file) as stream:
            opening = stream.read(8)
        for openings, endings, advice in UNREAD:
            if opening.startswith(openings) or file.name.lower().removesuffix(".gz").endswith(
                endings
            ):
                raise InputError(f"{file} is {advice}, and {AS_NPZ}")
    raise InputError(
        f"{path}: not pictures, IDX, CSV, NumPy or parquet files, or one archive of them"
    )


def dataset_for(settings: Settings, report: Report = quietly) -> Dataset:
    return load_dataset(settings.dataset, report, Sizing.of(settings))


def read_again(about: DatasetInfo, source: str, report: Report = quietly) -> Dataset:
    """What `source` holds now, in the shape that a run had it."""
    path, _ = _locate(source, report)
    _, stamp = _files_of(path)
    # For format 1 some layouts were read otherwise, and only that reading's copy still matches.
    for copy in cache.copies(path, about.test_fingerprint):
        if not copy.about.files_fingerprint and cache.entry(path, stamp, None).exists():
            if source not in DATASETS:
                return copy
        elif copy.sources and copy.about.files_fingerprint.startswith(stamp):
            return copy
    reading = about.reading if about.files_fingerprint else 1
    return load_dataset(source, report, replace(about.input.sizing, reading=reading))


def dataset_of_run(about: DatasetInfo, source: str, report: Report = quietly) -> Dataset:
    """The data that a stored run had, from the cache if its files have changed since.

    The test images are the run's own. `about.fingerprint` tells whether the rest are.
    """

    def fit(copy: Dataset) -> tuple[bool, ...]:
        names = ("test_fingerprint", "fingerprint", "files_fingerprint")
        test, whole, files = (getattr(copy.about, n) == getattr(about, n) for n in names)
        return test, whole, bool(copy.sources), files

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
