"""Results go to stdout, and messages and progress to stderr."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from mnist_tui.data.dataset import Report, quietly
from mnist_tui.wording import plain


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def print_json(record: dict[str, Any], file: IO[str] | None = None) -> None:
    print(json.dumps(record), file=file, flush=True)


def print_table(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> None:
    """Aligned columns under a heading. Those numbered in `right` are set to the right."""
    cells, flush_right = [[plain(cell) for cell in row] for row in rows], set(right)
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (
            pad + cell if position in flush_right else cell + pad
            for position, (cell, pad) in enumerate(zip(row, pads, strict=True))
        )
        lines.append("  ".join(padded).rstrip())
    Console().out(lines[0], style="bold", highlight=False)
    print(*lines[1:], sep="\n")


@contextmanager
def progress_bar() -> Iterator[Report]:
    """A bar that shows on a terminal while the work lasts."""
    if not sys.stderr.isatty():
        yield quietly
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        bar = progress.add_task("", total=1, visible=False)
        yield lambda task, done: progress.update(
            bar, description=plain(task), completed=done, visible=True
        )
