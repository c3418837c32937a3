"""Setting up a loop, for a new run or a stored one, and seeing it to an orderly end."""

import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import torch

from mnist_tui import __version__
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Dataset, Report, quietly
from mnist_tui.data.splits import training_split
from mnist_tui.errors import InputError, RunError, SettingError, cause
from mnist_tui.events import Status
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import UNDER_WAY, History, open_history
from mnist_tui.runs.info import FORMAT, RunInfo
from mnist_tui.runs.recorder import Recorder
from mnist_tui.runs.writer import Writer
from mnist_tui.settings import Settings
from mnist_tui.training import hardware
from mnist_tui.training.inputs import choose_scaling
from mnist_tui.training.loop import Loop
from mnist_tui.training.models import build_model
from mnist_tui.training.own_model import explain
from mnist_tui.wording import counted

MAX_BATCH_OUTPUTS = 2_000_000_000


def start(settings: Settings, dataset: Dataset, root: Path) -> Loop:
    """A new run, in a folder of its own under `root`."""
    classes = len(dataset.about.classes)
    used, _ = training_split(len(dataset.train_labels), settings)
    batch, plan = min(settings.batch_size, len(used)), settings.plan(classes)
    if plan and plan.outputs * batch > MAX_BATCH_OUTPUTS:
        most = MAX_BATCH_OUTPUTS // plan.outputs
        raise SettingError("batch_size", f"would not fit in memory; this model allows {most:,}")
    model = build_model(settings, classes)
    info = RunInfo(
        format=FORMAT,
        created=datetime.now(UTC),
        settings=settings,
        data=dataset.about,
        train_size=len(used),
        scaling=choose_scaling(settings.scaling, dataset.train_images, used),
        hardware=hardware.choose(settings, model, batch),
        parameters=sum(weight.numel() for weight in model.parameters()),
        versions={
            "mnist-tui": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
        },
    )
    try:
        folder = store.create(info, dataset.test_labels, root)
    except OSError as error:
        raise RunError(f"Can't save to {root}: {cause(error)}.") from None
    return Loop(model, dataset, Recorder(History(folder), Writer(folder)), None)


def resume(
    folder: RunFolder, model: str, epochs: int | None = None, report: Report = quietly
) -> Loop:
    """A stored run, back at its last checkpoint. `model` is the one the user has agreed to run.

    Nothing is changed on disk until every check has passed. The caller applies `epochs`.
    """
    whole = open_history(folder)
    info = whole.info
    if whole.state == "diverged":
        raise InputError(
            f"run {folder.name} diverged, and would again: start one with a lower rate"
        )
    if whole.state == "finished" and (epochs or 0) <= len(whole.epochs):
        done = counted(len(whole.epochs), "epoch")
        raise InputError(f"run {folder.name} has finished its {done}: give --epochs to add more")
    if epochs is not None and epochs < whole.epoch:
        raise SettingError("epochs", f"this run is already in epoch {whole.epoch}")
    hardware.require(info.hardware.device)

    with ExitStack() as on_error:
        writer = Writer(folder)
        on_error.callback(writer.close)
        dataset = load_dataset(info.settings.dataset, report)
        if dataset.about.fingerprint != info.data.fingerprint:
            raise InputError(
                f"{info.settings.dataset} has changed since run {folder.name} began, "
                "so the run can't go on"
            )
        saved = checkpoint.read(folder) if folder.checkpoint_file.exists() else None
        length = saved.header.log_length if saved else 0
        network = build_model(info.settings.changed({"model": model}), len(info.data.classes))
        loop = Loop(network, dataset, Recorder(History(folder, length), writer), saved)
        try:
            writer.rewind(length)
        except OSError as error:
            raise RunError(f"Can't save to {folder.path}: {cause(error)}.") from None
        on_error.pop_all()
    return loop


@contextmanager
def failures_recorded(loop: Loop) -> Iterator[None]:
    """End the run as failed, with the cause, if anything inside goes wrong."""
    try:
        yield
    except Exception as error:  # the user's model may raise anything
        is_ours = isinstance(error, RunError)
        failed = Status(
            "failed", str(error) if is_ours else explain(error, loop.history.settings.model)
        )
        with suppress(RunError):
            loop.recorder.record(failed)
        if loop.history.state != "failed":  # the disk would not take that either
            loop.recorder.announce(failed)


def close(loop: Loop) -> None:
    """Save a run that is still under way, and let go of its folder."""
    with failures_recorded(loop):
        if loop.history.state in UNDER_WAY:
            loop.save()
        if loop.history.state in UNDER_WAY:  # unless saving showed that it had diverged
            loop.recorder.record(Status("stopped"))
    loop.recorder.close()


def begin(loop: Loop, epochs: int | None = None) -> None:
    """Mark the run as training, for `epochs` in all if that is given."""
    loop.recorder.record(Status("training"))
    if epochs is not None and epochs != loop.history.settings.epochs:
        loop.change({"epochs": epochs})


def run_to_end(loop: Loop, should_stop: Callable[[], bool], epochs: int | None = None) -> History:
    with failures_recorded(loop):
        begin(loop, epochs)
        loop.train(should_stop)
    close(loop)
    return loop.history
