"""Choosing the reader for some files. Only a dataset that is not in the cache needs this."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, Protocol

import numpy as np

from mnist_tui.data.assemble import assemble
from mnist_tui.data.built_in.recognition import Known
from mnist_tui.data.dataset import Dataset, Report, Sizing
from mnist_tui.data.formats import archives, array_files, csv_files, parquet, picture_files
from mnist_tui.data.formats.contents import Contents, RawSplit, files_under, open_bytes, reading
from mnist_tui.data.pictures.opening import SUFFIXES, is_picture
from mnist_tui.data.pictures.preparation import root_of
from mnist_tui.errors import InputError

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


class Format(Protocol):
    def claims(self, files: list[str]) -> bool: ...

    def read(self, path: Path, files: list[str], report: Report) -> Contents: ...


# The first to claim a path reads it.
FORMATS: tuple[Format, ...] = (picture_files, parquet, array_files, csv_files)


def with_neighbours(path: Path) -> list[str]:
    """One file may stand for the others of its set, or for the pictures that it labels."""
    files = [str(path)]
    if array_files.claims(files):
        return array_files.companions(path)
    if csv_files.claims(files) and _names_pictures(path):
        return files_under(path.parent)
    return files


def _names_pictures(table: Path) -> bool:
    """A row of pixels is long, and a row of labels short."""
    with reading(table), open_bytes(table) as file:
        head = file.read(4000).lower()
    lines = head.splitlines()
    most_delimiters = max((sum(map(line.count, b",;\t|")) for line in lines), default=0)
    is_narrow = len(lines) > 2 and most_delimiters < 4
    return is_narrow or any(suffix.encode() in head for suffix in SUFFIXES)


def read_dataset(
    path: Path, files: list[str], sizing: Sizing, stamp: str, known: Known | None, report: Report
) -> Dataset:
    with _opened(path, files, report) as (place, inside):
        dataset = assemble(_read(place, inside, report), place, sizing, stamp, known, report)
        return dataclasses.replace(dataset, folder=str(_home_of(path, place)))


@contextmanager
def contents_of(
    path: Path,
    files: list[str],
    known: Known | None,
    is_class: Callable[[str], bool],
    report: Report,
) -> Iterator[tuple[Contents, Path, Path]]:
    """Labelled images to score, where they are for now, and where they belong.

    Unlike a set to train on, a folder of them may hold just one class.
    """
    with _opened(path, files, report) as (place, inside):
        pictures = list(filter(is_picture, inside))
        folders = {picture.rpartition(os.sep)[0] for picture in pictures}
        if len(folders) == 1 and is_class(name := Path(folders.pop()).name):
            contents = Contents({"test": RawSplit([*pictures], np.full(len(pictures), name))})
        else:
            contents = _read(place, inside, report)
        names = contents.names
        if known:
            names = {str(label): name for label, name in enumerate(known.classes)}
        yield dataclasses.replace(contents, names=names), place, _home_of(path, place)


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


def _read(path: Path, files: list[str], report: Report) -> Contents:
    if not files:
        raise InputError(f"{path}: the folder is empty")
    readers = [each for each in FORMATS if each.claims(files)]
    if path.is_file() and csv_files.is_table(str(path)):
        if picture_files.claims(files):
            readers = [picture_files]
        else:
            readers = [csv_files]
            files = [str(path)]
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
        name = file.name.lower().removesuffix(".gz")
        for openings, endings, advice in UNREAD:
            if opening.startswith(openings) or name.endswith(endings):
                raise InputError(f"{file} is {advice}, and {AS_NPZ}")
    raise InputError(
        f"{path}: not pictures, IDX, CSV, NumPy or parquet files, or one archive of them"
    )
