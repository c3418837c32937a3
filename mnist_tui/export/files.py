"""Writing the files that the user asks for."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from mnist_tui.errors import InputError, cause
from mnist_tui.system.storage import write_whole


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def check_output(output: Path, force: bool) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder")
    if output.exists() and not force:
        raise InputError(f"{output} exists; give --force to replace it")
    if not output.parent.is_dir():
        raise InputError(f"{output.parent} is not a folder")


def write_output(output: Path, content: bytes) -> None:
    try:
        write_whole(output, content)
    except OSError as error:
        raise InputError(f"can't write {output}: {cause(error)}") from None
