"""Getting a stored run's model, data and past states back, and checking that they are its own."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from torch import nn

from mnist_tui.data.catalogue import dataset_of_run, read_again
from mnist_tui.data.dataset import Dataset, Report, quietly
from mnist_tui.errors import CodeChangedError, InputError, RunError, SettingError
from mnist_tui.models.building import build_model, copied, load_weights
from mnist_tui.models.inputs import at_a_time
from mnist_tui.models.logits import CHUNK, logits_of
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_loading import OwnOptions
from mnist_tui.models.pretrained import TransferModel
from mnist_tui.runs import checkpoint, kept
from mnist_tui.runs.checkpoint import Checkpoint, Header
from mnist_tui.runs.events import Snapshot, Steps
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import FORMAT, Hardware, Overrides, RunInfo
from mnist_tui.settings.architectures import ModelFile
from mnist_tui.settings.definition import DATASETS
from mnist_tui.training import devices, hardware
from mnist_tui.training.loop import Loop

TOLERANCE = 1e-3  # between two machines' logits from the same weights


@dataclass(frozen=True)
class Restored:
    model: nn.Module
    dataset: Dataset
    source: str  # where the dataset is now
    hardware: Hardware

    def updated(self, info: RunInfo) -> RunInfo:
        """`info` as it is to be stored from now on."""
        settings = info.settings.changed({"dataset": self.source})
        notes = info.notes
        if self.hardware != info.hardware:
            settings = settings.changed({"device": self.hardware.device})
            notes += (f"It began on {info.hardware.device}, and moved to {self.hardware.device}.",)
        code = info.code or (self.model.code.sources if isinstance(self.model, OwnModel) else {})
        return replace(
            info, format=FORMAT, settings=settings, hardware=self.hardware, code=code, notes=notes
        )


def model_of_run(
    folder: RunFolder, info: RunInfo, model: str, report: Report = quietly, given: object = None
) -> nn.Module:
    """A run's model, untrained. `model` is the one that the user has agreed to run."""
    settings = info.settings.changed({"model": model})
    file = ModelFile.parse(model)

    def build(origin: Path | None = None) -> nn.Module:
        own = OwnOptions(given, origin, info.fit, info.adapts_model)
        return build_model(settings, len(info.data.classes), info.data.input.shape, own, report)

    if not (file and info.code and info.settings.own_model):
        network = build()
        if isinstance(network, TransferModel) and network.backbone.sha256 != info.pretrained:
            raise SettingError(
                "weights", f"these are not the ones that run {folder.name} was trained on"
            )
        return network

    (name, original), *_ = info.code.items()
    copy = ModelFile(folder.code_folder.resolve() / name, info.settings.own_model.name)
    try:
        network = build(Path(original.path) if file == copy else None)
        assert isinstance(network, OwnModel)
        now = {source.sha256 for source in network.code.sources.values()}
        changed = [source.path for source in info.code.values() if source.sha256 not in now]
        if not changed and file.name == copy.name:
            return network
        problem = (
            f"{changed[0] if changed else file} is not what run {folder.name} was trained with"
        )
    except InputError as error:
        problem = str(error)
    if file == copy:
        raise InputError(f"the stored copy can't be used: {problem}")
    raise CodeChangedError(problem, str(copy), folder.command("open", "--model", str(copy)))


def load_model(
    folder: RunFolder, model: str, state: Checkpoint | None = None, given: object = None
) -> nn.Module:
    """A run's model on the CPU, with the weights of `state`, or else of its checkpoint."""
    info = folder.info()
    state = state or checkpoint.read(folder)
    network = model_of_run(folder, info, model, given=given)
    if info.settings.own_model:
        dataset = None
        with suppress(InputError):  # a model is of use without its data
            dataset = dataset_of_run(info.data, info.settings.dataset)
        if dataset:
            check_answers(network, History(folder), state, dataset)
    load_weights(network, state.part("model"))
    return network.eval()


def _gives_stored_logits(model: nn.Module, run: History, step: int, dataset: Dataset) -> bool:
    epoch, rest = divmod(step, run.info.steps_per_epoch)
    if rest or not 0 < epoch <= len(run.epochs):
        return True  # there are none to compare with
    few = at_a_time(dataset.test.images, CHUNK)
    found = logits_of(model, dataset.test.images[:few], run.info.scaling)
    if not np.array_equal(found, logits_of(model, dataset.test.images[:few], run.info.scaling)):
        return True  # it draws random numbers even in eval mode
    return np.allclose(found, run.logits(epoch)[:few], TOLERANCE, TOLERANCE)


def check_answers(model: nn.Module, run: History, state: Checkpoint, dataset: Dataset) -> None:
    """Catch what a source's checksums can't: an edit to a file that it reads, or in format 1.

    `model` must be untrained, and is left with some other weights.
    """
    if not run.settings.own_model:
        return
    last = state.step - state.step % run.info.steps_per_epoch
    if row := (state if last == state.step else kept.find(run.folder, last) if last else None):
        load_weights(model, row.part("model"))
        is_same = _gives_stored_logits(model, run, last, dataset)
    else:
        is_same = bool(run.info.code) or _gives_first_losses(model, run, dataset)
    if not is_same:
        cause = "a file that it reads has" if run.info.code else "its code has"
        raise InputError(
            f"this model no longer gives the answers stored in run {run.name}, so {cause} "
            "changed. The run holds no copy of that: put the original back"
        )


def _gives_first_losses(model: nn.Module, run: History, dataset: Dataset) -> bool:
    first = next(
        (r.losses[:20] for r in run.folder.records(run.folder.log()) if isinstance(r, Steps)), ()
    )
    if run.info.hardware.device != "cpu" or run.info.adapts_model:
        return True  # its random numbers, or an object's first weights, can't be had here
    loop = Loop(model, dataset, run.info)
    events = loop.train(should_stop=lambda: loop.step >= len(first))
    try:
        found = [loss for event in events if isinstance(event, Steps) for loss in event.losses]
    except RunError:
        return False
    return np.allclose(found, first, 2e-3 if run.info.hardware.precision == "float32" else 2e-2)


def restore(run: History, where: Overrides, report: Report = quietly) -> Restored:
    info = run.info
    source = where.dataset or run.info.settings.dataset
    if where.model is None:
        raise InputError(f"its model is code. If you trust it, add: --model {run.settings.model}")
    if where.device is None and (problem := devices.unusable(info.hardware.device)):
        raise SettingError("device", f"{problem}. To go on without it, add: --device cpu")
    if source not in DATASETS and not Path(source).exists():
        raise InputError(f"{source} has gone. If it has moved, add: --dataset PATH")
    dataset = read_again(info.data, source, report)
    is_same = info.data.validation_fingerprint in ("", dataset.about.validation_fingerprint)
    if dataset.about.fingerprint != info.data.fingerprint or not is_same:
        verb = "is not the data of" if where.dataset else "has changed since the start of"
        raise InputError(f"{source} {verb} run {run.name}, so the run can't go on")
    model = model_of_run(run.folder, info, where.model, report, where.given)
    chosen = info.hardware
    if where.device not in (None, chosen.device):
        settings = info.settings.changed({"device": where.device})
        moved, _ = hardware.choose(settings, model, dataset, info.scaling, info.train_size)
        chosen = chosen if moved.device == chosen.device else moved
    return Restored(model, dataset, source, chosen)


def state_at(run: History, step: int, where: Overrides, report: Report = quietly) -> Checkpoint:
    """A run's state after `step` batches: kept, or trained again from the nearest one before."""
    if state := kept.find(run.folder, step):
        return state
    try:
        state = _replay(run, step, restore(run, where, report), report)
    except (InputError, RunError) as error:
        if isinstance(error, CodeChangedError):
            raise
        reason = f"{kept.not_kept(run.folder, step)}, and can't be replayed: {error}"
        raise InputError(f"run {run.name}: {reason}") from None
    kept.remember_replay(run.folder, state)
    return state


def loop_at(run: History, saved: Checkpoint | None, end: int, restored: Restored) -> Loop:
    """A loop of its own, which goes on from `saved` as the run did, up to step `end`."""
    info = restored.updated(run.info)
    start = saved.step if saved else 0
    past = [change for change in run.changes if change.step < start]
    planned = [change for change in (*run.changes, *run.planned) if start <= change.step < end]
    rows = run.epochs[: start // info.steps_per_epoch]
    return Loop(restored.model, restored.dataset, info, saved, [*past, *rows], planned)


def _replay(run: History, step: int, restored: Restored, report: Report) -> Checkpoint:
    earlier = (kept.find(run.folder, each) for each in run.folder.kept_steps()[::-1] if each < step)
    loop = loop_at(run, next(filter(None, earlier), None), step, restored)
    info = loop.info
    start = loop.step
    for event in loop.train(should_stop=lambda: loop.step >= step):
        if isinstance(event, Steps):
            report(f"Replaying {info.moment(step)}", (event.step - start) / (step - start))
    if loop.step != step or not _gives_stored_logits(
        copied(loop.model).cpu(), run, step, restored.dataset
    ):
        raise InputError("training it again here gives other numbers")
    (snapshot,) = (event for event in loop.save() if isinstance(event, Snapshot))
    tensors = {name: array.copy() for name, array in snapshot.tensors.items()}
    return Checkpoint(Header(snapshot.position, 0, 0), tensors)
