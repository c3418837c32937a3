"""In eval mode, an image's answer must depend on that image alone: not on chance or neighbours.

A model that breaks this can train well, and then give nonsense for a single picture. At its first
weights the dependence may be tiny, or multiplied by zero. So besides comparing answers, these
checks put NaN in place of the neighbours or of the random numbers: it spreads to all that it meets.
It even spreads through a constant zero, so what it finds is confirmed with other weights.
"""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mnist_tui.errors import InputError
from mnist_tui.models.interception import RESHAPES, SQUASHES, Interceptor
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_errors import last_line
from mnist_tui.settings.architectures import ModelFile

BATCH = 5
WATCHED = 2  # in the middle, so that a layer that reads the batch as a sequence is caught
HUGE = 1e6
ROUNDING = 1e-5  # of the largest output

# After any of these, logits that a ReLU has cut off still have no gradient.
PASS_THROUGH = (*RESHAPES, *SQUASHES, "float", "to", "contiguous", "dropout")

# What is usually wrong when an operation mixes the images of a batch.
WAYS_OF_MIXING = {
    "batch_norm": "It uses the batch's statistics in eval mode too: make it in __init__, "
    "with track_running_stats on",
    **dict.fromkeys(("softmax", "log_softmax"), "It runs across the batch: give it dim=1"),
    **dict.fromkeys(
        ("lstm", "gru", "rnn_tanh", "rnn_relu", "multi_head_attention_forward"),
        "It reads the batch as a sequence: give it batch_first=True",
    ),
}


class Operation(NamedTuple):
    name: str
    place: str  # in the user's code, if it is known
    is_random: bool
    is_all_nan: bool

    def __str__(self) -> str:
        return f"{self.name} at {Path(self.place).name}" if self.place else self.name


UNKNOWN = Operation("its forward", "", is_random=False, is_all_nan=False)


class _Recorder(TorchFunctionMode):
    """Notes each operation, and puts a `stand_in` in place of any random numbers that it draws."""

    def __init__(self, file: ModelFile, stand_in: float = torch.nan) -> None:
        self._stand_in = stand_in
        self._file = file
        self.operations: list[Operation] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        random_state = torch.get_rng_state()
        result = func(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, Tensor) and first.is_floating_point() and first.numel():
            is_random = not torch.get_rng_state().equal(random_state)
            if is_random:
                first.fill_(self._stand_in)
            name = getattr(func, "__name__", "")
            is_all_nan = bool(first.isnan().all())
            self.operations.append(Operation(name, self._place(), is_random, is_all_nan))
        return result

    def _place(self) -> str:
        frames = traceback.StackSummary.extract(traceback.walk_stack(None), lookup_lines=False)
        frames.reverse()
        return last_line(frames, self._file)


def _images(model: OwnModel) -> Tensor:
    return torch.randn(BATCH, *model.shape, generator=torch.Generator().manual_seed(0))


def _with_neighbours(images: Tensor, neighbours: Tensor) -> Tensor:
    neighbours[WATCHED] = images[WATCHED]
    return neighbours


def _answer(
    model: OwnModel, images: Tensor, seed: int = 0, recorder: _Recorder | None = None
) -> Tensor:
    """The watched image's logits."""
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        with recorder or nullcontext():
            logits: Tensor = model(images.clone())  # which it may change in place
    return logits[WATCHED].float()


def _differ(first: Tensor, second: Tensor) -> bool:
    return bool(((first - second).abs() > ROUNDING * first.abs().max()).any())


def _spreads_nan(model: OwnModel, images: Tensor, recorder: _Recorder) -> bool:
    if _answer(model, _images(model)).isnan().any():
        return False  # it has NaN of its own, which training will report
    with suppress(Exception):  # a model may refuse NaN, which tells nothing
        return bool(_answer(model, images, recorder=recorder).isnan().any())
    return False


@contextmanager
def _other_weights(model: OwnModel, seed: int = 0) -> Iterator[None]:
    """Large random ones, through which a weak dependence shows."""
    weights = list(model.parameters())
    kept = [weight.detach().clone() for weight in weights]
    seeded = torch.Generator().manual_seed(seed)
    try:
        for weight in weights:
            inputs = math.prod(weight.shape[1:])  # of one unit; or 1, for a bias
            weight.data.copy_(torch.randn(weight.shape, generator=seeded) * 2 / math.sqrt(inputs))
        yield
    finally:
        for weight, values in zip(weights, kept, strict=True):
            weight.data.copy_(values)


def _source_of_chance(model: OwnModel, file: ModelFile) -> Operation | None:
    recorder = _Recorder(file)
    spreads = _spreads_nan(model, _images(model), recorder)
    is_random = _differ(_answer(model, _images(model)), _answer(model, _images(model), seed=1))
    if spreads and not is_random:
        with _other_weights(model):
            high = _answer(model, _images(model), recorder=_Recorder(file, HUGE))
            low = _answer(model, _images(model), recorder=_Recorder(file, -HUGE))
        is_random = not high.equal(low)
    if not is_random:
        return None
    return next((each for each in recorder.operations if each.is_random), UNKNOWN)


def _source_of_mixing(model: OwnModel, file: ModelFile) -> Operation | None:
    """The watched image keeps its share of every result free of NaN, until they are mixed."""
    images = _images(model)
    among_others = _with_neighbours(images, images * 5 + 2)
    recorder = _Recorder(file)
    spreads = _spreads_nan(model, _with_neighbours(images, images * torch.nan), recorder)
    mixes = _differ(_answer(model, images), _answer(model, among_others))
    if spreads and not mixes:
        with _other_weights(model):
            mixes = not _answer(model, images).equal(_answer(model, among_others))
    if not mixes:
        return None
    return next((each for each in recorder.operations if each.is_all_nan), UNKNOWN)


def check_chance(model: OwnModel, file: ModelFile) -> None:
    """Dropout that was left on is switched off. Any other randomness is refused."""
    first_source = _source_of_chance(model, file)
    if first_source is None:
        return
    model.fit = replace(model.fit, stops_dropout=True)
    if source := _source_of_chance(model, file):
        advice = "Draw random numbers only if self.training"
        if source is UNKNOWN:
            advice = "Draw random numbers, and change any state, only if self.training"
        elif "uniform_" in source.name:  # which is how a new layer gets its weights
            advice = "Make layers in __init__, and not in forward"
        raise InputError(
            f"{file.name} is random in eval mode (from {source}), so an image's answer would "
            f"depend on chance. {advice}"
        )
    model.notes.append(
        f"{file.name} is random in eval mode (from {first_source}): its dropout is switched off "
        "there, as training=self.training would do."
    )


def check_neighbours(model: OwnModel, file: ModelFile, final_layer: str) -> None:
    """A final layer that mixes the images of a batch is left out. Any other mixing is refused."""
    if _source_of_mixing(model, file) is None:
        return
    model.final_layer = final_layer
    model.fit = replace(model.fit, drops_final_layer=True)
    if source := _source_of_mixing(model, file):
        usual = "Keep the batch as the first dimension, and never reduce or reshape across it"
        raise InputError(
            f"in {file.name}, an image's answer depends on the other images in its batch "
            f"(from {source}). {WAYS_OF_MIXING.get(source.name, usual)}"
        )
    model.notes.append(
        f"{file.name} ends in {final_layer} across the batch, so an image's answer would depend "
        "on its neighbours: that is left out."
    )


def ends_in_relu(model: OwnModel, file: ModelFile) -> bool:
    """Whether a ReLU is the last thing that happens to the logits, but for any softmax."""
    images = _images(model)
    recorder = _Recorder(file)
    with torch.no_grad(), torch.random.fork_rng([]), recorder, Interceptor(images.device):
        model.raw_output(images)
    names = [each.name for each in recorder.operations if each.name not in PASS_THROUGH]
    return names[-1:] in (["relu"], ["relu_"])


def is_a_probability(model: OwnModel) -> bool:
    """Whether a single output stays between 0 and 1 whatever the weights are, unlike a logit."""
    for seed in range(16):
        with torch.no_grad(), torch.random.fork_rng([]), _other_weights(model, seed):
            output = model.raw_output(_images(model))
        if ((output < 0) | (output > 1)).any():
            return False
    return True
