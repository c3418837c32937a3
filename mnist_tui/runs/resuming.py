"""Whether a stored run can be resumed, and what to do instead if it can't."""

from typing import Any

from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.history import History
from mnist_tui.runs.wording import way_on
from mnist_tui.text.figures import counted


def check_can_resume(run: History, changes: dict[str, Any]) -> None:
    try:
        store.check(run.folder)
    except InputError as error:
        kept_rows = list(filter(None, map(run.row_at, run.folder.kept_steps())))
        if not kept_rows:
            raise
        fork = run.folder.command("fork", "--epoch", str(kept_rows[-1].epoch))
        raise InputError(f"{error}. To go on from its last kept epoch: {fork}") from None
    if run.state == "diverged":
        way = way_on(run) or "Start one with a lower rate."
        raise InputError(f"run {run.name} diverged, and would again. {way}")
    if run.state == "finished" and changes.get("epochs", 0) <= len(run.epochs):
        done = counted(len(run.epochs), "epoch")
        raise InputError(f"run {run.name} has finished its {done}: give --epochs to add more")
