"""A stored run, and all that can be done with it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mnist_tui.analysis.evaluation import scores
from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.scorecard import Scorecard
from mnist_tui.api.arguments import (
    Data,
    Model,
    PathLike,
    images_of,
    model_name,
    quietly_reading,
    split_of,
    using_torch,
)
from mnist_tui.api.watching import Observer, train_to_end
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.formats.contents import Contents
from mnist_tui.data.pictures.preparation import check_scale, of_arrays
from mnist_tui.errors import InputError
from mnist_tui.export.request import Request, export
from mnist_tui.inference import evaluate
from mnist_tui.inference.comparison import Comparison, compare
from mnist_tui.inference.labelled_files import labelled, read_labelled
from mnist_tui.inference.predictions import Prediction, predictions
from mnist_tui.inference.unlabelled_files import read_samples
from mnist_tui.inference.weights import Weights, remember_pretrained, weights_of
from mnist_tui.runs import kept, store
from mnist_tui.runs.data import data_with_sources, own_parts
from mnist_tui.runs.events import Epoch, State, completed
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.forks import CHANGEABLE, plan_fork
from mnist_tui.runs.history import History, open_history
from mnist_tui.runs.info import Overrides, Scaling
from mnist_tui.runs.wording import lineage, result
from mnist_tui.settings.config import anchored, with_consent
from mnist_tui.settings.definition import Settings, parse, setting_name
from mnist_tui.system.storage import runs_folder

if TYPE_CHECKING:
    from torch import nn

Which: TypeAlias = int | str | None  # an epoch: its number or "best"; None is the last


def open_run(
    run: PathLike,
    *,
    model: "Model | None" = None,
    dataset: PathLike | None = None,
    weights: PathLike | None = None,
    observer: Observer | None = None,
) -> "Run":
    """By its name, its folder, or "latest".

    `model` agrees to run the code of a user's own model. `dataset` and `weights` say where its data
    and its pretrained weights are, if they have moved.
    """
    folder = store.find(os.fspath(run))
    if weights:
        remember_pretrained(folder, os.fspath(weights))
    folder.info()  # refuses a run that is damaged, or too new
    return Run(folder, model, dataset, observer)


class Run:
    def __init__(
        self,
        folder: RunFolder,
        model: "Model | None" = None,
        dataset: PathLike | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._folder = folder
        self._model = model
        self._observer = observer or Observer()
        self._history: History | None = None
        self._moved = anchored({"dataset": os.fspath(dataset)}, Path.cwd()) if dataset else {}

    def __repr__(self) -> str:
        return f"<Run {result(self.history)}>"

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

    def _agreed(self) -> str:
        return with_consent(self.settings, model_name(self._model)).model

    def _where(self, needs_model: bool = True, device: str | None = None) -> Overrides:
        is_withheld = self.settings.own_model and self._model is None and not needs_model
        chosen = parse("device", device) if device else None
        return Overrides(
            None if is_withheld else self._agreed(), device=chosen, given=self._model, **self._moved
        )

    def weights(self, epoch: Which = None, step: int | None = None) -> Weights:
        run = self.history
        which = None if epoch is None else str(epoch)
        where = self._where(needs_model=False)
        found = weights_of(run, where, which, step, self._observer.progress, self._using_torch)
        self._observer.note(found.note)
        return found

    @contextmanager
    def _using_torch(self) -> Iterator[None]:
        with quietly_reading(), using_torch():
            yield

    @contextmanager
    def _network(self, weights: Weights) -> Iterator["nn.Module"]:
        agreed = self._agreed()
        with self._using_torch():
            from mnist_tui.models.own_errors import failures_explained
            from mnist_tui.training.restore import load_model

            with failures_explained(self.settings.own_model):
                yield load_model(self._folder, agreed, weights.state, self._model)

    def _logits(self, images: Pixels, weights: Weights) -> Floats:
        if not len(images):
            return np.empty((0, len(self.classes)))
        with self._network(weights) as network:
            from mnist_tui.models.logits import logits_of

            return logits_of(network, images, self.scaling)

    def model(self, epoch: Which = None, *, step: int | None = None) -> "nn.Module":
        """A new module, in eval mode: from images scaled as `scaling` says, to logits."""
        with self._network(self.weights(epoch, step)) as network:
            from mnist_tui.models.building import plain_module

            return plain_module(network)

    # Its answers

    def read(
        self, paths: PathLike | Sequence[PathLike], epoch: Which = None, *, step: int | None = None
    ) -> tuple[list[Prediction], Weights]:
        """An answer for each image, digit, blank or fault that is found at `paths`."""
        self._agreed()
        weights = self.weights(epoch, step)
        info = self.history.info
        with quietly_reading():
            files = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
            samples = list(read_samples(files, info.data.input, self._observer.progress))
        images = np.array([sample.image for sample in samples if sample.image is not None])
        return predictions(samples, self._logits(images, weights), info), weights

    def predict(
        self, images: ArrayLike | PathLike | Sequence[PathLike], epoch: Which = None
    ) -> Floats:
        """N×classes scores, from N×H×W or N×H×W×3 pixels, or from the pictures at some paths."""
        given: Any = [images] if isinstance(images, str | os.PathLike) else images
        if not (
            isinstance(given, Sequence) and all(isinstance(g, str | os.PathLike) for g in given)
        ):
            check_scale(arrays := images_of(given), to := self.history.info.data.input)
            frames = of_arrays(arrays, to)
            return scores(self._logits(frames, self.weights(epoch)), self.settings)
        found, _ = self.read(given, epoch)
        for sample in (each.sample for each in found):
            if sample.problem or sample.place:
                raise InputError(sample.problem or f"{sample.file} holds several digits: use read")
        blank = np.full(len(self.classes), np.nan)
        rows = [blank if each.scores is None else each.scores for each in found]
        return np.array(rows).reshape(-1, len(blank))

    def evaluate(
        self, dataset: Data | None = None, epoch: Which = None, *, step: int | None = None
    ) -> Scorecard:
        """On its own test set, or on any labelled set, whose classes are matched by name."""
        run = self.history
        report = self._observer.progress
        weights = self.weights(epoch, step)
        with quietly_reading():
            if isinstance(dataset, str | os.PathLike):
                source = anchored({"dataset": os.fspath(dataset)}, Path.cwd())["dataset"]
                is_own = evaluate.is_own_data(run, source, report)
                found = None if is_own else read_labelled(source, run.info.data, report)
            elif dataset is not None:
                if len(dataset) != 2:
                    raise InputError("dataset: give a path, or (images, labels)")
                contents = Contents({"test": split_of(*dataset)})
                here = Path("array")
                found = labelled(contents, here, here.parent, run.info.data, report)
            else:
                found = None
            if found is None:
                return evaluate.on_own_test(run, weights, self._logits, self._moved.get("dataset"))
            return evaluate.on_set(run, weights, self._logits, found)

    def audit(self, epoch: Which = None, *, step: int | None = None) -> list[Finding]:
        """Likely wrong labels, most suspect first; then duplicates, then leaks from training."""
        self._agreed()
        info = self.history.info
        report = self._observer.progress
        weights = self.weights(epoch, step)
        with quietly_reading():
            data, notes = data_with_sources(self._folder, info, report, self._moved.get("dataset"))
        parts = own_parts(data, info)
        for note in notes:
            self._observer.note(note)
        if not (saved := weights.state.part("margins")):
            self._observer.note("This run kept no margins, so it misses labels that it memorised.")
        with self._network(weights) as network:
            from mnist_tui.inference.audit import audit

            return completed(audit(network, saved, parts, info), report)

    def compare(self, other: "Run | PathLike") -> Comparison:
        """This run as A, and the other as B."""
        return compare(self.history, (other if isinstance(other, Run) else open_run(other)).history)

    def export(
        self,
        path: PathLike,
        epoch: Which = None,
        *,
        step: int | None = None,
        force: bool = False,
        beside: Sequence["Run"] = (),
    ) -> None:
        """The name's ending chooses the format. A report also shows the runs `beside` this one."""
        request = Request(
            run=self.history,
            others=[other.history for other in beside],
            has_chosen_weights=epoch is not None or step is not None,
            weights=lambda: self.weights(epoch, step),
            network=self._network,
            note=self._observer.note,
        )
        export(request, Path(path), force)

    # Going on

    def resume(self, epochs: int | str | None = None, *, device: str | None = None) -> "Run":
        """Train on to its end, or to `epochs` in all."""
        where = self._where(device=device)
        changes = {} if epochs is None else {"epochs": parse("epochs", epochs)}
        with self._using_torch():
            from mnist_tui.training import launch

            active = launch.resume(self._folder, where, changes, self._observer.progress)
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
    ) -> "Run":
        """Train a new run, which goes on from one of this one's epochs with other settings."""
        changes = {setting_name(key): parse(setting_name(key), v) for key, v in settings.items()}
        for key in changes.keys() - set(CHANGEABLE):
            raise InputError(f"a fork can't change {key}, but only {', '.join(CHANGEABLE)}")
        parent = self.history
        name = parse("name", name)
        if epoch is not None or step is not None:
            step = kept.chosen_step(parent, None if epoch is None else str(epoch), step)
        plan = plan_fork(parent, step, changes)
        where = self._where(device=device)
        with self._using_torch():
            from mnist_tui.training import launch

            active = launch.fork(parent, plan, where, name, runs_folder(), self._observer.progress)
            self._observer.note(lineage(active.history))
            fork = train_to_end(active, {}, self._observer)
        return Run(fork.folder, self._model, observer=self._observer)
