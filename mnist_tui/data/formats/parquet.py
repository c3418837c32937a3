"""Parquet files as Hugging Face publishes them: a column of picture files, and one of labels."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mnist_tui.data.dataset import Report, check_count
from mnist_tui.data.formats.contents import (
    LABEL_NAMES,
    Contents,
    Kind,
    Pictures,
    paired,
    reading,
    split_named,
)
from mnist_tui.data.pictures.opening import Embedded
from mnist_tui.errors import InputError, cause


def is_parquet(file: str) -> bool:
    return file.lower().endswith(".parquet")


def claims(files: list[str]) -> bool:
    return any(map(is_parquet, files))


def read_table(file: Path) -> tuple[Pictures, list[Any]]:
    """A file's pictures, and their labels: by name if it has names, and None if missing."""
    import pyarrow as pa  # late: it is slow to load
    from pyarrow import parquet

    def holds_files(kind: Any) -> bool:
        is_struct = pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
        return bool(is_struct or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    try:
        with reading(file), parquet.ParquetFile(file) as opened:
            check_count(opened.metadata.num_rows, file)
            schema = opened.schema_arrow
            images = [field.name for field in schema if holds_files(field.type)][:1]
            others = [name for name in schema.names if name not in images]
            named = [name for known in LABEL_NAMES for name in others if name.lower() == known]
            labels = named[:1] or others
            if not images or len(labels) > 1:
                columns = ", ".join(schema.names[:8])
                raise InputError(
                    f"{file}: needs a column of pictures and one called label, but has {columns}"
                )
            table = opened.read(images + labels)
    except pa.ArrowException as error:
        raise InputError(f"{file}: {cause(error)}") from None
    cells = (
        cell["bytes"] if isinstance(cell, dict) else cell for cell in table[images[0]].to_pylist()
    )
    pictures: Pictures = [
        Embedded(str(file), row, cell or b"") for row, cell in enumerate(cells, 1)
    ]
    found = table[labels[0]].to_pylist() if labels else [None] * len(pictures)
    with suppress(KeyError, IndexError, TypeError, ValueError):
        names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][labels[0]]["names"]
        found = [None if label in (None, -1) else names[label] for label in found]
    if set(map(str, found)) == {"-1"}:  # which is how a test set's labels are withheld
        found = [None] * len(found)
    return pictures, found


def read(path: Path, files: list[str], report: Report) -> Contents:
    tables = list(map(Path, filter(is_parquet, files)))
    homes = {
        table.parent.parent if split_named(table.parent.name) else table.parent for table in tables
    }
    if len(homes) > 1:
        raise InputError(
            f"{path} holds {len(homes)} datasets; name the folder of one, such as {min(homes)}"
        )
    rows: dict[Kind, list[tuple[Any, Any]]] = defaultdict(list)
    notes = []
    kinds = {table: split_named(table.name, table.parent.name) for table in tables}
    others = [each.name for each in tables if not kinds[each]]
    if others and "train" in kinds.values():
        notes.append(f"Not used: {', '.join(others)}.")
        tables = [each for each in tables if kinds[each]]
    for position, table in enumerate(tables):
        report(f"Reading {table.name}", position / len(tables))
        pictures, labels = read_table(table)
        labelled = [pair for pair in zip(pictures, labels, strict=True) if pair[1] is not None]
        if len(labelled) < len(pictures):
            notes.append(
                f"Not used: {len(pictures) - len(labelled):,} rows of {table.name} with no label."
            )
        rows[kinds[table] or "train"] += labelled
    splits = {}
    for kind, found in rows.items():
        if found:
            names = np.array([str(label) for _, label in found])
            splits[kind] = paired([picture for picture, _ in found], names, str(path))
    if not splits:
        raise InputError(f"{path}: pictures but no labels, so it can't be trained on")
    return Contents(splits, tuple(notes))
