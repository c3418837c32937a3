"""`mnist-tui predict`"""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
from rich.console import Console

from mnist_tui.analysis.scores import READINGS, scores
from mnist_tui.arrays import Floats
from mnist_tui.commands.output import print_json, progress_bar, say
from mnist_tui.config import with_consent
from mnist_tui.data.samples import Sample, read_samples
from mnist_tui.drawing.bars import Bars, sample_card
from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.errors import InputError
from mnist_tui.runs.export import as_csv, check_output, write_output
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo
from mnist_tui.runs.store import find
from mnist_tui.wording import counted, plain, spreadsheet_cell

MOST_CARDS = 20  # more images than this get a line each


@dataclass(frozen=True)
class Prediction:
    sample: Sample
    label: str | None  # None for a blank or unreadable picture
    scores: Floats | None

    @property
    def name(self) -> str:
        row = "" if self.sample.row is None else f", row {self.sample.row}"
        return plain(f"{self.sample.file}{row}")


def run(arguments: Namespace) -> int:
    folder = find(arguments.run)
    info = folder.info()
    model = with_consent(info.settings, arguments.model).model
    if arguments.output:
        if arguments.output.suffix.lower() != ".csv":
            raise InputError(f"{arguments.output}: --output takes a name that ends in .csv")
        check_output(arguments.output, arguments.force)

    predictions = _predict(folder, model, arguments)
    for each in predictions:
        if each.sample.problem:
            say(f"mnist-tui: {each.sample.problem}")
    read = [each for each in predictions if not each.sample.problem]
    if arguments.json:
        _print_json(predictions, info)
    elif not arguments.output:
        _print_text(read, info)
    if arguments.output and read:
        rows = [
            (each.sample.row or spreadsheet_cell(each.name), spreadsheet_cell(each.label or ""))
            for each in read
        ]
        write_output(arguments.output, as_csv([("ImageId", "Label"), *rows]))
        say(f"Wrote {counted(len(rows), 'row')} to {arguments.output}.")
    return 0 if len(read) == len(predictions) else 2


def _predict(folder: RunFolder, model: str, arguments: Namespace) -> list[Prediction]:
    info = folder.info()
    with progress_bar() as report, redirect_stdout(sys.stderr):  # a user's model may print
        samples = list(read_samples(arguments.files, info.data.framing, report))
        images = [sample.image for sample in samples if sample.image is not None]
        rows: Floats = np.empty(0)
        if images:
            from mnist_tui.training.evaluation import logits_of
            from mnist_tui.training.probe import load_model

            logits = logits_of(load_model(folder, model)[0], np.stack(images), info.scaling)
            rows = scores(logits, info.settings)
    remaining = iter(rows)
    found = [None if sample.image is None else next(remaining) for sample in samples]
    return [
        Prediction(sample, None if row is None else info.data.classes[row.argmax()], row)
        for sample, row in zip(samples, found, strict=True)
    ]


def _print_json(predictions: list[Prediction], info: RunInfo) -> None:
    for each in predictions:
        record: dict[str, object] = {"file": str(each.sample.file), "label": each.label}
        if each.sample.row:
            record["row"] = each.sample.row
        if each.scores is not None:
            record["probabilities"] = dict(
                zip(info.data.classes, each.scores.tolist(), strict=True)
            )
        else:
            record |= {"error": each.sample.problem} if each.sample.problem else {"blank": True}
        print_json(record)


def _print_text(predictions: list[Prediction], info: RunInfo) -> None:
    console, reading = Console(), READINGS[info.settings.loss]
    for each in predictions:
        if each.scores is None:
            print(f"{each.name}: blank")
            continue
        print(f"{each.name}: {each.label} ({reading.format(each.scores.max())})")
        if len(predictions) <= MOST_CARDS:
            bars = Bars(info.data.classes, each.scores, reading)
            palette = Palette(colours=colours_of(console))
            for line in sample_card(each.sample.image, bars, min(console.width, 72), 14, palette):
                console.print(line, no_wrap=True, crop=True)
            print()
