"""Finding the shape and layout in which a user's model takes its images, by trying each."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from mnist_tui.errors import InputError
from mnist_tui.models.own import LAYOUTS, OwnModel
from mnist_tui.models.own_errors import explain
from mnist_tui.runs.info import Layout
from mnist_tui.settings.architectures import ModelFile, Shape

MNIST_SHAPE = (1, 28, 28)
LENET_SIDE = 32  # which models for CIFAR take too
TRIAL_IMAGES = 3


def trial_images(shape: Shape) -> Tensor:
    return torch.linspace(-1, 1, TRIAL_IMAGES * math.prod(shape)).view(TRIAL_IMAGES, *shape)


class _CallCounter(TorchFunctionMode):
    count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.count += 1
        return result


def _candidates(data: Shape, *, may_resize: bool) -> Iterator[tuple[Shape, Layout]]:
    """MNIST's own shape comes first, since most models are written for it."""
    channels, height, width = data
    shapes = [data, (1, height, width)]
    if may_resize:
        yield MNIST_SHAPE, "images"
        shapes += [MNIST_SHAPE, (channels, LENET_SIDE, LENET_SIDE), (1, LENET_SIDE, LENET_SIDE)]
    for shape in dict.fromkeys(shapes):
        for layout in LAYOUTS:
            if shape[0] == 1 or layout not in ("rgb", "planes"):
                yield shape, layout


def given_shape(model: OwnModel) -> str:
    """Such as N×784."""
    one = LAYOUTS[model.fit.layout](torch.empty(1, *model.shape))
    return "×".join(map(str, ["N", *one.shape[1:]]))


def output_problem(model: OwnModel, output: object) -> str:
    """How the output for the trial images fails to be logits, if it does."""
    wanted: list[tuple[int, ...]] = [(TRIAL_IMAGES, model.classes)]
    if model.fit.has_one_output:
        wanted = [(TRIAL_IMAGES, 1), (TRIAL_IMAGES,)]
    if isinstance(output, Tensor) and output.shape in wanted:
        return ""
    shape = tuple(getattr(output, "shape", ()))
    found = "×".join(map(str, shape)) or type(output).__name__
    given = given_shape(model).removeprefix("N×")
    problem = (
        f"{TRIAL_IMAGES} images of {given} must give {TRIAL_IMAGES}×{model.classes} logits, "
        f"not {found}"
    )
    if shape[:-1] == (TRIAL_IMAGES,):
        problem += ". A parameter called num_classes would be given the number of classes"
    return problem


def _explained(error: Exception, model: OwnModel, file: ModelFile, defined_at: str) -> str:
    if isinstance(error, NameError):  # which no other input would mend
        raise error
    problem = f"{explain(error, file, defined_at)} (given {given_shape(model)}"
    problem += f", and made with {model.fit.arguments})" if model.fit.arguments else ")"
    if isinstance(error, RuntimeError):  # as shapes that don't fit give
        problem += ". N may be any number, so use x.size(0) for it. --image-size sets another size"
    return problem


def find_input(model: OwnModel, file: ModelFile, defined_at: str, *, may_resize: bool) -> None:
    """Leave `model` with the first shape and layout that work.

    If none does, the attempt that got furthest tells best what is wrong.
    """
    failures: list[tuple[int, str]] = []
    for shape, layout in _candidates(model.shape, may_resize=may_resize):
        model.shape = shape
        for has_one_output in (False, True) if model.classes == 2 else (False,):
            model.fit = replace(model.fit, layout=layout, has_one_output=has_one_output)
            images = trial_images(shape)
            counter = _CallCounter()
            # A lazy layer would keep the size of the first input that reached it.
            tried = copy.deepcopy(model) if any(map(is_lazy, model.parameters())) else model
            try:
                with torch.no_grad(), torch.random.fork_rng([]), counter:
                    output = tried.raw_output(images)
            except Exception as error:
                problem = _explained(error, model, file, defined_at)
            else:
                if not (problem := output_problem(model, output)):
                    return
                problem = f"{defined_at}: {problem}"
            own_calls = counter.count if layout == "images" else counter.count - 1
            failures.append((own_calls, problem))
    _, furthest = max(failures, key=lambda failure: failure[0])
    raise InputError(furthest)
