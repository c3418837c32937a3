"""Questions put to a run's model. They go to a separate copy, so looking never changes a run."""

from datetime import datetime
from functools import lru_cache

from torch import nn

from mnist_tui.analysis.step import StepReport
from mnist_tui.data.catalogue import dataset_for
from mnist_tui.data.splits import parts_of
from mnist_tui.errors import InputError
from mnist_tui.inference import questions, surveys
from mnist_tui.inference.audit import audit
from mnist_tui.inference.evidence import occlusion
from mnist_tui.inference.layers import examine
from mnist_tui.inference.stages import trace
from mnist_tui.inference.surveys import Survey
from mnist_tui.models.building import copied
from mnist_tui.models.logits import logits_of
from mnist_tui.runs import checkpoint, kept
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.data import data_of, own_parts
from mnist_tui.runs.events import Progress, Stepped
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import Overrides
from mnist_tui.training.loop import Loop
from mnist_tui.training.range_test import range_test
from mnist_tui.training.restore import load_model, loop_at, restore


def _state(folder: RunFolder, step: int) -> Checkpoint:
    if (state := kept.find(folder, step)) is None:
        if not step:
            raise InputError("This run has no sound weights to ask yet.")
        missing = kept.not_kept(folder, step).capitalize()
        raise InputError(f"{missing}. A fork, predict or export replays them.")
    return state


@lru_cache(maxsize=2)
def _stored(folder: RunFolder, created: datetime, model: str, step: int) -> nn.Module:
    """A run has only one state at each step. Its start tells it from a namesake."""
    return load_model(folder, model, _state(folder, step))


def _stored_step(folder: RunFolder, step: int | None) -> int:
    """Format 1 kept no epochs. Its checkpoint answers for the last, under its own step."""
    info = folder.info()
    header = checkpoint.read_header(folder)
    latest = header.position.step if header else 0
    if step is None or (info.format == 1 and 0 < latest - step < info.steps_per_epoch):
        return step if step and kept.find(folder, step) else latest
    return step


def _next_step(folder: RunFolder, model: str, step: int) -> Survey[StepReport]:
    """A run is a function of its seed and step, so a copy takes the very step that it did."""
    run = History(folder)
    state = _state(folder, step)
    loop = loop_at(run, state, step + 1, restore(run, Overrides(model)))
    for _ in range(2):
        for event in loop.one_batch():
            if isinstance(event, Progress):
                yield event
            elif isinstance(event, Stepped):
                return event.report
        list(loop.change({"epochs": loop.settings.epochs + 1}))  # it had ended, so extend it
    raise InputError("No step follows this one.")


def answer(
    question: questions.Question[object],
    folder: RunFolder | None,
    model: str,
    step: int | None,
    loop: Loop | None = None,
) -> Survey[tuple[object, int]]:
    """The answer of the weights after `step` batches, or of the newest; and their step.

    `loop` is training this run.
    """
    if isinstance(question, questions.FindRate):
        settings = question.settings.changed({"model": model})
        return (yield from range_test(settings, dataset_for(settings))), 0
    assert folder
    info = loop.info if loop else folder.info()
    if isinstance(question, questions.NextStep):
        step = _stored_step(folder, step)
        return (yield from _next_step(folder, model, step)), step
    if loop and step in (None, loop.step):
        network = copied(loop.model).cpu()
        step = loop.step
    else:
        step = _stored_step(folder, step)
        network = _stored(folder, info.created, model, step)

    match question:
        case questions.Classify(images):
            return logits_of(network, images, info.scaling), step
        case questions.Explain(image, label):
            return occlusion(network, image, label, info.scaling), step
        case questions.Examine(images, labels):
            return examine(network, images, labels, info), step
        case questions.Trace(image):
            return trace(network, image, info.scaling), step
    data = data_of(folder, info)
    test = parts_of(data)["test"]
    match question:
        case questions.Excite():
            return (yield from surveys.most_exciting(network, test, info)), step
        case questions.Distort(kind):
            return (yield from surveys.robustness(network, test, info, kind)), step
        case questions.Embed():
            return (yield from surveys.embeddings(network, own_parts(data, info), info)), step
        case questions.Score(split):
            part = own_parts(data, info)[split]
            task = f"Scoring the {split} images"
            return (split, (yield from surveys.logits_for(network, part, info, task))), step
        case questions.Audit():
            saved = _state(folder, step).part("margins")
            return (yield from audit(network, saved, own_parts(data, info), info)), step
    raise TypeError(f"no way to answer {type(question).__name__}")
