"""Setting a run going: a new one, a stored one, or a fork of one."""

import platform
from collections.abc import Collection
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mnist_tui import __version__
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Dataset, Input, Report, quietly
from mnist_tui.data.splits import training_split
from mnist_tui.errors import InputError, RunError, SettingError, cause
from mnist_tui.models.building import build_model, unwrapped
from mnist_tui.models.inputs import choose_scaling
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_loading import OwnOptions
from mnist_tui.models.pretrained import TransferModel
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.events import Changed, Epoch
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.forks import ForkPlan, create_fork
from mnist_tui.runs.history import History, open_history
from mnist_tui.runs.info import FORMAT, ModelFit, Overrides, RunInfo
from mnist_tui.runs.wording import way_on
from mnist_tui.runs.writer import Writer
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import counted
from mnist_tui.training import hardware
from mnist_tui.training.active_run import ActiveRun
from mnist_tui.training.loop import Loop
from mnist_tui.training.restore import Restored, check_answers, restore, state_at

MAX_BATCH_OUTPUTS = 2_000_000_000


def prepare(
    settings: Settings,
    dataset: Dataset,
    report: Report = quietly,
    swept: Collection[str] | None = None,
    given: object = None,
) -> tuple[nn.Module, Dataset, RunInfo]:
    """A new run's model, its data as the model takes it, and all that is fixed at its start."""
    classes = len(dataset.about.classes)
    asked = dataset.about
    used, _ = training_split(dataset, settings)
    batch = min(settings.batch_size, len(used))
    plan = settings.plan(classes, asked.input.shape)
    if plan and plan.outputs * batch > MAX_BATCH_OUTPUTS:
        most = MAX_BATCH_OUTPUTS // plan.outputs
        raise SettingError("batch_size", f"would not fit in memory; this model allows {most:,}")
    model = build_model(settings, classes, asked.input.shape, OwnOptions(given), report)
    own = model if isinstance(model, OwnModel) else None
    if own and own.shape != asked.input.shape:
        dataset = load_dataset(settings.dataset, report, Input(*own.shape).sizing)
        if asked.input.channels > 1 or max(asked.input.shape) > max(own.shape):
            own.notes.append(
                f"The model gets {dataset.about.input}, not the data's {asked.input}: give it a "
                "shape or in_channels parameter to keep that."
            )
    for name in set(swept or ()) & set(own.ignored if own else ()):
        raise SettingError(name, f"has no effect: {settings.model} has no such parameter")

    scaling = choose_scaling(
        "unit" if settings.is_transfer else settings.scaling, dataset.train.images, used
    )
    chosen, why = hardware.choose(settings, model, dataset, scaling, len(used))
    info = RunInfo(
        format=FORMAT,
        created=datetime.now(UTC),
        settings=settings,
        data=dataset.about,
        train_size=len(used),
        scaling=scaling,
        hardware=chosen,
        parameters=sum(weight.numel() for weight in unwrapped(model).parameters()),
        versions={
            "mnist-tui": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
        },
        code=own.code.sources if own else {},
        adapts_model=True,
        fit=own.fit if own else ModelFit(),
        notes=(*(own.notes if own else ()), *filter(None, [why])),
        sweep_data="" if swept is None else asked.fingerprint,
        pretrained=model.backbone.sha256 if isinstance(model, TransferModel) else "",
    )
    return model, dataset, info


def start(
    settings: Settings,
    dataset: Dataset,
    root: Path,
    report: Report = quietly,
    outlasts_disk: bool = False,
    swept: Collection[str] | None = None,
    given: object = None,
) -> ActiveRun:
    """A new run, in a folder of its own under `root`. A sweep gives the settings that it varies."""
    model, dataset, info = prepare(settings, dataset, report, swept, given)
    loop = Loop(model, dataset, info)  # first, so that a lack of memory leaves no empty run
    contents = model.code.contents if isinstance(model, OwnModel) else {}
    keys = np.array(dataset.test.keys)
    folder = store.create(
        info, dataset.test.labels, keys, root, lambda new: new.write_code(contents)
    )
    return ActiveRun(loop, History(folder), Writer(folder), outlasts_disk)


def resume(
    folder: RunFolder,
    where: Overrides,
    changes: dict[str, Any],
    report: Report = quietly,
    outlasts_disk: bool = False,
) -> ActiveRun:
    """A stored run, back at its last checkpoint. The caller applies `changes`."""
    whole = open_history(folder)
    try:
        store.check(folder)
    except InputError as error:
        per_epoch = whole.info.steps_per_epoch
        epochs = [step for step in folder.kept_steps() if step > 0 and step % per_epoch == 0]
        if not epochs:
            raise
        way = folder.command("fork", "--epoch", str(whole.info.epoch_of(epochs[-1])))
        raise InputError(f"{error}. To go on from its last kept epoch: {way}") from None
    if whole.state == "diverged":
        way = way_on(whole) or "Start one with a lower rate."
        raise InputError(f"run {folder.name} diverged, and would again. {way}")
    if whole.state == "finished" and changes.get("epochs", 0) <= len(whole.epochs):
        done = counted(len(whole.epochs), "epoch")
        raise InputError(f"run {folder.name} has finished its {done}: give --epochs to add more")
    return _take_up(folder, restore(whole, where, report), changes, outlasts_disk)


def fork(
    parent: History,
    plan: ForkPlan,
    where: Overrides,
    name: str,
    root: Path,
    report: Report = quietly,
    outlasts_disk: bool = False,
) -> ActiveRun:
    restored = restore(parent, where, report)
    state = state_at(parent, plan.step, where, report)
    check_answers(restored.model, parent, state, restored.dataset)
    return _take_up(
        create_fork(parent, plan, state, name, root), restored, {}, outlasts_disk, is_checked=True
    )


def _take_up(
    folder: RunFolder,
    restored: Restored,
    changes: dict[str, Any],
    outlasts_disk: bool,
    is_checked: bool = False,
) -> ActiveRun:
    """Nothing is changed on disk until every check has passed."""
    with ExitStack() as on_error:
        writer = Writer(folder)
        on_error.callback(writer.close)
        saved = checkpoint.read(folder) if folder.checkpoint_file.exists() else None
        length = saved.header.log_length if saved else 0
        run = History(folder, length)
        model = restored.model
        if saved and not is_checked:
            check_answers(model, run, saved, restored.dataset)
        was = run.info
        run.info = restored.updated(run.info)
        past: list[Changed | Epoch] = [*run.changes, *run.epochs]
        loop = Loop(model, restored.dataset, run.info, saved, past, run.planned)
        loop.checked(changes)
        try:
            if isinstance(model, OwnModel) and not was.code:
                folder.write_code(model.code.contents)
            if run.info != was:
                folder.write_info(run.info)
            writer.rewind(length, loop.step)
        except OSError as error:
            raise RunError(f"Can't save to {folder.path}: {cause(error)}.") from None
        run.settings = loop.settings
        on_error.pop_all()
    return ActiveRun(loop, run, writer, outlasts_disk)
