"""What each layer makes of an image, caught with forward hooks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mnist_tui.data.arrays import Pixels
from mnist_tui.inference.questions import Stage
from mnist_tui.models.building import layer_names
from mnist_tui.models.logits import logits_of
from mnist_tui.models.own import OwnModel
from mnist_tui.runs.info import Scaling

UNLISTED = (nn.Flatten, nn.Unflatten, nn.Dropout, nn.Dropout2d, nn.Identity)
LARGEST_MAP = 32  # pixels a side


@dataclass(frozen=True)
class Call:
    name: str
    layer: nn.Module
    output: Tensor


@contextmanager
def recorded_calls(model: nn.Module) -> Iterator[list[Call]]:
    """A list that fills with the innermost layers' outputs, in the order that they are made."""
    root = model.inner if isinstance(model, OwnModel) else model
    calls = []
    names = layer_names(root)
    watched = {
        layer: names[path].removeprefix("backbone.network.")
        for path, layer in root.named_modules()
        if not any(layer.children()) and not isinstance(layer, (*UNLISTED, torch.jit.ScriptModule))
    }

    def note(layer: nn.Module, inputs: object, output: object) -> None:
        first = output[0] if isinstance(output, tuple) else output  # as recurrent layers give
        if isinstance(first, Tensor):
            is_by_time = isinstance(layer, nn.RNNBase) and not layer.batch_first and first.ndim == 3
            calls.append(
                Call(watched[layer], layer, first.transpose(0, 1) if is_by_time else first)
            )

    hooks = [layer.register_forward_hook(note) for layer in watched]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()


def stage_outputs(model: nn.Module, images: Pixels, scaling: Scaling) -> list[list[Call]]:
    """For one chunk of images, the calls of each stage. The last stage ends in the logits."""
    with recorded_calls(model) as calls:
        logits = torch.from_numpy(logits_of(model, images, scaling))
    stages: list[list[Call]] = []
    for call in calls:
        if call.output.ndim < 2 or len(call.output) != len(images):
            continue  # its rows are not images
        if any(weight.ndim > 1 for weight in call.layer.parameters()):
            stages.append([call])
        elif stages:
            stages[-1].append(call)
    # Whatever follows the layer that made the logits, such as a second head, has no part in them.
    made = [at for at, stage in enumerate(stages) if stage[0].output.shape == logits.shape]
    same = [at for at in made if stages[at][0].output.equal(logits)]
    end = same[0] if same else len(stages) - (len(stages) - 1 in made)
    last = stages[end][0] if end < len(stages) else None
    stages = stages[:end]
    return [*stages, [Call("logits", last.layer if last else model, logits)]]


def as_maps(output: Tensor) -> Tensor:
    """N×units×height×width. A dense layer's units are maps of one pixel."""
    if output.ndim == 3:
        return output[:, None]  # such as a row for each token
    return output[..., None, None] if output.ndim == 2 else output.flatten(1, -3)


def trace(model: nn.Module, image: Pixels, scaling: Scaling) -> list[Stage]:
    found = []
    for calls in stage_outputs(model, image[None].repeat(2, 0), scaling):  # 1 may be squeezed out
        maps = as_maps(calls[-1].output)[0].float()
        maps = F.max_pool2d(maps, math.ceil(max(maps.shape[1:]) / LARGEST_MAP), ceil_mode=True)
        kinds = tuple(type(call.layer).__name__ for call in calls)
        found.append(Stage(calls[0].name, kinds, tuple(calls[-1].output.shape[1:]), maps.numpy()))
    return found
