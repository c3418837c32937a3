"""The epoch table as CSV."""

from mnist_tui.export.files import as_csv
from mnist_tui.export.request import Request
from mnist_tui.runs.events import Epoch


def content(request: Request) -> bytes:
    run = request.run.history
    names = [name for name in Epoch.__struct_fields__ if not name.startswith("plain_")]
    if not run.info.has_validation:
        names.remove("validation_loss")
        names.remove("validation_accuracy")
    if not run.info.data.is_unbalanced:
        names.remove("balanced_accuracy")
    rows = ([getattr(row, name) for name in names] for row in run.epochs)
    return as_csv([names, *rows])
