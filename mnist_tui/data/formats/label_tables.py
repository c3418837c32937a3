"""A table that gives each picture's file name and its label."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mnist_tui.data.formats.contents import (
    LABEL_NAMES,
    SPLIT_WORDS,
    Kind,
    RawSplit,
    open_bytes,
    reading,
    split_named,
    words,
)
from mnist_tui.data.formats.csv_layout import DELIMITERS
from mnist_tui.data.pictures.opening import is_picture
from mnist_tui.errors import InputError

MOST_COLUMNS = 110  # with more, it is a table of pixels
# How the tables that audit and evaluate write begin. Users leave them beside their pictures, where
# only the heading tells them from a table of labels: they too name files, with a class for each.
OUR_HEADINGS = ("finding split index file", "source truth prediction")
GAPS = ("", "nan", "n/a", "null", "#n/a")

Finder = Callable[[str], str | None]


def _rows(table: Path) -> list[list[str]]:
    with reading(table), io.TextIOWrapper(open_bytes(table), "utf-8-sig", newline="") as file:
        head = file.readlines(20_000)
        delimiter = max(DELIMITERS, key=lambda each: sum(each in line for line in head))
        is_ours = re.sub(r"\W+", " ", "".join(head[:1])).strip().startswith(OUR_HEADINGS)
        if is_ours or any(line.count(delimiter) > MOST_COLUMNS for line in head):
            return []
        try:
            return [
                [cell.strip() for cell in row]
                for row in csv.reader([*head, *file], delimiter=delimiter)
            ]
        except csv.Error as error:
            raise InputError(f"{table}: {error}") from None


def _finder(table: Path, pictures: list[str]) -> Finder:
    """Finds the picture that a cell names, by as much of its path as it gives."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for picture in pictures:
        name = picture.rpartition(os.sep)[2]
        by_stem[name.rpartition(".")[0].lower()].append(picture)
    kind = split_named(table.name)

    def find(cell: str) -> str | None:
        parts = cell.lower().replace("\\", "/").split("/")
        stem = parts[-1].rpartition(".")[0] if is_picture(cell) else parts[-1]
        found = by_stem.get(stem, [])

        def fit(picture: str) -> tuple[int, bool, bool]:
            theirs = picture.lower().split(os.sep)
            shared = sum(a == b for a, b in zip(parts[::-1], theirs[::-1], strict=False))
            nearest_folders = reversed(theirs[-3:-1])
            is_in_split = split_named(*nearest_folders) == kind
            is_beside_table = picture.startswith(f"{table.parent}{os.sep}")
            return shared, is_in_split, is_beside_table

        if len(found) > 1:
            found = sorted(found, key=fit, reverse=True)
            if fit(found[0]) == fit(found[1]):
                return None
        return next(iter(found), None)

    return find


@dataclass(frozen=True)
class Table:
    path: Path
    pictures: list[str | None]  # that each row names, if it is there
    columns: dict[str, list[str]]  # those that might hold labels, by name
    splits: list[Kind | None] | None  # as it states them; None for a row of some other split
    missing: list[str]


def _file_column(table: Path, rows: list[list[str]], find: Finder) -> tuple[int, int] | None:
    """The column that names the pictures, and its first row. Row numbers can look like stems."""
    few = rows[:: max(1, len(rows) // 200)]
    ranked = []
    for c in range(len(rows[0])):
        count = len({find(row[c]) for row in few} - {None})
        if count and 2 * count >= len(few) - 2:
            first = next(at for at, row in enumerate(rows) if find(row[c]) or is_picture(row[c]))
            name = rows[first - 1][c].lower() if first else ""
            is_named = any(word in name for word in ("file", "path", "im", "name", "pic"))
            rank = (
                is_picture(rows[first][c]),
                is_named and "unnamed" not in name,
                "id" in name,
                count,
            )
            ranked.append((rank, c, first))
    ranked.sort(reverse=True)
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
        (_, a, _), (_, b, _) = ranked[:2]
        if any(find(row[a]) != find(row[b]) for row in few):
            raise InputError(
                f"{table}: column {b + 1} or {a + 1} could name the files; call one file"
            )
    return ranked[0][1:] if ranked else None


def read_table(path: Path, pictures: list[str]) -> Table | None:
    """None for a table of anything else."""
    rows = [row for row in _rows(path) if sum(map(bool, row)) > 1]
    find = _finder(path, pictures)
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    found = _file_column(path, rows, find) if rows else None
    if found is None:
        return None
    files, first = found
    titles = rows[first - 1] if first else [f"column {c + 1}" for c in range(width)]
    columns = {title: [row[c] for row in rows[first:]] for c, title in enumerate(titles)}
    names = columns.pop(titles[files])
    splits = _splits(columns)
    if {"x", "y"} <= set(map(str.lower, columns)):  # a place in the picture
        columns = {
            title: cells for title, cells in columns.items() if title.lower() not in ("x", "y")
        }
    has_header = first > 0
    if has_header and not label_names(columns) and (labels := _one_hot_labels(columns)):
        columns = {"label": labels}
    found_pictures = list(map(find, names))
    missing = [name for name, picture in zip(names, found_pictures, strict=True) if not picture]
    return Table(path, found_pictures, columns, splits, missing)


def _one_hot_labels(columns: dict[str, list[str]]) -> list[str] | None:
    """If there is a column of 0s and 1s for each class, the title of each row's only 1."""
    flags = [title for title, cells in columns.items() if set(cells) <= {"0", "1", "0.0", "1.0"}]
    if len(flags) < 2:
        return None
    labels = []
    for row in range(len(columns[flags[0]])):
        hot = [title for title in flags if columns[title][row].startswith("1")]
        if len(hot) != 1:
            return None
        labels.append(hot[0])
    return labels


def _splits(columns: dict[str, list[str]]) -> list[Kind | None] | None:
    """Each row's split, if a column states them. That column is taken out."""
    for title, cells in columns.items():
        lowered = [cell.lower() for cell in cells]
        names_splits = 2 * sum(cell in SPLIT_WORDS for cell in lowered) > len(cells)
        if names_splits and title not in label_names(columns):
            return [split_named(cell) for cell in columns.pop(title)]
        # Or it says yes or no under a title such as is_valid.
        kind = split_named(title)
        if kind and words(title)[0] == "is" and set(lowered) <= {"0", "1", "true", "false"}:
            del columns[title]
            other: Kind = "test" if kind == "train" else "train"
            return [kind if cell in ("1", "true") else other for cell in lowered]
    return None


def label_names(columns: dict[str, list[str]]) -> list[str]:
    return [t for name in LABEL_NAMES for t in columns if "_".join(words(t)) == name]


def candidates(table: Table) -> list[str]:
    """The column that is called a label, or else all whose values repeat as labels do."""
    repeats = (
        t for t, cells in table.columns.items() if 1 < len(set(cells) - {""}) < max(3, len(cells))
    )
    return label_names(table.columns)[:1] or list(repeats)


def splits_of(root: Path, tables: list[Table], pictures: list[str]) -> dict[Kind, RawSplit]:
    """The training table chooses the label column. A table without that column has no labels."""
    by_split = sorted(tables, key=lambda table: split_named(table.path.name) != "train")
    if (first := next(filter(candidates, by_split), None)) is None:
        return {}
    column, *rivals = candidates(first)
    if rivals:
        options = ", ".join(map(repr, [column, *rivals[:3]]))
        raise InputError(f"{first.path}: the label column is ambiguous: {options}; call one label")
    labels: dict[str, tuple[str, Kind]] = {}
    for table in (each for each in tables if column in each.columns):
        rows = zip(table.pictures, table.columns[column], strict=True)
        for row, (picture, label) in enumerate(rows):
            if not picture or label.lower() in GAPS:
                continue
            if table.splits:
                kind = table.splits[row]
            else:
                *folders, _ = picture.removeprefix(str(root)).split(os.sep)
                kind = split_named(table.path.name, *reversed(folders)) or "train"
            if kind is None:
                continue
            earlier, _ = labels.setdefault(picture, (label, kind))
            if earlier != label:
                raise InputError(f"{table.path}: {picture} is both {earlier!r} and {label!r}")
    splits = {}
    for split in {kind for _, kind in labels.values()}:
        images = [each for each in pictures if each in labels and labels[each][1] == split]
        splits[split] = RawSplit([*images], np.array([labels[each][0] for each in images]))
    return splits
