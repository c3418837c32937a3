"""The weights that a command on a stored run uses, and a line that says whose they are."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from mnist_tui.data.dataset import Report, quietly
from mnist_tui.errors import CodeChangedError, InputError, SettingError
from mnist_tui.runs import checkpoint, kept
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import Overrides
from mnist_tui.settings.config import anchored
from mnist_tui.text.figures import percent


@dataclass(frozen=True)
class Weights:
    state: Checkpoint
    epoch: int | None  # None between two evaluations
    note: str


def remember_pretrained(folder: RunFolder, weights: str) -> None:
    """Note in a run where its pretrained weights are from now on."""
    if not (info := folder.info()).settings.is_transfer:
        return
    settings = info.settings.changed(anchored({"weights": weights}, Path.cwd()))
    file = Path(settings.weights)
    if weights != "hub" and not file.is_file():
        raise SettingError("weights", f"there is no file at {file}")
    if weights != "hub" and hashlib.sha256(file.read_bytes()).hexdigest() != info.pretrained:
        raise SettingError("weights", f"run {folder.name} was not trained on {file}")
    if settings != info.settings:
        lock = folder.lock()
        try:
            folder.write_info(replace(folder.info(), settings=settings))
        finally:
            lock.release()


def weights_of(
    run: History,
    where: Overrides,
    epoch: str | None = None,
    step: int | None = None,
    report: Report = quietly,
    replaying: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Weights:
    wanted = kept.chosen_step(run, epoch, step)
    remark = ""
    if not wanted:
        why = "diverged before it had any sound" if run.state == "diverged" else "has no trained"
        raise InputError(f"run {run.name} {why} weights")
    if (state := kept.find(run.folder, wanted)) is None:
        from mnist_tui.training.restore import state_at  # late: only a replay needs torch

        try:
            with replaying():
                state = state_at(run, wanted, where, report)
        except InputError as error:
            # Format 1 kept only the checkpoint, which is then better than nothing.
            is_default = epoch is None and step is None and run.state != "diverged"
            if not (is_default and run.info.format == 1) or isinstance(error, CodeChangedError):
                raise
            state = checkpoint.read(run.folder)
            remark = f" ({error})"
    done, rest = divmod(state.step, run.info.steps_per_epoch)
    row = None if rest or done > len(run.epochs) else run.epochs[done - 1]
    score = f"{percent(row.test_accuracy)} on the test set" if row else "not in the table"
    note = f"The weights are those of {run.info.moment(state.step)}: {score}{remark}."
    return Weights(state, row.epoch if row else None, note)
