"""Choosing device, precision and threads, from the machine and the model but never its load."""

import ctypes
import platform
from collections.abc import Callable

import torch

from mnist_tui.errors import SettingError
from mnist_tui.runs.info import Hardware
from mnist_tui.settings import Settings

CORES = torch.get_num_threads()
MAX_AUTO_THREADS = 8
# Multiplications in one batch's forward pass, below which the overhead outweighs the gain.
WORTH_BFLOAT16 = 8_000_000
WORTH_THREADS = 100_000_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

DEVICES: dict[str, Callable[[], bool]] = {
    "cuda": torch.cuda.is_available,
    "mps": torch.backends.mps.is_available,
    "cpu": lambda: True,
}


def require(device: str) -> None:
    if not DEVICES[device]():
        raise SettingError("device", f"this machine has no {device} device that PyTorch can use")


def has_native_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # oneDNN also claims bfloat16 where it only emulates it, so ask the processor as well.
    return bool(
        device == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def choose(settings: Settings, classes: int, batch: int) -> Hardware:
    device = settings.device
    if device == "auto":
        device = next(name for name, is_present in DEVICES.items() if is_present())
    require(device)

    plan = settings.plan(classes)
    work = plan.multiplications * batch if plan else WORTH_THREADS
    convolves = plan is not None and plan.layers[0][0] == "Conv2d"
    precision = settings.precision
    if precision == "auto":
        pays = work >= WORTH_BFLOAT16 and batch >= (128 if convolves else 32)
        precision = "bfloat16" if pays and has_native_bfloat16(device) else "float32"
    is_heavy = work >= WORTH_THREADS or (convolves and batch >= 16)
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


def generator(device: torch.device) -> torch.Generator:
    """The source of random numbers that dropout uses on `device`."""
    if device.type == "cuda":
        torch.cuda.init()
        return torch.cuda.default_generators[torch.cuda.current_device()]
    if device.type == "mps":
        return torch.mps._get_default_mps_generator()
    return torch.default_generator
