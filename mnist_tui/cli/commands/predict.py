"""`mnist-tui predict`"""

from argparse import Namespace

from rich.console import Console

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.stored import chosen_weights
from mnist_tui.data.samples import read_samples
from mnist_tui.drawing.bars import Bars, sample_card
from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.errors import InputError
from mnist_tui.export.files import as_csv, check_output, write_output
from mnist_tui.inference.predictions import Prediction, predict
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.history import open_history
from mnist_tui.runs.info import RunInfo
from mnist_tui.runs.store import find
from mnist_tui.settings.config import with_consent
from mnist_tui.settings.losses import LOSSES
from mnist_tui.text.escaping import plain, spreadsheet_cell
from mnist_tui.text.figures import counted

MOST_CARDS = 20  # more images than this get a line each


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find(arguments.run))
    info = history.info
    model = with_consent(info.settings, arguments.model).model
    if arguments.output:
        if arguments.output.suffix.lower() != ".csv":
            raise InputError(f"{arguments.output}: --output takes a name that ends in .csv")
        check_output(arguments.output, arguments.force)

    weights = chosen_weights(history, arguments, out)
    with out.progress() as report:
        samples = list(read_samples(arguments.files, info.data.framing, report))
    predictions = predict(samples, history, model, weights.state)
    say(weights.note)
    for each in predictions:
        if each.sample.problem:
            say(f"mnist-tui: {each.sample.problem}")
    read = [each for each in predictions if not each.sample.problem]
    if arguments.json:
        _print_json(predictions, info, weights, out)
    elif not arguments.output:
        _print_text(read, info, out)
    if arguments.output and read:
        rows = list(map(_submission_row, read))
        write_output(arguments.output, as_csv([("ImageId", "Label"), *rows]))
        say(f"Wrote {counted(len(rows), 'row')} to {arguments.output}.")
    return 0 if len(read) == len(predictions) else 2


def _submission_row(prediction: Prediction) -> tuple[object, str]:
    name = spreadsheet_cell(plain(prediction.sample.name))
    return prediction.sample.row or name, spreadsheet_cell(prediction.label or "")


def _print_json(
    predictions: list[Prediction], info: RunInfo, weights: Weights, out: Output
) -> None:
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
        out.json(record | {"epoch": weights.epoch, "step": weights.state.step})


def _print_text(predictions: list[Prediction], info: RunInfo, out: Output) -> None:
    console, loss = Console(file=out.file), LOSSES[info.settings.loss]
    for each in predictions:
        name = plain(each.sample.name)
        if each.scores is None or each.sample.image is None:
            out.line(f"{name}: blank")
            continue
        out.line(f"{name}: {each.label} ({loss.format(each.scores.max())})")
        if len(predictions) <= MOST_CARDS:
            bars = Bars(info.data.classes, each.scores, loss)
            palette = Palette(colours=colours_of(console))
            for line in sample_card(each.sample.image, bars, min(console.width, 72), 14, palette):
                console.print(line, no_wrap=True, crop=True)
            out.line()
