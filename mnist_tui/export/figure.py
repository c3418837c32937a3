"""The figure alone: a sweep's chart, or else the curves of one run or several."""

from mnist_tui.errors import InputError
from mnist_tui.export import figures
from mnist_tui.export.request import Request
from mnist_tui.sweeps.picture import picture_of


def content(request: Request) -> bytes:
    kind = request.ending.removeprefix(".")
    if request.sweep:
        return figures.sweep(picture_of(request.sweep.combinations), kind)
    run = request.run.history
    if not run.step:
        raise InputError(f"run {run.name} has not trained a step yet")
    return figures.curves([run, *(other for other in request.others if other.step)], kind)
