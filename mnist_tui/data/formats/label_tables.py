"""A table that gives each picture's file name and its label."""

import csv
import io
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mnist_tui.data.formats.csv_layout import DELIMITERS
from mnist_tui.data.formats.source import (
    LABEL_NAMES,
    SPLIT_WORDS,
    Kind,
    Pictures,
    Split,
    open_bytes,
    reading,
    split_named,
)
from mnist_tui.data.pictures import is_picture
from mnist_tui.errors import InputError

MOST_COLUMNS = 110  # with more, it is a table of pixels
GAPS = ("", "nan", "n/a", "null", "#n/a")

Row = tuple[str, str, Kind | None]  # a picture, its label, and any split that is stated for it


def _rows(table: Path) -> list[list[str]]:
    with reading(table), io.TextIOWrapper(open_bytes(table), "utf-8-sig", newline="") as file:
        head = file.readlines(20_000)
        delimiter = max(DELIMITERS, key=lambda each: sum(each in line for line in head))
        if any(line.count(delimiter) > MOST_COLUMNS for line in head):
            return []
        try:
            return [
                [cell.strip() for cell in row]
                for row in csv.reader([*head, *file], delimiter=delimiter)
            ]
        except csv.Error as error:
            raise InputError(f"{table}: {error}") from None


def _finder(table: Path, pictures: list[str]) -> Callable[[str], str | None]:
    """Finds the picture that a cell names, by as much of its path as it gives."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for picture in pictures:
        by_stem[picture.rpartition(os.sep)[2].rpartition(".")[0].lower()].append(picture)
    kind = split_named(table.name)

    def find(cell: str) -> str | None:
        parts = cell.lower().replace("\\", "/").split("/")
        found = by_stem.get(parts[-1].rpartition(".")[0] if is_picture(cell) else parts[-1], [])

        def fit(picture: str) -> tuple[int, bool, bool]:
            theirs = picture.lower().split(os.sep)
            shared = sum(a == b for a, b in zip(parts[::-1], theirs[::-1], strict=False))
            return (
                shared,
                split_named(*theirs[-2:-4:-1]) == kind,
                picture.startswith(f"{table.parent}{os.sep}"),
            )

        if len(found) > 1:
            found = sorted(found, key=fit, reverse=True)
            if fit(found[0]) == fit(found[1]):
                return None
        return next(iter(found), None)

    return find


def _labelled(table: Path, pictures: list[str]) -> tuple[list[Row], list[str]]:
    """A table's rows, and the names in it that no picture has. Any other table has neither."""
    lines = [(number, row) for number, row in enumerate(_rows(table), start=1) if any(row)]
    width, find = max((len(row) for _, row in lines), default=0), _finder(table, pictures)
    rows = [row + [""] * (width - len(row)) for _, row in lines]
    few = rows[:: max(1, len(rows) // 200)]
    matches = [
        (len({find(row[c]) for row in few} - {None}), any(is_picture(row[c]) for row in few))
        for c in range(width)
    ]
    files = max(
        range(width), key=lambda c: (2 * matches[c][0] >= len(few), *matches[c][::-1]), default=0
    )
    if not width or 2 * matches[files][0] < len(few) - 2 or not matches[files][0]:
        return [], []

    first = next(at for at, row in enumerate(rows) if find(row[files]) or is_picture(row[files]))
    header, body = (
        [cell.lower() for cell in rows[first - 1]] if first else [""] * width,
        rows[first:],
    )
    body = [row for row in body if sum(map(bool, row)) > 1]  # not a footnote
    values = {c: Counter(row[c] for row in body) for c in range(width) if c != files}
    in_splits = {
        c: sum(n for cell, n in values[c].items() if cell.lower() in SPLIT_WORDS) for c in values
    }
    splits = next(
        (c for c in values if 2 * in_splits[c] > len(body) and header[c] not in LABEL_NAMES), None
    )
    others = [
        c for c in values if c != splits and 1 < len(values[c].keys() - {""}) < max(3, len(body))
    ]
    named = sorted(
        (c for c in values if header[c] in LABEL_NAMES), key=lambda c: LABEL_NAMES.index(header[c])
    )
    if not (named or others):
        return [], []
    if (
        not named
        and first
        and len(others) > 1
        and all([row[c] for c in others].count("1") == 1 for row in body)
    ):
        labels = [
            next(rows[first - 1][c] for c in others if row[c] == "1") for row in body
        ]  # one-hot
    elif named or len(others) == 1:
        labels = [row[(named or others)[0]] for row in body]
    else:
        columns = ", ".join(repr(header[c] or c + 1) for c in others[:4])
        raise InputError(
            f"{table}: the label column is ambiguous: {columns}; call one of them label"
        )

    found: list[Row] = []
    missing = []
    for row, label in zip(body, labels, strict=True):
        if (picture := find(row[files])) is None:
            missing.append(row[files])
        elif label.lower() not in GAPS and (splits is None or split_named(row[splits])):
            found.append(
                (picture, label, split_named("" if splits is None else row[splits], table.name))
            )
    return found, missing


def read_tables(
    path: Path, tables: list[Path], pictures: list[str]
) -> tuple[dict[Kind, Split], list[str]]:
    """The splits that the tables give, if any, and notes on them."""
    labels: dict[str, tuple[str, Kind]] = {}
    notes = []
    for table in (each for each in tables if "submission" not in each.name.lower()):
        rows, missing = _labelled(table, pictures)
        if missing:
            notes.append(
                f"{table.name} names {len(missing):,} that are missing: {', '.join(missing[:20])}."
            )
        for picture, label, kind in rows:
            folders = picture.removeprefix(str(path)).split(os.sep)[-2::-1]
            if (
                labels.setdefault(picture, (label, kind or split_named(*folders) or "train"))[0]
                != label
            ):
                raise InputError(f"{table}: {picture} is both {labels[picture][0]!r} and {label!r}")
    splits = {}
    for split in {kind for _, kind in labels.values()}:
        images: Pictures = [
            each for each in pictures if each in labels and labels[each][1] == split
        ]
        splits[split] = Split(images, np.array([labels[str(each)][0] for each in images]))
    return splits, notes
