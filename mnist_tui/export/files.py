"""Writing the files that the user asks for."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from mnist_tui.errors import InputError, cause
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import DATASETS
from mnist_tui.system.storage import write_whole
from mnist_tui.text.escaping import plain, spreadsheet_cell


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def check_output(output: Path, run: History, *read: Path, force: bool) -> None:
    """Nothing is written over a run's model or data, or over the other paths that are `read`."""
    own = [Path(source.path) for source in run.info.code.values()]
    if run.settings.dataset not in DATASETS:
        own.append(Path(run.settings.dataset))
    if run.settings.weights != "hub":
        own.append(Path(run.settings.weights))
    if run.settings.corrections:
        own.append(Path(run.settings.corrections))
    for path in (*own, *(each.resolve() for each in read)):
        if output.resolve() == path:
            raise InputError(f"{output} is what this run or command reads; choose another name")
        if output.resolve().is_relative_to(path) and output.suffix.lower() == ".csv":
            raise InputError(f"{output} would become part of the data in {path}; put it elsewhere")
    if output.is_dir():
        raise InputError(f"{output} is a folder")
    if output.exists() and not force:
        raise InputError(f"{output} exists; give --force to replace it")
    if not output.parent.is_dir():
        raise InputError(f"{output.parent} is not a folder")


def write_rows(output: Path, titles: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A CSV file that holds users' text."""

    def lines(value: object) -> str:
        return "\n".join(map(plain, str(value).split("\n")))

    def cell(value: object) -> object:
        return value if isinstance(value, int | float | None) else spreadsheet_cell(lines(value))

    write_output(output, as_csv([titles, *(map(cell, row) for row in rows)]))


def check_csv(output: Path | None, run: History, *read: Path, force: bool) -> None:
    if output and output.suffix.lower() != ".csv":
        raise InputError(f"{output}: --output takes a name that ends in .csv")
    if output:
        check_output(output, run, *read, force=force)


def write_output(output: Path, content: bytes) -> None:
    try:
        write_whole(output, content)
    except OSError as error:
        raise InputError(f"can't write {output}: {cause(error)}") from None
