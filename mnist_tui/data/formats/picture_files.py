"""Picture files, labelled by their folders, by a table, or by one for each split."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from mnist_tui.data.dataset import MAX_CLASSES, Report
from mnist_tui.data.formats.contents import Contents, Kind, RawSplit, words
from mnist_tui.data.formats.csv_files import is_table
from mnist_tui.data.formats.folders import have_a_class_in_common, listed, read_folders
from mnist_tui.data.formats.label_tables import (
    Table,
    candidates,
    label_names,
    read_table,
    splits_of,
)
from mnist_tui.data.pictures.opening import is_picture
from mnist_tui.errors import InputError
from mnist_tui.text.figures import counted

MOST_TABLES = 20
SHARD_WORDS = {"part", "shard", "batch", "chunk", "fold", "images", "imgs", "img"}


def claims(files: list[str]) -> bool:
    """Pictures, unless they are just a plot or two beside the real data."""
    count = sum(map(is_picture, files))
    return 2 * count > len(files) or (count >= 40 and 4 * count > len(files))


def read(path: Path, files: list[str], report: Report) -> Contents:
    """`path` is a folder, or a table of labels in the pictures' folder."""
    root = path if path.is_dir() else path.parent
    pictures = list(filter(is_picture, files))
    paths = list(map(Path, filter(is_table, files)))[:MOST_TABLES] if path.is_dir() else [path]
    paths = [each for each in paths if "submission" not in each.name.lower()]
    try:
        if not path.is_dir():
            raise InputError(f"{path} was named as the table of labels")
        splits = read_folders(root, pictures)
    except InputError as error:
        tables = [table for each in paths if (table := read_table(each, pictures))]
        if not (splits := splits_of(root, tables, pictures)):
            tried = f". {paths[0].name} doesn't give file names with labels" if paths else ""
            raise InputError(f"{error}{tried}") from None
    else:
        tables = _tables_beside_folders(path, paths, pictures, splits)

    notes = [
        f"{each.path.name} names {len(each.missing):,} that are missing: {listed(each.missing)}."
        for each in tables
        if each.missing
    ]
    if others := len(files) - len(pictures) - len(tables):
        notes.append(f"Skipped {counted(others, 'file')} of other kinds.")
    if sum(len(split.labels) for split in splits.values()) < len(pictures):
        used = _labels(splits)
        unused = Counter(each.rpartition(os.sep)[0] for each in pictures if each not in used)
        places = listed([os.path.relpath(place, root.parent) for place in unused])
        count = counted(unused.total(), "picture")
        notes.append(f"Not used: {count} outside the labelled splits, in {places}.")
    return Contents(splits, tuple(notes))


def _labels(splits: dict[Kind, RawSplit]) -> dict[object, str]:
    return {
        picture: str(label)
        for split in splits.values()
        if isinstance(split.images, list)
        for picture, label in zip(split.images, split.labels, strict=True)
    }


def _tables_beside_folders(
    path: Path, paths: list[Path], pictures: list[str], splits: dict[Kind, RawSplit]
) -> list[Table]:
    """Add to `splits` any that only a table labels. Returns the tables that gave one."""
    tables: list[Table] = []
    for each in paths:
        with suppress(InputError):  # a table of something else is no reason to refuse
            if found := read_table(each, pictures):
                tables.append(found)
    by_folder = _labels(splits) if tables else {}
    used = []
    for table in tables:
        if 2 * sum(picture in by_folder for picture in table.pictures) > len(table.pictures):
            _refuse_if_they_differ(path, by_folder, table)
            continue
        with suppress(InputError):
            for kind, split in splits_of(path, [table], pictures).items():
                if kind not in splits and have_a_class_in_common(split.labels, by_folder.values()):
                    splits[kind] = split
                    used.append(table)
    return used


def _refuse_if_they_differ(path: Path, by_folder: dict[object, str], table: Table) -> None:
    """A table that only spells the folders' classes another way is no second reading."""
    folders = sorted(set(by_folder.values()))
    are_shards = all(SHARD_WORDS & set(words(name)) for name in folders)
    options = {title: table.columns[title] for title in candidates(table)}
    options = {title: cells for title, cells in options.items() if len(set(cells)) <= MAX_CLASSES}
    for cells in options.values():
        pairs = {
            (by_folder[p], cell)
            for p, cell in zip(table.pictures, cells, strict=True)
            if p in by_folder
        }
        folder_count = len({folder for folder, _ in pairs})
        cell_count = len({cell for _, cell in pairs})
        if len(pairs) == min(folder_count, cell_count):  # each folder goes with just one value
            return
    if options and (are_shards or label_names(table.columns)):
        if len(options) == 1:
            (cells,) = options.values()
            theirs = listed(sorted(set(cells)))
        else:
            theirs = f"columns {listed(list(options))}"
        raise InputError(
            f"{path}: the classes could be the folders {listed(folders)}; or the table's "
            f"{theirs}. For the first, move the table away. For the second, name it: "
            f"--dataset {table.path}"
        )
