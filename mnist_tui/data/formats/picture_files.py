"""Picture files, labelled by their folders or by a table."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from mnist_tui.data.dataset import Report
from mnist_tui.data.formats.csv_files import is_table
from mnist_tui.data.formats.folders import listed, read_folders
from mnist_tui.data.formats.label_tables import read_tables
from mnist_tui.data.formats.source import Contents, Kind, Split
from mnist_tui.data.pictures import is_picture
from mnist_tui.errors import InputError
from mnist_tui.text.figures import counted

MOST_TABLES = 20


def claims(files: list[str]) -> bool:
    """Pictures, unless they are just a plot or two beside the real data."""
    count = sum(map(is_picture, files))
    return 2 * count > len(files) or (count >= 100 and 4 * count > len(files))


def read(path: Path, files: list[str], report: Report) -> Contents:
    """`path` is a folder, or a table of labels in the pictures' folder."""
    root, pictures = path if path.is_dir() else path.parent, list(filter(is_picture, files))
    tables = list(map(Path, filter(is_table, files)))[:MOST_TABLES] if path.is_dir() else [path]
    by_table: dict[Kind, Split] = {}
    by_folder, notes = None, list[str]()
    try:
        by_folder = read_folders(root, pictures) if path.is_dir() else None
    except InputError as error:
        by_table, notes = read_tables(root, tables, pictures)
        if not by_table:
            tried = (
                f". {tables[0].name} doesn't give a file name and a label for them"
                if tables
                else ""
            )
            raise InputError(f"{error}{tried}") from None
    if by_folder:
        with suppress(InputError):  # a table of something else is no reason to refuse
            by_table, _ = read_tables(root, tables, pictures)
        _refuse_if_they_differ(path, by_folder, by_table, tables)
    elif not by_table:
        by_table, notes = read_tables(root, tables, pictures)
    if not (splits := by_folder or by_table):
        raise InputError(f"{path}: no column names the pictures beside it, with a label for each")

    if others := len(files) - len(pictures) - (0 if by_folder else len(tables)):
        notes.append(f"Skipped {counted(others, 'file')} of other kinds.")
    used = {
        each for split in splits.values() if isinstance(split.images, list) for each in split.images
    }
    unused = Counter(each.rpartition(os.sep)[0] for each in pictures if each not in used)
    if unused:
        places = listed([os.path.relpath(place, root.parent) for place in unused])
        notes.append(
            f"Not used: {counted(unused.total(), 'picture')} with no label or no split, in {places}."
        )
    return Contents(splits, tuple(notes))


def _labels(splits: dict[Kind, Split]) -> dict[object, str]:
    return {
        picture: str(label)
        for split in splits.values()
        if isinstance(split.images, list)
        for picture, label in zip(split.images, split.labels, strict=True)
    }


def _refuse_if_they_differ(
    path: Path, by_folder: dict[Kind, Split], by_table: dict[Kind, Split], tables: list[Path]
) -> None:
    """A table that only spells the folders' classes another way is no second reading."""
    if not by_table:
        return
    first, second = _labels(by_folder), _labels(by_table)
    pairs = {(first[picture], label) for picture, label in second.items() if picture in first}
    if len(pairs) > min(len({a for a, _ in pairs}), len({b for _, b in pairs})):
        ours, theirs = (listed(sorted(set(each.values()))) for each in (first, second))
        raise InputError(
            f"{path}: the classes could be the folders {ours}; or the table's {theirs}. For the "
            f"first, move the table away. For the second, name it, as in --dataset {tables[0]}"
        )
