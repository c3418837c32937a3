"""IDX, the format that MNIST is published in."""

import math
import re
import string
import struct
from collections import defaultdict
from pathlib import Path

import numpy as np

from mnist_tui.data.arrays import Pixels
from mnist_tui.data.dataset import Report, check_count
from mnist_tui.data.formats.source import Contents, Split, open_bytes, paired, reading, upright
from mnist_tui.data.pixels import to_frames
from mnist_tui.errors import InputError

NAME = re.compile(
    r"(?P<prefix>.*?)(?P<split>train|t10k|test)[-_](?P<part>images|labels)"
    r"[-_.]idx[13][-_.]ubyte(\.gz)?",
    re.IGNORECASE,
)
MAX_SIDE = 1024
CHUNK_BYTES = 16_000_000

FileSet = dict[tuple[str, str], Path]  # by split and part


def claims(files: list[Path]) -> bool:
    return any(NAME.fullmatch(file.name) for file in files)


def read(path: Path, files: list[Path], report: Report) -> Contents:
    if path.is_file():  # one file stands for its whole set
        sets = _file_sets(neighbours(path))
        sets = {key: sets[key] for key in _file_sets([path])}
    else:
        sets = _file_sets(files)
    if len(sets) > 1:
        examples = ", ".join(str(next(iter(each.values()))) for each in list(sets.values())[:3])
        raise InputError(f"{path} holds {len(sets)} datasets; name a file of one: {examples}")
    (((folder, prefix), chosen),) = sets.items()
    train = _read_split(chosen, "train", folder, report)
    has_test = any(split == "test" for split, _ in chosen)
    test = _read_split(chosen, "test", folder, report) if has_test else None
    return Contents(train, test, names=_emnist_names(prefix))


def neighbours(file: Path) -> list[Path]:
    """The IDX files that could belong to the same set as this one."""
    nearby = sorted([*_home(file).glob("*"), *_home(file).glob("*/*")])
    return [each for each in nearby if NAME.fullmatch(each.name) and each.is_file()]


def _home(file: Path) -> Path:
    """The folder of a file's set. Kaggle's copy wraps each file in a folder of its own name."""
    is_wrapped = NAME.fullmatch(file.parent.name) or file.parent.name.lower() in ("train", "test")
    return file.parent.parent if is_wrapped else file.parent


def _file_sets(files: list[Path]) -> dict[tuple[Path, str], FileSet]:
    sets: dict[tuple[Path, str], FileSet] = defaultdict(dict)
    for file in files:
        if match := NAME.fullmatch(file.name.lower()):
            split = "train" if match["split"] == "train" else "test"
            sets[_home(file), match["prefix"]].setdefault((split, match["part"]), file)
    return sets


def _read_split(files: FileSet, split: str, folder: Path, report: Report) -> Split:
    for part in ("images", "labels"):
        if (split, part) not in files:
            raise InputError(f"{folder}: the file of {split} {part} is missing")
    images, labels = files[split, "images"], files[split, "labels"]
    pixels = upright(_read_array(images, 3, report), images)
    return paired(pixels, _read_array(labels, 1, report), f"{images} and {labels.name}")


def _read_array(path: Path, dimensions: int, report: Report) -> Pixels:
    with reading(path), open_bytes(path) as file:
        header = file.read(4 + 4 * dimensions)
        if not header.startswith(bytes([0, 0, 8, dimensions])):
            part = "images" if dimensions == 3 else "labels"
            raise InputError(f"{path}: does not start as an IDX file of {part} in bytes does")
        if len(header) < 4 + 4 * dimensions:
            raise EOFError
        count, *sides = struct.unpack(f">{dimensions}I", header[4:])
        check_count(count, path)
        if not all(1 <= side <= MAX_SIDE for side in sides):
            raise InputError(f"{path}: images of {sides[0]}×{sides[1]}; the limit is {MAX_SIDE}")

        # Reading in chunks means that a header which lies can't make us allocate.
        size, chunks = math.prod(sides), [np.empty((0, 28, 28) if sides else 0, np.uint8)]
        step = CHUNK_BYTES // size
        for start in range(0, count, step):
            report(f"Reading {path.name}", start / count)
            wanted = min(step, count - start) * size
            content = file.read(wanted)
            if len(content) < wanted:
                raise InputError(
                    f"{path}: the header claims {count:,} items, but the file is truncated "
                    f"after {start + len(content) // size:,}"
                )
            chunk = np.frombuffer(content, np.uint8).reshape(-1, *sides)
            chunks.append(to_frames(chunk) if sides else chunk)
        if file.read(1):
            raise InputError(f"{path}: holds more than the {count:,} items that its header claims")
    return np.concatenate(chunks)


def _emnist_names(prefix: str) -> dict[str, str]:
    """The characters behind EMNIST's label numbers."""
    merged = dict(enumerate(string.digits + string.ascii_uppercase + "abdefghnqrt"))
    characters = {
        "emnist-letters-": dict(enumerate(string.ascii_uppercase, start=1)),
        "emnist-balanced-": merged,
        "emnist-bymerge-": merged,
        "emnist-byclass-": dict(
            enumerate(string.digits + string.ascii_uppercase + string.ascii_lowercase)
        ),
    }
    return {str(label): name for label, name in characters.get(prefix, {}).items()}
