"""The columns of the epoch table and of the list of runs, for the app and the command line."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from mnist_tui.runs.differences import departures
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.info import RunInfo
from mnist_tui.runs.store import Summary
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import number, percent


@dataclass(frozen=True)
class Column[Row]:
    title: str
    width: int
    value: Callable[[Row], Any]
    write: Callable[[Any], str] = str
    need: int = 0  # a narrow table drops the columns with the lowest need first
    is_text: bool = False  # set to the left, and widened where there is room

    def cell(self, row: Row) -> str:
        value = self.value(row)
        return "–" if value is None else plain(self.write(value))


def fitting[Row](columns: Sequence[Column[Row]], width: int, gap: int) -> list[Column[Row]]:
    kept = list(columns)
    while len(kept) > 1 and sum(column.width + gap for column in kept) - gap > width:
        kept.remove(min(kept, key=lambda column: column.need))
    return kept


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Rows as lines of text. The columns numbered in `right` are set to the right."""
    columns = []
    for position, cells in enumerate(zip(*rows, strict=True)):
        width = max(cell_len(plain(cell)) for cell in cells)
        is_right = position in right
        pads = ((cell, " " * (width - cell_len(cell))) for cell in map(plain, cells))
        columns.append([pad + cell if is_right else cell + pad for cell, pad in pads])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _seconds(seconds: float) -> str:
    """To three digits, as long as that takes any decimals."""
    if seconds < 9.99:
        return f"{seconds:.2f}"
    return f"{seconds:.1f}" if seconds < 99.9 else f"{seconds:.0f}"


def epoch_columns(*, has_validation: bool, is_unbalanced: bool = False) -> list[Column[Epoch]]:
    columns: list[Column[Epoch]] = [
        Column("epoch", 5, lambda row: row.epoch, need=9),
        Column("train loss", 10, lambda row: row.train_loss, number, need=5),
        Column("test loss", 9, lambda row: row.test_loss, number, need=3),
        Column("train acc", 9, lambda row: row.train_accuracy, percent, need=4),
        Column("test acc", 8, lambda row: row.test_accuracy, percent, need=8),
    ]
    if is_unbalanced:
        columns.append(Column("balanced", 8, lambda row: row.balanced_accuracy, percent, need=8))
    if has_validation:
        columns.append(Column("val loss", 8, lambda row: row.validation_loss, number, need=2))
        columns.append(Column("val acc", 7, lambda row: row.validation_accuracy, percent, need=7))
    return [
        *columns,
        Column("wrong", 5, lambda row: row.mistakes, need=6),
        Column("secs", 4, lambda row: row.seconds, _seconds, need=1),
    ]


def _of_info(value: Callable[[RunInfo], object]) -> Callable[[Summary], object]:
    return lambda run: value(run.info) if run.info else None


def _of_last_epoch(value: Callable[[Epoch], object]) -> Callable[[Summary], object]:
    return lambda run: value(run.last) if run.last else None


def run_columns(runs: Sequence[Summary]) -> list[Column[Summary]]:
    infos = {run.folder: run.info for run in runs if run.info}
    changes = dict(zip(infos, departures(list(infos.values())), strict=True))
    return [
        Column("name", 18, lambda run: run.folder.name, need=9, is_text=True),
        Column("state", 8, lambda run: run.state, need=6, is_text=True),
        Column("preset", 13, _of_info(lambda info: info.settings.preset), need=3, is_text=True),
        Column(
            "changed",
            28,
            lambda run: run.sweep or changes.get(run.folder) or None,
            need=7,
            is_text=True,
        ),
        Column("dataset", 13, _of_info(lambda info: info.data.title), need=1, is_text=True),
        Column("epochs", 6, _of_last_epoch(lambda last: last.epoch), need=5),
        Column("test acc", 8, _of_last_epoch(lambda last: last.test_accuracy), percent, need=8),
        Column(
            "started",
            16,
            _of_info(lambda info: info.created),
            lambda created: f"{created.astimezone():%Y-%m-%d %H:%M}",
            need=2,
        ),
    ]
