"""Training part of a stored run again, and checking that a model gives the numbers stored in it."""

import numpy as np
from torch import nn

from mnist_tui.data.dataset import Dataset, Report
from mnist_tui.errors import InputError, RunError
from mnist_tui.models.building import copied, load_weights
from mnist_tui.models.inputs import at_a_time
from mnist_tui.models.trained import CHUNK, logits_of
from mnist_tui.runs import kept, older_formats
from mnist_tui.runs.checkpoint import Checkpoint, Header
from mnist_tui.runs.events import Snapshot, Steps
from mnist_tui.runs.history import History
from mnist_tui.training.loop import Loop, Setup

TOLERANCE = 1e-3  # between two machines' logits from the same weights


def loop_at(run: History, setup: Setup, saved: Checkpoint | None, end: int) -> Loop:
    """A loop of its own, which goes on from `saved` as the run did, up to step `end`."""
    start = saved.step if saved else 0
    past = [change for change in run.changes if change.step < start]
    planned = [change for change in (*run.changes, *run.planned) if start <= change.step < end]
    rows = run.epochs[: start // run.info.steps_per_epoch]
    return Loop(setup, saved, [*past, *rows], planned)


def replay(run: History, setup: Setup, step: int, report: Report) -> Checkpoint:
    """The state after `step` batches, trained again from the nearest one that was kept."""
    earlier = [each for each in run.folder.kept_steps() if each < step]
    sound = filter(None, (kept.find(run.folder, each) for each in reversed(earlier)))
    loop = loop_at(run, setup, next(sound, None), step)
    start = loop.step
    for event in loop.train(should_stop=lambda: loop.step >= step):
        if isinstance(event, Steps):
            report(f"Replaying {run.info.moment(step)}", (event.step - start) / (step - start))

    model = copied(loop.model).cpu()
    if loop.step != step or not _gives_stored_logits(model, run, step, setup.dataset):
        raise InputError("training it again here gives other numbers")
    (snapshot,) = (event for event in loop.save() if isinstance(event, Snapshot))
    tensors = {name: array.copy() for name, array in snapshot.tensors.items()}
    return Checkpoint(Header(snapshot.position, 0, 0), tensors)


def check_answers(run: History, setup: Setup, state: Checkpoint) -> None:
    """Catch what the checksums of a user's code can't, such as an edit to a file that it reads.

    The model is left with some other weights.
    """
    if not run.settings.own_model:
        return
    last_row = state.step - state.step % run.info.steps_per_epoch
    evaluated = state if state.step == last_row else kept.find(run.folder, last_row)
    if evaluated:
        load_weights(setup.model, evaluated.part("model"))
        is_same = _gives_stored_logits(setup.model, run, last_row, setup.dataset)
    else:
        records = run.folder.records(run.folder.log())
        is_same = _gives_first_losses(setup, older_formats.losses_to_check(run.info, records))
    if not is_same:
        cause = "a file that it reads has" if run.info.code else "its code has"
        raise InputError(
            f"this model no longer gives the answers stored in run {run.name}, so {cause} "
            "changed. The run holds no copy of that: put the original back"
        )


def _gives_stored_logits(model: nn.Module, run: History, step: int, dataset: Dataset) -> bool:
    row = run.row_at(step)
    if row is None:
        return True  # there are none to compare with
    images = dataset.test.images[: at_a_time(dataset.test.images, CHUNK)]
    found = logits_of(model, images, run.info.scaling)
    if not np.array_equal(found, logits_of(model, images, run.info.scaling)):
        return True  # it draws random numbers even in eval mode, as earlier versions allowed
    return np.allclose(found, run.logits(row.epoch)[: len(images)], TOLERANCE, TOLERANCE)


def _gives_first_losses(setup: Setup, expected: tuple[float, ...]) -> bool:
    """The model must be untrained."""
    if not expected:
        return True
    loop = Loop(setup)
    events = loop.train(should_stop=lambda: loop.step >= len(expected))
    try:
        found = [loss for event in events if isinstance(event, Steps) for loss in event.losses]
    except RunError:
        return False
    tolerance = 2e-3 if setup.info.hardware.precision == "float32" else 2e-2
    return np.allclose(found, expected, tolerance)
