"""The range test: train a throwaway model for a few batches, at a rate that keeps rising."""

import copy
import math
from collections.abc import Generator

import numpy as np
from torch import nn

from mnist_tui.analysis.rates import RateTest, suggest
from mnist_tui.data.dataset import Dataset, Report, quietly
from mnist_tui.errors import InputError
from mnist_tui.runs.events import Progress
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import Settings
from mnist_tui.training.launch import prepare
from mnist_tui.training.loop import Loop

BATCHES = 100
DECADES = 5
LEAST_IMAGES = 32  # at each rate
BLOWN_UP = 5  # times the first loss
TOO_SOON = 15  # batches: a blow-up within these shows that the lowest rate was too high


def range_test(
    settings: Settings, dataset: Dataset, report: Report = quietly
) -> Generator[Progress, None, RateTest]:
    """Batches too small to give a readable loss are trained several at each rate."""
    model, dataset, info = prepare(settings, dataset, report)
    lowest = 1e-3 if settings.optimizer == "sgd" else 1e-4
    for start in (lowest, lowest / 1e3, lowest / 1e6):
        rates = np.geomspace(start, start * 10**DECADES, BATCHES)
        losses = yield from _losses(copy.deepcopy(model), dataset, info, rates.tolist())
        if len(losses) >= TOO_SOON:
            tried = rates[: len(losses)]
            found = np.array(losses)
            suggested = suggest(tried, found, settings.schedule, info.steps_per_epoch)
            return RateTest(tried, found, suggested)
    raise InputError(f"the loss blows up even at a rate of {start:g}")


def _losses(
    model: nn.Module, dataset: Dataset, info: RunInfo, rates: list[float]
) -> Generator[Progress, None, list[float]]:
    loop = Loop(model, dataset, info)
    losses: list[float] = []
    yield from (each for each in loop.compute_features() if isinstance(each, Progress))
    repeats = -(-LEAST_IMAGES // min(info.settings.batch_size, info.train_size))
    for rate in rates:
        loss = sum(loop.train_batch(loop.learner, rate).item() for _ in range(repeats)) / repeats
        if not math.isfinite(loss) or min([*losses[-2:], loss]) > BLOWN_UP * [*losses, loss][0]:
            break
        losses.append(loss)
        yield Progress("Trying rates", len(losses) / len(rates))
    return losses
