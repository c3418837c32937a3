"""What a format is given to make its file from, and the choice of one by the file's name."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mnist_tui.errors import InputError
from mnist_tui.export.files import check_output, write_output
from mnist_tui.export.formats import FORMATS
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.history import History

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Request:
    run: History
    others: Sequence[History]  # to show beside it
    has_chosen_weights: bool
    weights: Callable[[], Weights]
    network: Callable[[Weights], AbstractContextManager["nn.Module"]]
    note: Callable[[str], None]  # tells the user something about the file


def export(request: Request, output: Path, force: bool) -> None:
    if (chosen := FORMATS.get(output.suffix.lower())) is None:
        raise InputError(f"{output}: the name must end in one of {', '.join(FORMATS)}")
    if request.has_chosen_weights and not chosen.has_weights:
        raise InputError(f"{output} is of the whole run: --epoch and --step choose weights")
    if request.others and chosen.module != "report":
        raise InputError(f"{output} is of one run: only a report shows others beside it")
    check_output(output, force, request.run)
    write_output(output, import_module(f"mnist_tui.export.{chosen.module}").content(request))
