"""The images that a user asks a model about: pictures, folders of them, or a CSV's rows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mnist_tui.data.arrays import Pixels
from mnist_tui.data.dataset import Framing, Report, quietly
from mnist_tui.data.formats.csv_files import is_table
from mnist_tui.data.formats.csv_rows import read_rows
from mnist_tui.data.formats.source import files_under
from mnist_tui.data.pictures import is_picture, read_picture
from mnist_tui.errors import InputError

THREADS = 4  # decoding and filtering release the interpreter's lock


@dataclass(frozen=True, eq=False)
class Sample:
    """With neither an image nor a problem, the picture is blank."""

    file: Path
    image: Pixels | None = None
    row: int | None = None  # in a CSV, from 1
    problem: str = ""

    @property
    def name(self) -> str:
        return f"{self.file}, row {self.row}" if self.row else str(self.file)


def read_samples(paths: list[Path], framing: Framing, report: Report = quietly) -> Iterator[Sample]:
    """Every image at `paths`, in order. A file that can't be read doesn't stop the others."""
    files: list[Path | Sample] = []
    for path in paths:
        try:
            found = list(filter(is_picture, files_under(path))) if path.is_dir() else [path]
            files += found or [Sample(path, problem=f"{path}: no pictures in this folder")]
        except InputError as error:
            files.append(Sample(path, problem=str(error)))
    pool = ThreadPoolExecutor(THREADS)
    try:
        for done, samples in enumerate(pool.map(partial(_read, framing=framing), files)):
            report("Preparing pictures", done / len(files))
            yield from samples
    finally:
        pool.shutdown(cancel_futures=True)


def _read(file: Path | Sample, framing: Framing) -> list[Sample]:
    from mnist_tui.data.handwriting import prepare  # late: scipy is slow to load

    if isinstance(file, Sample):
        return [file]
    try:
        if not is_table(file):
            return [Sample(file, prepare(read_picture(file), framing))]
        images, _ = read_rows(file, quietly)  # rows are a dataset's images, already prepared
        return [Sample(file, image, row) for row, image in enumerate(images, start=1)]
    except InputError as error:
        return [Sample(file, problem=str(error))]
