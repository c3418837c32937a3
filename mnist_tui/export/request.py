"""What a format is given to make its file from, and the choice of one by the file's name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from mnist_tui.errors import InputError
from mnist_tui.export.files import check_output, write_output
from mnist_tui.export.formats import FORMATS
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.history import History
from mnist_tui.runs.wording import whose_weights
from mnist_tui.stored import StoredRun
from mnist_tui.sweeps.record import Sweep


@dataclass(frozen=True)
class Request:
    run: StoredRun
    step: int | None  # of the weights, if the user chose any
    others: Sequence[History]  # to show beside it
    sweep: Sweep | None = None  # that the run won
    ending: str = ""  # of the file's name

    def note(self, text: str) -> None:
        """Tell the user something about the file."""
        self.run.reporter.note(text)

    def checkpoint(self) -> Checkpoint:
        state = self.run.checkpoint(self.step)
        self.note(whose_weights(self.run.history, state.step))
        return state


def export(request: Request, output: Path, *, force: bool) -> None:
    if (chosen := FORMATS.get(output.suffix.lower())) is None:
        raise InputError(f"{output}: the name must end in one of {', '.join(FORMATS)}")
    if request.step is not None and not chosen.has_weights:
        raise InputError(f"{output} is of the whole run: --epoch and --step choose weights")
    if request.others and not chosen.has_others:
        raise InputError(f"{output} is of one run: a report or a figure shows others beside it")
    if request.sweep and chosen.module not in ("report", "figure", "table"):
        request.note(f"This is of the sweep's best run, {request.run.folder.name}.")
    request = replace(request, ending=output.suffix.lower())
    check_output(output, request.run.history, Path(request.run.source), force=force)
    write_output(output, import_module(f"mnist_tui.export.{chosen.module}").content(request))
