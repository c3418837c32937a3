"""The epoch table as CSV."""

from mnist_tui.export.files import as_csv
from mnist_tui.export.request import Request
from mnist_tui.runs.events import Epoch


def content(request: Request) -> bytes:
    run = request.run
    absent = ["validation"] * (not run.info.has_validation)
    absent += ["balanced"] * (not run.info.data.is_unbalanced)
    names = [name for name in Epoch.__struct_fields__ if not name.startswith(tuple(absent))]
    return as_csv([names, *([getattr(row, name) for name in names] for row in run.epochs)])
