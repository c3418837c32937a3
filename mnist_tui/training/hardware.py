"""Choosing device, precision and threads, from the machine and the model but never its load."""

import ctypes
import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mnist_tui.errors import SettingError
from mnist_tui.runs.info import Hardware
from mnist_tui.settings.architectures import SIDE
from mnist_tui.settings.definition import Settings
from mnist_tui.training.private_torch import cpu_has_bfloat16

CORES = torch.get_num_threads()
MAX_AUTO_THREADS = 8
# Multiplications in one batch's forward pass, below which the overhead outweighs the gain.
WORTH_BFLOAT16 = 8_000_000
HEAVY = 100_000_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

DEVICES: dict[str, Callable[[], bool]] = {
    "cuda": torch.cuda.is_available,
    "mps": torch.backends.mps.is_available,
    "cpu": lambda: True,
}
SEEDERS: dict[str, Callable[[int], object]] = {  # torch.manual_seed would seed them all, slowly
    "cuda": torch.cuda.manual_seed,
    "mps": torch.mps.manual_seed,
    "cpu": torch.default_generator.manual_seed,
}


def require(device: str) -> None:
    if not DEVICES[device]():
        raise SettingError("device", f"this machine has no {device} device that PyTorch can use")


def has_native_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and cpu_has_bfloat16()


def multiplications(model: nn.Module) -> int:
    """What the dense and convolution layers do for one image."""
    counts: list[int] = []

    def count(layer: nn.Linear | nn.Conv2d, inputs: object, output: Tensor) -> None:
        counts.append(layer.weight[0].numel() * output.numel())

    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    with torch.no_grad():
        model.eval()(torch.zeros(3, 1, SIDE, SIDE))
    for hook in hooks:
        hook.remove()
    return sum(counts) // 3


def choose(settings: Settings, model: nn.Module, batch: int) -> Hardware:
    device = settings.device
    if device == "auto":
        device = next(name for name, is_present in DEVICES.items() if is_present())
    require(device)

    work = multiplications(model) * batch
    convolves = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
    is_heavy = work >= HEAVY
    pays = is_heavy and batch >= 32
    if not settings.own_model:  # ours are laid out for speed, and gain sooner
        is_heavy |= convolves and batch >= 16
        pays |= work >= WORTH_BFLOAT16 and batch >= (128 if convolves else 32)
    precision = settings.precision
    if precision == "auto":
        precision = "bfloat16" if pays and has_native_bfloat16(device) else "float32"
    threads = settings.threads or (min(CORES, MAX_AUTO_THREADS) if is_heavy else 1)
    return Hardware(device, precision, threads)


def tune_process(threads: int) -> None:
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default each step hands its activations' memory back to the system, and the next
        # faults it in again page by page. That costs a large CNN a fifth of its time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)
