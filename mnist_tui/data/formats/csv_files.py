"""A CSV file with an image in each row, or a folder with a train and a test one."""

from pathlib import Path

from mnist_tui.data.dataset import Report
from mnist_tui.data.formats.csv_rows import read_rows
from mnist_tui.data.formats.source import Contents, Split
from mnist_tui.errors import InputError


def is_table(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def claims(files: list[Path]) -> bool:
    return any(map(is_table, files))


def read(path: Path, files: list[Path], report: Report) -> Contents:
    tables = list(filter(is_table, files))
    trains = tables if len(tables) == 1 else [t for t in tables if "train" in t.name.lower()]
    tests = [t for t in tables if "test" in t.name.lower() and t not in trains]
    if len(trains) != 1 or len(tests) > 1:
        raise InputError(
            f"{path}: needs one CSV with train in its name and at most one with test, "
            f"but holds {', '.join(table.name for table in tables[:6])}"
        )
    images, labels = read_rows(trains[0], report)
    if labels is None:
        raise InputError(
            f"{trains[0]}: pixels but no label column, so it can't be trained on. "
            "`mnist-tui predict` reads such files"
        )
    train = Split(images, labels)
    if not tests:
        return Contents(train)
    images, labels = read_rows(tests[0], report)
    if labels is None:
        return Contents(train, notes=(f"{tests[0].name} has no labels, so it is not used.",))
    return Contents(train, Split(images, labels))
