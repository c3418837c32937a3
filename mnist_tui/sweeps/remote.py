"""Training one of a sweep's runs on a machine that has none of the user's files."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from threading import Lock

from msgspec.structs import replace

from mnist_tui.data.catalogue import dataset_for
from mnist_tui.data.dataset import Dataset, quietly
from mnist_tui.errors import InputError, RunError, memory_errors_explained
from mnist_tui.runs import store
from mnist_tui.runs.info import CodeFile
from mnist_tui.settings.architectures import ModelFile
from mnist_tui.sweeps.jobs import Ending, Job, train_job
from mnist_tui.system.storage import runs_folder, write_whole

WEIGHTS = "pretrained"
_one_at_a_time = Lock()  # PyTorch's seed and a model's imports belong to the whole process


@dataclass(frozen=True, eq=False)
class JobInputs:
    """All that a model and a shape of the data need, for any number of runs."""

    dataset: Dataset  # as the model takes it
    asked: str  # the fingerprint of the data as the sweep asked for it
    files: dict[str, bytes] = field(default_factory=dict)  # the model's code, or its weights
    code: dict[str, CodeFile] = field(default_factory=dict)  # where the user has it
    notes: tuple[str, ...] = ()  # on how the model was fitted to the data


@dataclass(frozen=True)
class JobOutputs:
    files: dict[str, bytes]  # the run's folder
    remarks: tuple[str, ...]


def pack(job: Job) -> JobInputs:
    dataset = dataset_for(job.settings)
    settings = job.settings
    asked = dataset.about.fingerprint
    if settings.is_transfer:
        from mnist_tui.models.pretrained import weights_file  # late, as these load torch

        return JobInputs(
            dataset, asked, {WEIGHTS: weights_file(settings.weights, quietly).read_bytes()}
        )
    if not settings.own_model:
        return JobInputs(dataset, asked)
    from mnist_tui.models.own import OwnModel
    from mnist_tui.training.launch import prepare

    # Only building the model shows what it imports, and which shape it takes.
    model, dataset, _ = prepare(settings.changed({"device": "cpu"}), dataset)
    assert isinstance(model, OwnModel)
    return JobInputs(dataset, asked, model.code.contents, model.code.sources, tuple(model.notes))


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        if not (file := folder / PurePosixPath(name)).resolve().is_relative_to(folder.resolve()):
            raise RunError(f"{name} would land outside the run's folder")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, content)


def train_remotely(
    job: Job, inputs: JobInputs, should_stop: Callable[[], bool]
) -> JobOutputs | None:
    """Far away. It leaves nothing behind."""
    from mnist_tui.training import launch
    from mnist_tui.training.isolation import isolated_torch

    with (
        _one_at_a_time,
        tempfile.TemporaryDirectory() as name,
        isolated_torch(),
        memory_errors_explained(),
    ):
        here = Path(name).resolve()
        settings = job.settings
        _write(inputs.files, sent := here / "sent")
        if own := settings.own_model:
            file = ModelFile(sent / next(iter(inputs.files)), own.name)
            settings = settings.changed({"model": str(file)})
        elif settings.is_transfer:
            settings = settings.changed({"weights": str(sent / WEIGHTS)})
        theirs = str(job.settings.own_model.path.parent) if job.settings.own_model else str(sent)
        sys.path.insert(0, str(sent))  # ahead of any namesake in the worker's own folder
        try:
            active = launch.start(settings, inputs.dataset, here / "runs", swept=job.varied)
            ending = train_job(active, should_stop)
        except InputError as error:
            raise InputError(str(error).replace(str(sent), theirs)) from None
        finally:
            sys.path.remove(str(sent))
        if ending is None:
            return None
        folder = ending.run.folder
        info = active.history.info
        if {each.sha256 for each in info.code.values()} != {
            each.sha256 for each in inputs.code.values()
        }:
            raise RunError("a worker imported other files for the model than those that were sent")
        notes = tuple(dict.fromkeys((*inputs.notes, *info.notes)))
        folder.write_info(
            replace(
                info, settings=job.settings, code=inputs.code, notes=notes, sweep_data=inputs.asked
            )
        )
        files = (each for each in folder.path.rglob("*") if each.is_file() and each.name != "lock")
        found = {each.relative_to(folder.path).as_posix(): each.read_bytes() for each in files}
    remarks = (each.replace(str(sent), theirs) for each in (*notes, *ending.remarks))
    return JobOutputs(found, tuple(dict.fromkeys(remarks)))


def unpack(job: Job, returned: JobOutputs) -> Ending:
    """Back home, as an ordinary stored run."""
    folder = store.add(
        job.settings.name, True, runs_folder(), lambda new: _write(returned.files, new.path)
    )
    return Ending(store.summarise(folder), returned.remarks)
