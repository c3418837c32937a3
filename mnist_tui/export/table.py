"""The epoch table as CSV. For a sweep, it has a row for each run."""

from mnist_tui.export.files import as_csv
from mnist_tui.export.request import Request
from mnist_tui.runs.events import Epoch
from mnist_tui.sweeps.record import Sweep
from mnist_tui.text.escaping import plain, spreadsheet_cell


def content(request: Request) -> bytes:
    if request.sweep:
        return _of_sweep(request.sweep)
    run = request.run.history
    names = [name for name in Epoch.__struct_fields__ if not name.startswith("plain_")]
    if not run.info.has_validation:
        names.remove("validation_loss")
        names.remove("validation_accuracy")
    if not run.info.data.is_unbalanced:
        names.remove("balanced_accuracy")
    rows = ([getattr(row, name) for name in names] for row in run.epochs)
    return as_csv([names, *rows])


def _of_sweep(sweep: Sweep) -> bytes:
    varied = sweep.record.varied
    rows: list[list[object]] = [[*varied, "seed", "state", "validation_accuracy", "test_accuracy"]]
    for slot, run in zip(sweep.record.slots, sweep.runs, strict=True):
        settings = sweep.combinations[slot.combination].settings
        values = [spreadsheet_cell(plain(settings.text(name))) for name in varied]
        last = run.last if run and run.state == "finished" else None
        accuracies = [last.validation_accuracy, last.test_accuracy] if last else ["", ""]
        rows.append([*values, slot.seed, run.state if run else "waiting", *accuracies])
    return as_csv(rows)
