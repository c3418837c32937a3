"""A new head on a pretrained ResNet-18, which stays frozen and is never stored with a run."""

import copy
import hashlib
import logging
import pickle
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional as F

from mnist_tui.data.dataset import Report
from mnist_tui.errors import SettingError, cause
from mnist_tui.models.execution import placed
from mnist_tui.settings.architectures import PRETRAINED

FILE = "model.safetensors"
MEAN = (0.485, 0.456, 0.406)  # of ImageNet's red, green and blue
DEVIATION = (0.229, 0.224, 0.225)  # of the same
LEAST_SIDE = 112  # smaller images are enlarged: the network halves them five times


class Backbone(nn.Module):
    """From images of 0 to 1, of any shape, to their features."""

    def __init__(self, network: nn.Module, sha256: str) -> None:
        super().__init__()
        self.network = network.requires_grad_(requires_grad=False).eval()
        self.sha256 = sha256

    def train(self, mode: bool = True) -> Self:  # noqa: FBT001, FBT002 - PyTorch's signature
        return self

    def on(self, device: str) -> "Backbone":
        """This one stays on the CPU, where it answers questions."""
        if device == "cpu":
            return self
        return Backbone(placed(copy.deepcopy(self.network), device), self.sha256)

    def forward(self, images: Tensor) -> Tensor:
        if (scale := LEAST_SIDE / max(images.shape[2:])) > 1:
            size = [round(side * scale) for side in images.shape[2:]]
            images = F.interpolate(images, size, mode="bilinear")
        mean, deviation = (images.new_tensor(each).view(3, 1, 1) for each in (MEAN, DEVIATION))
        features: Tensor = self.network((images - mean) / deviation)  # grey spreads to all three
        return features


class TransferModel(nn.Module):
    def __init__(self, backbone: Backbone, head: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits


def _download(report: Report) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import tqdm

    if isinstance(cached := try_to_load_from_cache(PRETRAINED, FILE), str):
        return Path(cached)

    class Reporter(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report("Downloading ResNet-18", min(1.0, self.n / (self.total or 47e6)))

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    report("Downloading ResNet-18", 0.0)
    try:
        return Path(hf_hub_download(PRETRAINED, FILE, tqdm_class=Reporter))
    except Exception as error:  # the hub's client has errors of many families
        raise SettingError(
            "weights",
            f"can't download ResNet-18 ({type(error).__name__}). On a machine with a network, save "
            f"https://huggingface.co/{PRETRAINED}/resolve/main/{FILE} and give it as --weights",
        ) from None


def weights_file(weights: str, report: Report) -> Path:
    return _download(report) if weights == "hub" else Path(weights)


def file_checksum(weights: str, report: Report) -> str:
    file = weights_file(weights, report)
    if not file.is_file():
        raise SettingError("weights", f"there is no file at {file}")
    return hashlib.sha256(file.read_bytes()).hexdigest()


def checksum_of(model: nn.Module) -> str:
    """That of the file of a model's frozen network. Empty if it has none."""
    return model.backbone.sha256 if isinstance(model, TransferModel) else ""


def load_backbone(weights: str, report: Report) -> Backbone:
    file = weights_file(weights, report)
    try:
        return _backbone(file, file.stat().st_mtime_ns)
    except (
        OSError,
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        AttributeError,
        EOFError,
    ) as error:
        reason = cause(error) if isinstance(error, OSError) else "not the weights of a ResNet-18"
        raise SettingError("weights", f"{file}: {reason}. Name the file with --weights") from None


@lru_cache(maxsize=1)
def _backbone(file: Path, stamp: int) -> Backbone:
    from torchvision.models import resnet18  # late: it takes seconds

    content = file.read_bytes()
    if content[8:9] == b"{":  # where a safetensors file's header begins
        state = safetensors.torch.load(content)
    else:
        state = torch.load(file, "cpu", weights_only=True)
    weights = {
        name: tensor.float() if tensor.is_floating_point() else tensor
        for name, tensor in state.items()
        if not name.startswith("fc.")
    }
    with torch.device("meta"):  # no time is spent, and no random numbers drawn, on first weights
        network = resnet18()
    network.fc = nn.Identity()
    network.load_state_dict(weights, assign=True)
    network.to(memory_format=torch.channels_last)
    return Backbone(network, hashlib.sha256(content).hexdigest())
