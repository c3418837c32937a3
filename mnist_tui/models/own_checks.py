"""In eval mode, an image's answer must depend on that image alone: not on chance or neighbours.

A model that breaks this can train well, and then give nonsense for a single picture.
"""

import traceback
from pathlib import Path
from typing import Any, NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mnist_tui.errors import InputError
from mnist_tui.models.interception import RESHAPES, SQUASHES
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_errors import last_line
from mnist_tui.settings.architectures import ModelFile

BATCH = 5
WATCHED = 2  # in the middle, so that a layer that reads the batch as a sequence is caught
ROUNDING = 1e-5  # of the largest output

# These change neither the order of a sample's logits, nor which of them are equal.
PASS_THROUGH = (*RESHAPES, *SQUASHES, "float", "to", "contiguous", "dropout")

# Why an operation mixes the images of a batch, where that is usually the same.
USUAL_CAUSES = {
    "batch_norm": "It uses the batch's statistics in eval mode too: leave track_running_stats on",
    "softmax": "It runs across the batch: give it dim=1",
    "log_softmax": "It runs across the batch: give it dim=1",
    **dict.fromkeys(
        ("lstm", "gru", "rnn_tanh", "rnn_relu", "multi_head_attention_forward"),
        "It reads the batch as a sequence: give it batch_first=True",
    ),
}


class Operation(NamedTuple):
    name: str
    place: str  # in the user's code, if it is known
    result: Tensor  # as it was when it was made


class _Recorder(TorchFunctionMode):
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self.operations: list[Operation] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, Tensor) and first.is_floating_point():
            name = getattr(func, "__name__", "")
            self.operations.append(Operation(name, self._place(), first.clone()))
        return result

    def _place(self) -> str:
        frames = traceback.StackSummary.extract(traceback.walk_stack(None), lookup_lines=False)
        frames.reverse()
        return last_line(frames, self._file)


def _batches(model: OwnModel) -> tuple[Tensor, Tensor]:
    """Two batches that have only the watched image in common."""
    seeded = torch.Generator().manual_seed(0)
    first, second = torch.randn(2, BATCH, *model.shape, generator=seeded)
    second = second * 5 + 2
    second[WATCHED] = first[WATCHED]
    return first, second


def _answer(model: OwnModel, images: Tensor, seed: int) -> Tensor:
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        logits: Tensor = model(images.clone())
    return logits.float()


def _differ(first: Tensor, second: Tensor) -> bool:
    return bool(((first - second).abs() > ROUNDING * first.abs().max()).any())


def _is_random(model: OwnModel) -> bool:
    images, _ = _batches(model)
    return _differ(_answer(model, images, seed=0), _answer(model, images, seed=1))


def _mixes_images(model: OwnModel) -> bool:
    first, second = (_answer(model, images, seed=0)[WATCHED] for images in _batches(model))
    return _differ(first, second)


def _operations(model: OwnModel, images: Tensor, seed: int, file: ModelFile) -> list[Operation]:
    recorder = _Recorder(file)
    with recorder:
        _answer(model, images, seed)
    return recorder.operations


def _first_random_operation(model: OwnModel, file: ModelFile) -> Operation | None:
    images, _ = _batches(model)
    first, second = (_operations(model, images, seed, file) for seed in (0, 1))
    pairs = zip(first, second, strict=False)
    return next(
        (a for a, b in pairs if "empty" not in a.name and not a.result.equal(b.result)), None
    )


def _first_mixing_operation(model: OwnModel, file: ModelFile) -> Operation | None:
    """Until the images are mixed, the watched one's share of every result is the same in both."""
    first, second = (_operations(model, images, 0, file) for images in _batches(model))
    for a, b in zip(first, second, strict=False):
        if a.result.shape != b.result.shape or (a.result == b.result).float().mean() < 0.5 / BATCH:
            return a
    return None


def _named(operation: Operation | None) -> str:
    if operation is None:
        return ""
    if not operation.place:
        return f" (from {operation.name})"
    return f" (from {operation.name} at {Path(operation.place).name})"


def check_chance(model: OwnModel, file: ModelFile) -> None:
    """Dropout that was left on is switched off. Any other randomness is refused."""
    if not _is_random(model):
        return
    problem = f"{file.name} is random in eval mode"
    culprit = _first_random_operation(model, file)
    model.fit = replace(model.fit, stops_dropout=True)
    if _is_random(model):
        raise InputError(
            f"{problem}{_named(_first_random_operation(model, file))}, so an image's answer "
            "would depend on chance. Draw random numbers only if self.training"
        )
    model.notes.append(
        f"{problem}{_named(culprit)}: its dropout is switched off there, "
        "as training=self.training would do."
    )


def check_neighbours(model: OwnModel, file: ModelFile, final_layer: str) -> None:
    """A final layer that mixes the images of a batch is left out. Any other mixing is refused."""
    if not _mixes_images(model):
        return
    model.final_layer = final_layer
    model.fit = replace(model.fit, drops_final_layer=True)
    if _mixes_images(model):
        culprit = _first_mixing_operation(model, file)
        advice = "Keep the batch as the first dimension, and never reduce or reshape across it"
        if culprit:
            advice = USUAL_CAUSES.get(culprit.name, advice)
        raise InputError(
            f"in {file.name}, an image's answer depends on the other images in its batch"
            f"{_named(culprit)}. {advice}"
        )
    model.notes.append(
        f"{file.name} ends in {final_layer} across the batch, so an image's answer would depend "
        "on its neighbours: that is left out."
    )


def ends_in_relu(model: OwnModel, file: ModelFile) -> bool:
    """Whether a ReLU is the last thing that happens to the logits, but for any softmax."""
    images, _ = _batches(model)
    names = [operation.name for operation in _operations(model, images, 0, file)]
    if model.fit.has_one_output:
        names = names[:-2]  # which made the other class's logit, and joined the two
    shaping = [name for name in names if name not in PASS_THROUGH]
    return shaping[-1:] in (["relu"], ["relu_"])
