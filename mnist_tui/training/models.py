"""Building the model that the settings describe."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mnist_tui.data.arrays import Tensors
from mnist_tui.errors import InputError
from mnist_tui.settings.definition import Settings
from mnist_tui.training.own_model import load_own_model

INITS: dict[str, Callable[[Tensor], Tensor] | None] = {
    "default": None,
    "normal": lambda weight: nn.init.normal_(weight, std=0.01),
    "zeros": nn.init.zeros_,
}


class BuiltInModel(nn.Sequential):
    """A model made of layers that we know."""


def build_model(settings: Settings, classes: int) -> nn.Module:
    """A model from N×1×28×28 images to N×classes logits, with the seed's first weights."""
    torch.default_generator.manual_seed(settings.seed)
    plan = settings.plan(classes)
    if file := settings.own_model:
        model = load_own_model(file, classes)
    elif plan:
        model = BuiltInModel(*(getattr(nn, kind)(*arguments) for kind, arguments in plan.layers))

    if initialise := INITS[settings.init]:
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                initialise(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
    if plan:  # channels-last is faster, but breaks the `.view` that users' models often call
        model.to(memory_format=torch.channels_last)
    return model


def load_weights(model: nn.Module, weights: Tensors) -> None:
    try:
        model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()
        raise InputError(f"the run's weights don't fit this model: {detail}") from None
