"""A stored run, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL.Image import Image

from mnist_tui.analysis.evaluation import scores
from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.scorecard import Scorecard
from mnist_tui.api.arguments import (
    Data,
    Images,
    Model,
    PathLike,
    images_to_ask_about,
    located,
    model_name,
    quietly_reading,
    split_of,
    using_torch,
)
from mnist_tui.api.pictures import (
    are_pictures,
    as_files,
    temporary_folder,
)
from mnist_tui.api.torch_datasets import images_in, is_torch_dataset, unzipped
from mnist_tui.api.watching import Observer, train_to_end
from mnist_tui.data.account import Account
from mnist_tui.data.arrays import Floats
from mnist_tui.data.formats.contents import Contents, Context
from mnist_tui.data.identity import DataIdentity
from mnist_tui.data.pictures.preparation import check_scale, of_arrays
from mnist_tui.errors import InputError
from mnist_tui.export.request import Request, export
from mnist_tui.inference import evaluate
from mnist_tui.inference.comparison import Comparison, compare
from mnist_tui.inference.labelled_files import LabelledSet, labelled, read_labelled
from mnist_tui.inference.predictions import Prediction, predictions
from mnist_tui.inference.unlabelled_files import read_samples
from mnist_tui.runs import kept, store, wording
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.events import Epoch, State, completed
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.forks import CHANGEABLE, plan_fork
from mnist_tui.runs.history import History, open_history
from mnist_tui.runs.info import Scaling
from mnist_tui.settings.definition import Settings, parse, setting_name
from mnist_tui.stored import Overrides, StoredRun
from mnist_tui.sweeps.record import Sweep

if TYPE_CHECKING:
    from torch import nn
    from torch.utils.data import Dataset

    from mnist_tui.models.trained import TrainedModel

type Which = int | str | None  # an epoch: its number or "best"; None is the last


class Weights(NamedTuple):
    """Whose weights gave an answer."""

    step: int
    epoch: int | None  # None between two evaluations


def open_run(
    run: PathLike,
    *,
    model: Model | None = None,
    dataset: PathLike | None = None,
    weights: PathLike | None = None,
    observer: Observer | None = None,
) -> Run:
    """By its name, its folder, or "latest".

    `model` agrees to run the code of a user's own model. `dataset` and `weights` say where its data
    and its pretrained weights are, if they have moved.
    """
    observer = observer or Observer()
    stored = StoredRun(store.find(os.fspath(run)), reporter=observer)
    if weights:
        stored.remember_pretrained(located("weights", weights))
    if stored.info.warning:
        observer.warn(f"{stored.folder.name}: {stored.info.warning}")
    return Run(stored.folder, model, dataset, observer)


class Run:
    def __init__(
        self,
        folder: RunFolder,
        model: Model | None = None,
        dataset: PathLike | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._folder = folder
        self._model = model
        self._moved_to = located("dataset", dataset) if dataset else None
        self._observer = observer or Observer()
        self._history: History | None = None

    def __repr__(self) -> str:
        return f"<Run {wording.result(self.history)}>"

    @property
    def history(self) -> History:
        """As it stands now, though another process may be training it."""
        self._history = self._history or open_history(self._folder)
        self._history.follow()
        return self._history

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def state(self) -> State:
        return self.history.state

    @property
    def settings(self) -> Settings:
        return self.history.settings

    @property
    def epochs(self) -> list[Epoch]:
        return list(self.history.epochs)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.history.info.data.classes

    @property
    def scaling(self) -> Scaling:
        return self.history.info.scaling

    # Its weights

    def _stored(self, *, device: str | None = None, dataset: str | None = None) -> StoredRun:
        """A new one for each call, since the files may have changed in between."""
        overrides = Overrides(
            model=model_name(self._model),
            given=self._model,
            dataset=dataset or self._moved_to,
            device=parse("device", device) if device else None,
        )
        return StoredRun(self.history, overrides, self._observer)

    def _step(self, epoch: Which, step: int | None) -> int | None:
        """The step that an epoch or an edit stands for. None if neither is given."""
        if epoch is None and step is None:
            return None
        return kept.chosen_step(self.history, None if epoch is None else str(epoch), step)

    def _announced(self, step: int) -> Weights:
        run = self.history
        self._observer.note(wording.whose_weights(run, step))
        row = run.row_at(step)
        return Weights(step, row.epoch if row else None)

    @contextmanager
    def _trained(self, stored: StoredRun, state: Checkpoint) -> Iterator[TrainedModel]:
        stored.agreed_model()  # before the wait for torch
        with using_torch(stored.info.settings):
            yield stored.model(state)

    def model(self, epoch: Which = None, *, step: int | None = None) -> nn.Module:
        """A new module, in eval mode: from images scaled as `scaling` says, to logits."""
        stored = self._stored()
        state = stored.checkpoint(self._step(epoch, step))
        self._announced(state.step)
        with self._trained(stored, state) as model:
            from mnist_tui.models.building import plain_module

            return plain_module(model.network)

    # Its answers

    def read(
        self, paths: PathLike | Sequence[PathLike], epoch: Which = None, *, step: int | None = None
    ) -> tuple[list[Prediction], Weights]:
        """An answer for each image, digit, blank or fault that is found at `paths`."""
        stored = self._stored()
        stored.agreed_model()
        state = stored.checkpoint(self._step(epoch, step))
        weights = self._announced(state.step)
        files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
        with quietly_reading():
            samples = list(read_samples(files, stored.info.data.input, self._observer.progress))
        images = np.array([sample.image for sample in samples if sample.image is not None])
        if not len(images):
            return predictions(
                samples, np.empty((0, len(self.classes))), None, stored.info
            ), weights
        with self._trained(stored, state) as model:
            from mnist_tui.inference.unfamiliar import recognise

            work = recognise(stored, model, images)
            logits, unfamiliar = completed(work, self._observer.progress)
        return predictions(samples, logits, unfamiliar, stored.info), weights

    def predict(self, images: Images | Dataset[Any], epoch: Which = None) -> Floats:
        """N×classes scores, from N×H×W or N×H×W×3 pixels, or from PIL images or paths."""
        given: Any = [images] if isinstance(images, Image | str | os.PathLike) else images
        if is_torch_dataset(given):
            given = images_in(given)
        elif isinstance(given, Iterator):
            given = list(given)
        if are_pictures(given) or (isinstance(given, Sequence) and not given):
            with quietly_reading(), temporary_folder() as scratch:
                return self._predict_files(as_files(given, scratch), epoch)
        stored = self._stored()
        arrays = images_to_ask_about(given, stored.info.data.input)
        check_scale(arrays, stored.info.data.input)
        if arrays.problems:
            raise InputError(arrays.problem(min(arrays.problems)))
        pixels = of_arrays(arrays, stored.info.data.input)
        state = stored.checkpoint(self._step(epoch, None))
        self._announced(state.step)
        with self._trained(stored, state) as model:
            return scores(model.logits(pixels), self.settings)

    def _predict_files(self, paths: Sequence[PathLike], epoch: Which) -> Floats:
        if folder := next(filter(os.path.isdir, paths), None):
            raise InputError(f"{folder} is a folder: use read, which names each file's answer")
        found, _ = self.read(paths, epoch)
        for each in found:
            if each.sample.problem:
                raise InputError(each.sample.problem)
            if each.sample.place:
                raise InputError(f"{each.sample.file} holds several digits: use read")
        blank = np.full(len(self.classes), np.nan)
        rows = [blank if each.scores is None else each.scores for each in found]
        return np.array(rows).reshape(-1, len(blank))

    def evaluate(
        self, dataset: Data | None = None, epoch: Which = None, *, step: int | None = None
    ) -> Scorecard:
        """On its own test set, or on those images of a labelled set that it never trained on."""
        stored = self._stored()
        at = self._step(epoch, step)
        with quietly_reading():
            row = stored.history.row_at(stored.default_step() if at is None else at)
            if dataset is None and row:
                self._announced(row.epoch * stored.info.steps_per_epoch)
                return evaluate.from_stored_logits(stored, row.epoch)

            stored.agreed_model()
            state = stored.checkpoint(at)
            weights = self._announced(state.step)
            if dataset is None:
                with self._trained(stored, state) as model:
                    return evaluate.between_epochs(stored, model)

            identity = self._identity(stored, dataset)
            data = self._labelled(dataset, identity)
            with self._trained(stored, state) as model:
                return evaluate.on_set(stored, model, data, identity, weights.epoch)

    def _identity(self, stored: StoredRun, dataset: Data) -> DataIdentity:
        """A run in an older format needs its data for this. Its fingerprint may match `dataset`."""
        identity = stored.identity("train")
        if "train" in identity.splits or not isinstance(dataset, str | os.PathLike):
            return identity
        place = located("dataset", dataset)
        identity = self._stored(dataset=place).identity("train")
        if not identity.splits and place == stored.source:
            raise InputError(
                f"{place} has changed, and run {self.name} can no longer tell which of its images "
                "it trained on. Give no dataset to score its test set"
            )
        return identity

    def _labelled(self, dataset: Data, identity: DataIdentity) -> LabelledSet:
        if isinstance(dataset, str | os.PathLike):
            return read_labelled(located("dataset", dataset), identity, self._observer.progress)
        if len(parts := unzipped(dataset)) != 2:
            raise InputError("dataset: give a path, (images, labels), or a torch Dataset")
        images, labels = parts
        context = Context(Account(Path()), identity.about.input.sizing, self._observer.progress)
        with temporary_folder() as scratch:
            contents = Contents({"test": split_of(images, labels, scratch / "image")})
            return labelled(contents, Path("array"), Path(), identity, context)

    def audit(self, epoch: Which = None, *, step: int | None = None) -> list[Finding]:
        """Likely wrong labels, most suspect first; then odd pictures, duplicates and leaks."""
        stored = self._stored()
        stored.agreed_model()
        state = stored.checkpoint(self._step(epoch, step))
        self._announced(state.step)
        with self._trained(stored, state) as model:
            from mnist_tui.inference.audit import audit

            return completed(audit(stored, model, state), self._observer.progress)

    def compare(self, other: Run | PathLike) -> Comparison:
        """This run as A, and the other as B."""
        if not isinstance(other, Run):
            other = open_run(other, observer=self._observer)
        return compare(self.history, other.history)

    def export(
        self,
        path: PathLike,
        epoch: Which = None,
        *,
        step: int | None = None,
        force: bool = False,
        beside: Sequence[Run] = (),
        sweep: Sweep | None = None,
    ) -> None:
        """The name's ending chooses the format.

        A report or a figure also shows the runs `beside` this one, or the `sweep` that it won.
        """
        others = [other.history for other in beside]
        with quietly_reading():
            export(
                Request(self._stored(), self._step(epoch, step), others, sweep),
                Path(path),
                force=force,
            )

    # Going on

    def resume(self, epochs: int | str | None = None, *, device: str | None = None) -> Run:
        """Train on to its end, or to `epochs` in all."""
        stored = self._stored(device=device)
        stored.agreed_model()
        changes = {} if epochs is None else {"epochs": parse("epochs", epochs)}
        with using_torch():
            active = stored.resume(changes)
            self._history = None
            train_to_end(active, changes, self._observer)
        return self

    def fork(
        self,
        epoch: Which = None,
        *,
        step: int | None = None,
        name: str = "",
        device: str | None = None,
        **settings: Any,
    ) -> Run:
        """Train a new run, which goes on from one of this one's epochs with other settings."""
        changes = {setting_name(key): parse(setting_name(key), v) for key, v in settings.items()}
        if fixed := [key for key in changes if key not in CHANGEABLE]:
            raise InputError(f"a fork can't change {fixed[0]}, but only {', '.join(CHANGEABLE)}")
        name = parse("name", name)
        plan = plan_fork(self.history, self._step(epoch, step), changes)
        stored = self._stored(device=device)
        stored.agreed_model()
        with using_torch():
            active = stored.fork(plan, name)
            self._observer.note(wording.lineage(active.history))
            fork = train_to_end(active, {}, self._observer)
        return Run(fork.folder, self._model, observer=self._observer)
