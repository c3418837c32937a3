"""Training one of a sweep's runs on a machine that has none of the user's files."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from threading import Lock

from msgspec.structs import replace

from mnist_tui.data.catalogue import dataset_for
from mnist_tui.data.dataset import Dataset, quietly
from mnist_tui.errors import RunError, memory_errors_explained
from mnist_tui.runs import store
from mnist_tui.runs.info import CodeFile
from mnist_tui.settings.architectures import ModelFile
from mnist_tui.sweeps.jobs import Ending, Job, train_job
from mnist_tui.system.storage import runs_folder, write_whole

WEIGHTS = "pretrained"
_one_at_a_time = Lock()  # PyTorch's seed and a model's imports belong to the whole process


@dataclass(frozen=True, eq=False)
class Parcel:
    """All that a model and a shape of the data need, for any number of runs."""

    dataset: Dataset  # as the model takes it
    asked: str  # the fingerprint of the data as the sweep asked for it
    files: dict[str, bytes] = field(default_factory=dict)  # the model's code, or its weights
    code: dict[str, CodeFile] = field(default_factory=dict)  # where the user has it


@dataclass(frozen=True)
class Returned:
    files: dict[str, bytes]  # the run's folder
    remarks: tuple[str, ...]


def pack(job: Job) -> Parcel:
    dataset, settings = dataset_for(job.settings), job.settings
    asked = dataset.about.fingerprint
    if settings.is_transfer:
        from mnist_tui.training.transfer import weights_file  # late, as these load torch

        return Parcel(
            dataset, asked, {WEIGHTS: weights_file(settings.weights, quietly).read_bytes()}
        )
    if not settings.own_model:
        return Parcel(dataset, asked)
    from mnist_tui.training.launch import prepare
    from mnist_tui.training.own_model import OwnModel

    # Only building the model shows what it imports, and which shape it takes.
    model, dataset, _ = prepare(settings.changed({"device": "cpu"}), dataset)
    assert isinstance(model, OwnModel)
    return Parcel(dataset, asked, model.code.contents, model.code.sources)


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        if not (file := folder / PurePosixPath(name)).resolve().is_relative_to(folder.resolve()):
            raise RunError(f"{name} would land outside the run's folder")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, content)


def train_parcel(job: Job, parcel: Parcel, should_stop: Callable[[], bool]) -> Returned | None:
    """Far away. It leaves nothing behind."""
    from mnist_tui.training import launch
    from mnist_tui.training.guest import as_guest

    with (
        _one_at_a_time,
        tempfile.TemporaryDirectory() as name,
        as_guest(None),
        memory_errors_explained(),
    ):
        here, settings = Path(name).resolve(), job.settings
        _write(parcel.files, here / "sent")
        if own := settings.own_model:
            file = ModelFile(here / "sent" / next(iter(parcel.files)), own.name)
            settings = settings.changed({"model": str(file)})
        elif settings.is_transfer:
            settings = settings.changed({"weights": str(here / "sent" / WEIGHTS)})
        active = launch.start(settings, parcel.dataset, here / "runs", swept=job.varied)
        if (ending := train_job(active, should_stop)) is None:
            return None
        folder = ending.run.folder
        folder.write_info(
            replace(folder.info(), settings=job.settings, code=parcel.code, sweep_data=parcel.asked)
        )
        files = (each for each in folder.path.rglob("*") if each.is_file() and each.name != "lock")
        found = {each.relative_to(folder.path).as_posix(): each.read_bytes() for each in files}
    return Returned(found, ending.remarks)


def unpack(job: Job, returned: Returned) -> Ending:
    """Back home, as an ordinary stored run."""
    folder = store.add(
        job.settings.name, True, runs_folder(), lambda new: _write(returned.files, new.path)
    )
    return Ending(store.summarise(folder), returned.remarks)
