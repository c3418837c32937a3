"""A user's model, made to take our images and to give plain logits."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from mnist_tui.models.interception import Interceptor
from mnist_tui.models.own_code import Code
from mnist_tui.runs.info import Layout, ModelFit
from mnist_tui.settings.architectures import Shape

# From N×channels×height×width to what the model takes.
LAYOUTS: dict[Layout, Callable[[Tensor], Tensor]] = {
    "images": lambda images: images,
    "rgb": lambda images: images.repeat(1, 3, 1, 1),
    "rows": lambda images: images.flatten(1),
    "planes": lambda images: images[:, 0],
}
# With one output z for the second class, the first class's. Under each loss their scores sum to 1.
FIRST_OF_TWO: dict[str, Callable[[Tensor], Tensor]] = {
    "cross-entropy": torch.zeros_like,
    "sigmoid": lambda z: -z,
    "squared-error": lambda z: 1 - z,
}
PROBABILITIES = "probabilities"  # as a final layer: a softmax that was written out by hand


def are_probabilities(output: Tensor) -> bool:
    if output.ndim != 2 or output.shape[1] == 1:
        return False
    sums_to_one = (output.float().sum(1) - 1).abs() < 1e-2
    return bool((output >= 0).all() and sums_to_one.all())


class OwnModel(nn.Module):
    def __init__(self, inner: nn.Module, classes: int, shape: Shape, loss: str, code: Code) -> None:
        super().__init__()
        self.inner = inner
        self.classes = classes
        self.shape = shape
        self.loss = loss
        self.code = code
        self.fit = ModelFit()
        self.notes: list[str] = []
        self.ignored: list[str] = []  # settings that its constructor doesn't take
        self.loaded: set[int] = set()  # the ids of weights that came from elsewhere
        self.final_layer = ""  # that is left out
        self.names_a_gpu = False
        self.needs_two_images = False  # as after a bare .squeeze()
        self.is_adapted = True  # or else it is treated as format 1 did
        self._frozen = [each for each in inner.modules() if inner.training and not each.training]

    def train(self, mode: bool = True) -> Self:  # noqa: FBT001, FBT002 - PyTorch's signature
        super().train(mode)
        if self.is_adapted:
            for layer in self._frozen:
                layer.training = False
        else:
            for layer in self.modules():
                if "BatchNorm" in type(layer).__name__:
                    layer.training = mode
        return self

    def logits_in(self, output: Any) -> Any:
        """Of several outputs, the first that has a column for each class."""
        if not isinstance(output, Mapping | tuple | list):
            return getattr(output, "logits", output)
        parts = output.values() if isinstance(output, Mapping) else output
        wanted = [(), (1,)] if self.fit.has_one_output else [(self.classes,)]
        tensors = (part for part in parts if isinstance(part, Tensor) and part.ndim)
        return next((part for part in tensors if part.shape[1:] in wanted), output)

    def raw_output(self, images: Tensor) -> Any:
        """What the user's model gives, with its final layer."""
        return self.logits_in(self.inner(LAYOUTS[self.fit.layout](images)))

    def forward(self, images: Tensor) -> Tensor:
        if self.needs_two_images and images.shape[0] == 1:
            return self.forward(images.repeat(2, 1, 1, 1))[:1]

        stops_dropout = self.fit.stops_dropout and not self.training
        interceptor = Interceptor(images.device, stops_dropout=stops_dropout)
        is_intercepted = self.names_a_gpu or self.final_layer or stops_dropout
        with interceptor if is_intercepted else nullcontext():
            output: Tensor = self.raw_output(images)
        # Inside a caller's autocast block, the rounded weights would outlive the next update.
        torch.clear_autocast_cache()

        if self.final_layer == PROBABILITIES and self.fit.has_one_output:
            output = output.float().logit(eps=1e-7)
        elif self.final_layer == PROBABILITIES and (not self.training or are_probabilities(output)):
            output = output.clamp_min(1e-30).log()
        elif self.final_layer:
            _, output = interceptor.undone(output)
        if self.fit.has_one_output:
            second = output.flatten()
            return torch.stack([FIRST_OF_TWO[self.loss](second), second], dim=1)
        return output
