"""Choosing device, precision and threads, from the machine and the model but never its load."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from mnist_tui.data.dataset import Dataset
from mnist_tui.errors import SettingError
from mnist_tui.models.inputs import as_floats, at_a_time, scale_
from mnist_tui.models.private_torch import cpu_has_bfloat16
from mnist_tui.runs.info import Hardware, Scaling
from mnist_tui.settings.architectures import Shape
from mnist_tui.settings.definition import Settings
from mnist_tui.system.cores import core_count
from mnist_tui.training import devices
from mnist_tui.training.shards import LEAST_IMAGES

CORES = min(torch.get_num_threads(), core_count())  # PyTorch counts real cores, not hyperthreads
MAX_AUTO_THREADS = 8
# Multiplications in one batch's forward pass, below which the overhead outweighs the gain.
WORTH_BFLOAT16 = 8_000_000
HEAVY = 100_000_000
WORTH_GPU = 150_000_000_000  # in a whole run: some seconds of a CPU, which a GPU takes to start
WORTH_SHARD = 32  # images
TRIAL_IMAGES = 64


def has_native_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and cpu_has_bfloat16()


def multiplications(model: nn.Module, shape: Shape) -> int:
    """What the dense and convolution layers do for one image."""
    counts: list[int] = []

    def count(layer: nn.Linear | nn.Conv2d, inputs: object, output: Tensor) -> None:
        counts.append(layer.weight[0].numel() * output.numel())

    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    with torch.no_grad():
        model.eval()(torch.zeros(3, *shape))
    for hook in hooks:
        hook.remove()
    return sum(counts) // 3


def _choose_device(
    settings: Settings, model: nn.Module, dataset: Dataset, scaling: Scaling, is_large: bool
) -> tuple[str, str]:
    """The device, and why not a GPU if there is one."""
    if settings.device != "auto":
        if problem := devices.unusable(settings.device):
            raise SettingError("device", problem)
        return settings.device, ""
    with warnings.catch_warnings(action="ignore"):  # of a driver that is too old, say
        gpu = next((name for name, is_present in devices.GPUS.items() if is_present()), None)
    if gpu is None:
        return "cpu", ""
    few = np.linspace(
        0, len(dataset.train) - 1, max(8, at_a_time(dataset.train.images, TRIAL_IMAGES))
    ).astype(int)
    images = scale_(as_floats(dataset.train.images[few], torch.device("cpu")), scaling)
    batch = images, torch.from_numpy(dataset.train.labels[few]).long()
    problem = (
        f"this run is too small to gain from {gpu}"
        if not is_large
        else devices.unusable(gpu) or devices.disagreement(model, batch, settings, gpu)
    )
    return ("cpu", f"It trains on the CPU: {problem}.") if problem else (gpu, "")


def choose(
    settings: Settings, model: nn.Module, dataset: Dataset, scaling: Scaling, train_size: int
) -> tuple[Hardware, str]:
    """The hardware, and anything that the user should know about the choice."""
    batch = min(settings.batch_size, train_size)
    per_image = multiplications(model, dataset.about.input.shape)
    work = per_image * batch
    passes = 1 if settings.is_transfer else settings.epochs
    is_large = work >= HEAVY and per_image * train_size * passes >= WORTH_GPU
    device, why = _choose_device(settings, model, dataset, scaling, is_large)

    convolves = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
    is_heavy = work >= HEAVY or settings.is_transfer
    pays = is_heavy and batch >= 32
    if not settings.own_model:  # ours are laid out for speed, and gain sooner
        is_heavy |= convolves and batch >= 16
        pays |= work >= WORTH_BFLOAT16 and batch >= (128 if convolves else 32)
    pays &= not settings.is_transfer  # whose costly part is an evaluation
    precision = settings.precision
    if precision == "auto":
        precision = "bfloat16" if pays and has_native_bfloat16(device) else "float32"
    threads = settings.threads or (min(CORES, MAX_AUTO_THREADS) if is_heavy else 1)
    if device != "cpu" or settings.own_model:  # whose layers may not bear being run side by side
        return Hardware(device, precision, threads), why
    most = (
        threads
        if settings.is_transfer
        else batch // (LEAST_IMAGES if settings.threads else WORTH_SHARD)
    )
    return Hardware(device, precision, 1, max(1, min(threads, most))), why
