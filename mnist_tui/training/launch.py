"""Setting a run going: a new one, or one that is stored."""

import platform
from collections.abc import Collection
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from mnist_tui import __version__
from mnist_tui.data.catalogue import load_dataset, with_corrections
from mnist_tui.data.corrections_file import write_corrections
from mnist_tui.data.dataset import Dataset, Input, Report, quietly
from mnist_tui.data.identity import DataIdentity
from mnist_tui.data.splits import check_sizes, training_positions
from mnist_tui.errors import RunError, SettingError, cause
from mnist_tui.models.building import build_model, unwrapped
from mnist_tui.models.inputs import choose_scaling
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_loading import OwnOptions
from mnist_tui.models.pretrained import TransferModel, checksum_of
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.events import Changed, Epoch
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import FORMAT, RunInfo
from mnist_tui.runs.writer import Writer
from mnist_tui.settings.definition import Settings
from mnist_tui.training import hardware
from mnist_tui.training.active_run import ActiveRun
from mnist_tui.training.loop import Loop, Setup

MAX_BATCH_OUTPUTS = 2_000_000_000


def prepare(
    settings: Settings,
    dataset: Dataset,
    report: Report = quietly,
    *,
    given: object = None,
    swept: Collection[str] | None = None,
) -> Setup:
    """A new run's model, its data as the model takes it, and all that is fixed at its start.

    `given` is a model that was handed over in Python. A sweep names the settings that it varies.
    """
    asked = dataset.about
    check_sizes(dataset, settings)
    used, _ = training_positions(dataset.train.labels, dataset.train.groups, settings, asked.gaps)
    _check_memory(settings, dataset, batch=min(settings.batch_size, len(used)))
    model = build_model(settings, len(asked.classes), asked.input.shape, OwnOptions(given), report)
    if isinstance(model, OwnModel):
        dataset = _as_taken_by(model, dataset, settings, report)
        if ignored := [name for name in model.ignored if name in (swept or ())]:
            raise SettingError(ignored[0], f"has no effect: {settings.model} has no such parameter")

    scaling = choose_scaling(settings.in_use().get("scaling", "unit"), dataset.train.images, used)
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
        adapts_model=True,
        notes=(why,) if why else (),
        sweep_data="" if swept is None else asked.sweep_fingerprint,
        pretrained=checksum_of(model),
        network=model.backbone.about if isinstance(model, TransferModel) else None,
    )
    if isinstance(model, OwnModel):
        notes = (*model.notes, *info.notes)
        info = replace(info, code=model.code.sources, fit=model.fit, notes=notes)
    return Setup(model, dataset, info)


def _check_memory(settings: Settings, dataset: Dataset, batch: int) -> None:
    plan = settings.plan(len(dataset.about.classes), dataset.about.input.shape)
    if plan and plan.outputs * batch > MAX_BATCH_OUTPUTS:
        most = MAX_BATCH_OUTPUTS // plan.outputs
        raise SettingError("batch_size", f"would not fit in memory; this model allows {most:,}")


def _as_taken_by(model: OwnModel, dataset: Dataset, settings: Settings, report: Report) -> Dataset:
    had = dataset.about.input
    if model.shape == had.shape:
        return dataset
    wanted = Input(*model.shape)
    if had.channels > wanted.channels or max(had.shape) > max(wanted.shape):
        model.notes.append(
            f"The model gets {wanted}, not the data's {had}: give it a shape or in_channels "
            "parameter to keep that."
        )
    data = load_dataset(settings.dataset, report, replace(wanted.sizing, group=settings.group))
    return with_corrections(data, settings.corrections)


def _store_inputs(folder: RunFolder, setup: Setup) -> None:
    """Store its images' identity, its corrections and a user's code, unless that is done."""
    if setup.dataset.has_sources and not folder.identity_file.exists():
        folder.write_identity(DataIdentity.of(setup.dataset))
    if setup.info.data.corrected and not folder.corrections_file.exists():
        write_corrections(folder.corrections_file, list(setup.dataset.corrections))
    if isinstance(setup.model, OwnModel) and not folder.code_folder.exists():
        folder.write_code(setup.model.code.contents)


def start(setup: Setup, root: Path, *, outlasts_disk: bool = False) -> ActiveRun:
    """A new run, in a folder of its own under `root`."""
    loop = Loop(setup)  # first, so that a lack of memory leaves no empty run
    labels = setup.dataset.test.labels
    folder = store.create(setup.info, labels, root, lambda new: _store_inputs(new, setup))
    return ActiveRun(loop, History(folder), Writer(folder), outlasts_disk=outlasts_disk)


def take_up(
    folder: RunFolder, setup: Setup, changes: dict[str, Any], *, outlasts_disk: bool
) -> ActiveRun:
    """A stored run, back at its last checkpoint. The caller applies `changes`.

    Nothing is changed on disk until every check has passed.
    """
    with ExitStack() as on_error:
        writer = Writer(folder)
        on_error.callback(writer.close)
        saved = checkpoint.read(folder) if folder.checkpoint_file.exists() else None
        length = saved.header.log_length if saved else 0
        run = History(folder, length)
        past: list[Changed | Epoch] = [*run.changes, *run.epochs]
        loop = Loop(setup, saved, past, run.planned)
        loop.checked(changes)
        try:
            _store_inputs(folder, setup)
            if setup.info != run.info:
                folder.write_info(setup.info)
            writer.rewind(length, loop.step)
        except OSError as error:
            raise RunError(f"Can't save to {folder.path}: {cause(error)}.") from None
        run.info = setup.info
        run.settings = loop.settings
        on_error.pop_all()
    return ActiveRun(loop, run, writer, outlasts_disk=outlasts_disk)
