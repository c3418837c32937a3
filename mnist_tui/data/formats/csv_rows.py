"""Reading the rows of a CSV file of images, and naming the line where one is wrong."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mnist_tui.data.dataset import MAX_CLASSES, Report, check_count
from mnist_tui.data.formats.contents import Arrays, open_bytes, reading, unflattened
from mnist_tui.data.formats.csv_layout import Layout, find_layout, is_number
from mnist_tui.data.formats.emnist import upright
from mnist_tui.errors import InputError, cause

BLOCK_BYTES = 8 << 20
GAP = re.compile(r"nan|n/?a|null|-?inf|#.+", re.IGNORECASE)

Labels = NDArray[np.str_]


def read_rows(path: Path, report: Report) -> tuple[Arrays, Labels | None]:
    """A file's images, and its labels if it has any."""
    with reading(path):
        layout = find_layout(path)
        blocks, labels = _parse(path, layout, report)
        first = layout.label if layout.label_is_guess else None
        if first is not None and _label_is_last(path, blocks, labels):
            *pixels, last = layout.pixels
            layout = replace(layout, pixels=[first, *pixels], label=last)
            blocks, labels = _parse(path, layout, report)

        _check_for_gaps(path, layout, labels)

    images = Arrays(unflattened(blocks), str(path), str(path), partial(_line_of, path, layout))
    return upright(images, path), None if layout.label is None else labels


def _lines(path: Path, layout: Layout) -> Iterator[tuple[int, str]]:
    """Those that hold an image, each with its number."""
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            if number > layout.skip and line.strip(' \t\n,;|"'):
                yield number, line


def _line_of(path: Path, layout: Layout, image: int) -> int:
    number, _ = next(islice(_lines(path, layout), image, None), (0, ""))
    return number


def _parse(path: Path, layout: Layout, report: Report) -> tuple[list[NDArray[Any]], Labels]:
    """Blocks of N×pixels values, as bytes where they are bytes; and all the labels."""
    import pyarrow as pa  # late: it is slow to load
    from pyarrow import csv as arrow

    names = [str(column) for column in range(layout.width)]
    pixels = [names[column] for column in layout.pixels]
    label = [] if layout.label is None else [names[layout.label]]
    blocks: list[NDArray[Any]] = []
    labels: list[Labels] = []
    count = 0
    size = path.stat().st_size
    parsing = arrow.ParseOptions(
        delimiter=layout.delimiter,
        invalid_row_handler=lambda row: "error" if row.text.strip(' \t,;|"') else "skip",
    )
    converting = arrow.ConvertOptions(
        column_types=dict.fromkeys(pixels, pa.float32()) | dict.fromkeys(label, pa.string()),
        include_columns=pixels + label,
        decimal_point=layout.decimal,
        null_values=[""],
    )
    with open_bytes(path) as file:
        skipped = file.read(BLOCK_BYTES).splitlines(keepends=True)[: layout.skip]
        start = sum(map(len, skipped))
        file.seek(start)
        while content := file.read(BLOCK_BYTES) + file.readline():
            report(f"Reading {path.name}", _bytes_read(file) / size)
            if not content.strip():
                continue
            try:
                table = arrow.read_csv(
                    pa.py_buffer(content),
                    arrow.ReadOptions(column_names=names, block_size=BLOCK_BYTES // 2),
                    parsing,
                    converting,
                )
            except pa.ArrowInvalid as error:
                _refuse(path, layout, count, cause(error))
            for batch in filter(len, table.to_batches()):
                values = batch.select(pixels).to_tensor(null_to_nan=True).to_numpy()
                words = batch[label[0]].to_pylist() if label else [""] * len(values)
                texts = np.char.strip(np.array(words))
                is_blank = (texts == "") & np.isnan(values[:, 0])
                if is_blank.any() and np.isnan(values[is_blank]).all():
                    values = values[~is_blank]
                    texts = texts[~is_blank]
                if not np.isfinite(values).all() or (label and "" in texts):
                    _refuse(path, layout, count, "a cell is empty")
                as_bytes = values.clip(0, 255).astype(np.uint8)
                if len(values):
                    blocks.append(as_bytes if np.array_equal(as_bytes, values) else values)
                labels.append(texts)
                count += len(values)
            check_count(count, path)
    if not blocks:
        raise InputError(f"{path}: no images")
    return blocks, np.concatenate(labels)


def _check_for_gaps(path: Path, layout: Layout, labels: Labels) -> None:
    """Among numbers, NaN or n/a is a missing label. Among words, "na" may well be a class."""
    words = set(np.unique(labels).tolist())
    gaps = {word for word in words if GAP.fullmatch(word)}
    if gaps and all(map(is_number, words - gaps)):
        _refuse(path, layout, 0, "a label is missing", gaps)


def _bytes_read(file: Any) -> int:
    """How far into the file on disk a reader is, even through gzip."""
    return int(getattr(file, "fileobj", file).tell())


def _refuse(
    path: Path, layout: Layout, good_rows: int, fallback: str, gaps: Collection[str] = ()
) -> NoReturn:
    """Go over the file again, slowly, to say which line is wrong."""
    for number, line in islice(_lines(path, layout), good_rows, None):
        if gaps and not any(gap in line for gap in gaps):
            continue
        row = next(csv.reader([line], delimiter=layout.delimiter))
        if problem := _problem(row, layout, gaps):
            raise InputError(f"{path}, line {number:,}: {problem}")
    raise InputError(f"{path}: {fallback}")


def _problem(row: list[str], layout: Layout, gaps: Collection[str]) -> str:
    if len(row) != layout.width:
        return f"a ragged row: {len(row)} cells, where the others have {layout.width}"
    if layout.label is not None:
        label = row[layout.label].strip()
        if not label or label in gaps:
            return f"the label, in column {layout.label + 1}, is {label or 'empty'}"
    other_decimal = "," if layout.decimal == "." else "."
    for column in layout.pixels:
        cell = row[column].strip()
        if not cell:
            return f"column {column + 1} is empty"
        if not is_number(cell) or other_decimal in cell:
            return f"column {column + 1} holds {cell[:20]!r}, which is not a number like the others"
        if not abs(float(cell.replace(",", "."))) < 1e38:
            return f"column {column + 1} holds {cell}, which is no pixel's value"
    return ""


def _label_is_last(path: Path, blocks: list[NDArray[Any]], labels: Labels) -> bool:
    """With no header the label comes first, unless only the last column behaves like one."""
    words, positions = np.unique(labels, return_inverse=True)
    if not all(map(is_number, words)):
        return False
    first = np.array([float(word.replace(",", ".")) for word in words])[positions]
    ends = np.concatenate([block[:, [0, -2, -1]] for block in blocks], dtype=float)
    second, before_last, last = ends.T
    is_first = _like_labels(first, second)
    is_last = _like_labels(last, before_last)
    if is_first and is_last:
        raise InputError(
            f"{path}: the label column is ambiguous: it could be the first or the last. "
            "Add a header row that calls it label"
        )
    return is_last


def _like_labels(column: NDArray[Any], neighbour: NDArray[Any]) -> bool:
    """Labels are a few whole numbers, each common. A corner pixel follows the one beside it."""
    distinct = len(np.unique(column))
    if not 2 <= distinct <= min(MAX_CLASSES, len(column) / 3) or (column % 1).any():
        return False
    follows = neighbour.std() > 0 and np.corrcoef(column, neighbour)[0, 1] > 0.5
    return bool((column == neighbour).mean() < 0.7 and not follows)
