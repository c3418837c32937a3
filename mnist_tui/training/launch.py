"""Setting up a loop, for a new run or a stored one."""

import platform
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from mnist_tui import __version__
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Dataset, Report, quietly
from mnist_tui.data.splits import training_split
from mnist_tui.errors import InputError, RunError, SettingError, cause
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History, open_history
from mnist_tui.runs.info import FORMAT, RunInfo
from mnist_tui.runs.writer import Writer
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import counted
from mnist_tui.training import hardware
from mnist_tui.training.active_run import ActiveRun
from mnist_tui.training.inputs import choose_scaling
from mnist_tui.training.loop import Loop
from mnist_tui.training.models import build_model

MAX_BATCH_OUTPUTS = 2_000_000_000


def start(
    settings: Settings, dataset: Dataset, root: Path, outlasts_disk: bool = False
) -> ActiveRun:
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
    return ActiveRun(Loop(model, dataset, info), History(folder), Writer(folder), outlasts_disk)


def resume(
    folder: RunFolder,
    model: str,
    changes: dict[str, Any],
    report: Report = quietly,
    outlasts_disk: bool = False,
) -> ActiveRun:
    """A stored run, back at its last checkpoint. `model` is the one the user has agreed to run.

    Nothing is changed on disk until every check has passed. The caller applies `changes`.
    """
    whole = open_history(folder)
    info = whole.info
    if whole.state == "diverged":
        raise InputError(
            f"run {folder.name} diverged, and would again: start one with a lower rate"
        )
    if whole.state == "finished" and changes.get("epochs", 0) <= len(whole.epochs):
        done = counted(len(whole.epochs), "epoch")
        raise InputError(f"run {folder.name} has finished its {done}: give --epochs to add more")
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
        history = History(folder, length)
        loop = Loop(network, dataset, info, saved, history.changes)
        loop.checked(changes)
        try:
            writer.rewind(length)
        except OSError as error:
            raise RunError(f"Can't save to {folder.path}: {cause(error)}.") from None
        on_error.pop_all()
    return ActiveRun(loop, history, writer, outlasts_disk)
