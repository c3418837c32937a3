"""The settings and data that `train` and `sweep` start from."""

from argparse import Namespace

from mnist_tui.commands.output import progress_bar, say
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Dataset
from mnist_tui.settings import DATASETS, Settings


def read_dataset(settings: Settings) -> Dataset:
    with progress_bar() as report:
        dataset = load_dataset(settings.dataset, report)
    if settings.dataset not in DATASETS:
        say(" ".join([f"{dataset.describe()}.", *dataset.about.notes]))
    return dataset


def mention_unused(arguments: Namespace, settings: Settings) -> None:
    for name in arguments.settings.keys() - settings.in_use().keys():
        say(f"--{name.replace('_', '-')} has no effect with this model, loss and optimizer.")
