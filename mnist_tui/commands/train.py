"""`mnist-tui train`"""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from mnist_tui.commands.recipe import mention_unused, read_dataset
from mnist_tui.config import resolve, with_consent
from mnist_tui.storage import runs_folder


def run(arguments: Namespace) -> int:
    settings = with_consent(resolve(arguments.settings, arguments.config), arguments.model)
    mention_unused(arguments, settings)
    dataset = read_dataset(settings)

    # Torch loads only now, so that bad input is refused at once.
    from mnist_tui.commands.headless import train_to_end
    from mnist_tui.training import launch

    with redirect_stdout(sys.stderr):  # a user's model may print
        loop = launch.start(settings, dataset, runs_folder())
    return train_to_end(loop, arguments.json)
