"""Measuring a model layer by layer: shapes, gradients, and units that have stopped learning."""

import math
from collections.abc import Callable

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.inference.questions import Layer, LayerReport
from mnist_tui.inference.stages import Call, recorded_calls
from mnist_tui.models.inputs import as_floats, scale_
from mnist_tui.models.trained import TrainedModel
from mnist_tui.settings.architectures import Shape
from mnist_tui.training.losses import mean_loss

MOST_WEIGHT_IMAGES = 128


def _never_fires(output: Tensor) -> Tensor:
    return output.transpose(0, 1).flatten(1).amax(1) <= 0


# For each activation: the word for a unit with next to no slope, and the test for one.
IDLE: dict[type, tuple[str, Callable[[Tensor], Tensor]]] = {
    nn.ReLU: ("dead", _never_fires),
    nn.GELU: ("dead", _never_fires),
    nn.Sigmoid: ("saturated", lambda output: (output - 0.5).abs() > 0.48),
    nn.Tanh: ("saturated", lambda output: output.abs() > 0.96),
}


def examine(model: TrainedModel, images: Pixels, labels: Ints) -> LayerReport:
    with recorded_calls(model.network) as calls:
        logits = model.network(scale_(as_floats(images, torch.device("cpu")), model.scaling))
    model.network.zero_grad()
    mean_loss(logits, torch.tensor(labels).long(), model.settings).backward()

    layers: list[Layer] = []
    for call in calls:
        if type(call.layer) in IDLE and layers:
            word, is_idle = IDLE[type(call.layer)]
            share = is_idle(call.output.detach()).float().mean().item()
            layers[-1] = replace(layers[-1], idle_share=share, idle_word=word)
        else:
            layers.append(_describe(call))
    return LayerReport(layers, _first_weights(model.network, model.input.shape))


def _describe(call: Call) -> Layer:
    weights = list(call.layer.parameters())
    norms = [weight.grad.norm().item() for weight in weights if weight.grad is not None]
    return Layer(
        name=call.name,
        shape=tuple(call.output.shape[1:]),
        parameters=sum(weight.numel() for weight in weights),
        gradient_norm=math.hypot(*norms) if norms else None,
    )


def _first_weights(model: nn.Module, shape: Shape) -> Floats:
    """Summed over the colours."""
    first = next((m for m in model.modules() if isinstance(m, nn.Linear | nn.Conv2d)), None)
    if isinstance(first, nn.Linear) and first.in_features == math.prod(shape):
        weights = first.weight.view(-1, *shape)
    elif isinstance(first, nn.Conv2d):
        weights = first.weight
    else:
        return np.empty((0, 1, 1))
    return weights[:MOST_WEIGHT_IMAGES].sum(1).detach().numpy()
