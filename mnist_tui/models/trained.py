"""A network with weights, and all that it takes to use it."""

from dataclasses import dataclass

from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.dataset import Input
from mnist_tui.models.logits import logits_of
from mnist_tui.runs.info import RunInfo, Scaling
from mnist_tui.settings.definition import Settings


@dataclass(frozen=True, eq=False)
class TrainedModel:
    network: nn.Module  # on the CPU: from scaled images to logits
    input: Input
    scaling: Scaling
    classes: tuple[str, ...]
    settings: Settings  # whose loss says what the logits mean
    step: int  # how many batches it has been trained on

    @classmethod
    def of(cls, network: nn.Module, info: RunInfo, step: int) -> "TrainedModel":
        about = info.data
        return cls(
            network.cpu().eval(), about.input, info.scaling, about.classes, info.settings, step
        )

    def logits(self, images: Pixels) -> Floats:
        """N×classes, from N images in the shape of `input`."""
        return logits_of(self.network, images, self.scaling)
