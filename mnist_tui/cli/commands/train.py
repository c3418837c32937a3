"""`mnist-tui train`"""

from argparse import Namespace

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.training import read_dataset, train_to_end
from mnist_tui.settings.config import resolve, with_consent
from mnist_tui.system.storage import runs_folder


def run(arguments: Namespace, out: Output) -> int:
    settings = with_consent(resolve(arguments.settings, arguments.config), arguments.model)
    for name in arguments.settings.keys() - settings.in_use().keys():
        say(f"--{name.replace('_', '-')} has no effect with this model, loss and optimizer.")
    dataset = read_dataset(settings, out)
    from mnist_tui.training import launch  # late, so that bad input is refused at once

    return train_to_end(launch.start(settings, dataset, runs_folder()), {}, out, arguments.json)
