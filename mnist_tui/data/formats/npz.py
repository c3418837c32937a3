"""NumPy archives, as Keras and MedMNIST publish them. Nothing is ever unpickled."""

import math
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mnist_tui.data.dataset import MAX_IMAGES, Report, check_count
from mnist_tui.data.formats.source import Contents, Split, paired, reading
from mnist_tui.data.pixels import to_frames, white_level
from mnist_tui.errors import InputError, cause

KEYS = (("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y"))
UNSPLIT_KEYS = (("x", "y"), ("images", "labels"))
MAX_ARRAY_BYTES = MAX_IMAGES * 28 * 28 * 2


def _archives(files: list[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() == ".npz"]


def claims(files: list[Path]) -> bool:
    return bool(_archives(files))


def read(path: Path, files: list[Path], report: Report) -> Contents:
    file, *others = _archives(files)
    if others:
        raise InputError(f"{path} holds {1 + len(others)} .npz files; name one of them")
    with reading(file):
        if not is_zipfile(file):
            raise InputError(f"{file}: not a whole .npz archive; it may be truncated")
        with ZipFile(file) as archive:
            members = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}

            def split(pairs: list[tuple[str, str]], done: float) -> Split | None:
                report(f"Reading {file.name}", done)
                found = next((pair for pair in pairs if set(pair) <= set(members)), None)
                if found is None:
                    return None
                images, labels = (_load(archive, members[key], file) for key in found)
                places = [f"{file}: {key}" for key in found]
                return paired(_images(images, places[0]), _labels(labels, places[1]), places[0])

            train = split([*_keys("train"), *UNSPLIT_KEYS], 0.0)
            test = split(_keys("test"), 0.8)
    if train is None:
        raise InputError(
            f"{file}: needs x_train and y_train, or train_images and train_labels, "
            f"but holds {', '.join(members) or 'nothing'}"
        )
    unused = [key for key in members if "val" in key or (test is None and "test" in key)]
    return Contents(train, test, (f"Not used: {', '.join(unused)}.",) if unused else ())


def _keys(split: str) -> list[tuple[str, str]]:
    return [(images.format(split), labels.format(split)) for images, labels in KEYS]


def _load(archive: ZipFile, member: str, file: Path) -> NDArray[Any]:
    """One array, whose header is checked before any memory is set aside for it."""
    try:
        with archive.open(member) as stream:
            is_old = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = read_header(stream)
            size = math.prod(shape) * dtype.itemsize
            if dtype.hasobject:
                raise ValueError("holds pickled Python objects, which are never loaded")
            check_count(shape[0] if shape else 0, file)
            if size > MAX_ARRAY_BYTES:
                raise ValueError(f"takes {size:,} bytes; the limit is {MAX_ARRAY_BYTES:,}")
            if size > archive.getinfo(member).file_size:
                raise ValueError(f"its header claims shape {shape}, more than the file holds")
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file}: {member}: {cause(error)}") from None


def _images(array: NDArray[Any], place: str) -> NDArray[np.uint8]:
    shape = array.shape
    if array.ndim == 2 and (side := math.isqrt(shape[1])) ** 2 == shape[1]:
        array = array.reshape(len(array), side, side)
    if array.ndim == 4 and shape[3] not in (1, 3) and shape[1] in (1, 3):
        array = np.moveaxis(array, 1, 3)
    if array.ndim == 4 and array.shape[3] == 1:
        array = array[..., 0]
    if array.ndim < 3 or array.shape[3:] not in ((), (3,)) or not array.size:
        raise InputError(f"{place} has shape {shape}, which is not N grey or RGB images")
    if array.dtype.kind not in "buif":
        raise InputError(f"{place} holds {array.dtype}, not numbers")
    darkest, brightest = array.min(), array.max()
    if not 0 <= darkest <= brightest <= 255:
        raise InputError(f"{place} runs from {darkest} to {brightest}, not within 0..255 or 0..1")
    return to_frames(array, white_level(brightest))


def _labels(array: NDArray[Any], place: str) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all():
        array = array.argmax(1)
    if array.ndim != 1:
        raise InputError(f"{place} has shape {array.shape}, which is not one label for each image")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{place}: label {np.isfinite(array).argmin():,} is missing (NaN)")
    return np.char.decode(array) if array.dtype.kind == "S" else array
