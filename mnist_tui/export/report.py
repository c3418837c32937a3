"""A run as one page of HTML, which needs no network and prints well."""

import math
from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.scorecard import scorecard
from mnist_tui.analysis.selection import MISTAKES, Outcomes
from mnist_tui.data.recipe import SUITED, SUITED_PRESETS
from mnist_tui.data.splits import Part, parts_of
from mnist_tui.drawing.tables import epoch_columns
from mnist_tui.errors import InputError
from mnist_tui.export import figures
from mnist_tui.export.request import Request
from mnist_tui.inference.comparison import compare, latest_evaluation
from mnist_tui.runs.curves import can_share_loss_axis
from mnist_tui.runs.differences import (
    hardware_settings,
    legends,
    repeatable,
    short_text,
)
from mnist_tui.runs.hints import hint
from mnist_tui.runs.history import History
from mnist_tui.runs.info import RunInfo
from mnist_tui.runs.wording import lineage
from mnist_tui.settings.definition import DATASETS, SPECS, Settings, from_preset
from mnist_tui.settings.losses import LOSSES
from mnist_tui.system.storage import arrays_folder
from mnist_tui.text.escaping import command_line
from mnist_tui.text.figures import dashed, percent

MOST_MISTAKES = 24
MOST_ROWS = 40


def command(settings: Settings, info: RunInfo) -> str:
    """Files go by their names alone, since a report is handed to others."""
    usual = from_preset(settings.preset)
    is_other_model = settings.model != usual.model  # which brings other defaults
    values = {"preset": settings.preset}
    for name in settings.recipe():
        is_suited = settings.preset in SUITED_PRESETS and name in SUITED
        is_reset = is_other_model and name in ("hidden", "dropout")
        if is_suited or is_reset or getattr(settings, name) != getattr(usual, name):
            values[name] = short_text(settings, name)
    values |= hardware_settings(info)

    objects = {}  # which only Python can hand over
    if settings.own_model and settings.own_model.is_object:
        objects["model"] = "model"
    if Path(settings.dataset).is_relative_to(arrays_folder()):
        objects["dataset"] = "arrays"
    if objects:
        arguments = {name: repr(text) for name, text in values.items()} | objects
        return f"mnist_tui.train({', '.join(f'{k}={v}' for k, v in arguments.items())})"
    flags = (word for k, v in values.items() for word in (f"--{dashed(k)}", v))
    return command_line("train", *flags)


def _mistakes(run: History, found: Evaluation, test: Part) -> list[dict[str, object]]:
    names = run.info.data.classes
    loss = LOSSES[run.settings.loss]
    is_own = run.settings.dataset not in DATASETS
    samples = MISTAKES.indices(Outcomes(found, lambda: found.right, None))[:MOST_MISTAKES]

    def caption(sample: int) -> str:
        source = test.source(sample) if is_own else None
        return str(source or f"#{sample}")

    return [
        {
            "picture": figures.picture(test.images(sample)),
            "truth": names[found.labels[sample]],
            "prediction": names[found.predicted[sample]],
            "confidence": loss.format(found.confidence[sample]),
            "source": caption(sample),
        }
        for sample in samples.tolist()
    ]


def _verdict(other: History, run: History) -> str:
    try:
        return compare(other, run).verdict()
    except InputError as error:
        return f"They can't be compared: {error}."


def content(request: Request) -> bytes:
    run = request.run.history
    others = [other for other in request.others if other.step]
    found = latest_evaluation(run)
    names = run.info.data.classes
    runs = [run, *others]
    mistakes = None
    with suppress(InputError):  # the rest is of use without the images
        mistakes = _mistakes(run, found, parts_of(request.run.data(allow_gaps=True))["test"])
    if mistakes is None:
        request.note("The run's images are not at hand, so the report has no pictures.")

    columns = epoch_columns(
        has_validation=run.info.has_validation, is_unbalanced=run.info.data.is_unbalanced
    )
    every = math.ceil(len(run.epochs) / MOST_ROWS)
    labels = legends(runs)
    rows = [row for row in run.epochs if row.epoch % every == 0 or row in (run.last, run.best)]
    settings, edits = repeatable(run)
    environment = Environment(
        loader=PackageLoader("mnist_tui.export"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format}
    page = environment.get_template("report.html.jinja").render(
        run=run,
        card=scorecard(found, names, [None] * len(found.labels), len(run.epochs), []),
        settings={SPECS[name].label: short_text(settings, name) for name in settings.recipe()},
        command=command(settings, run.info),
        edits=edits,
        remarks=(lineage(run), run.message, hint(run)),
        curves=figures.curves(runs, labels),
        left_out=[other.name for other in others if not can_share_loss_axis([run, other])],
        confusion=figures.confusion(Confusion.of(found), names),
        titles=[column.title for column in columns],
        rows=[[column.cell(row) for column in columns] for row in rows],
        mistakes=mistakes,
        others=[(o, label, _verdict(o, run)) for o, label in zip(others, labels[1:], strict=True)],
    )
    return page.encode(errors="replace")
