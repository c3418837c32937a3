"""The arguments that the commands on a stored run share."""

from argparse import Namespace

from mnist_tui.api.run import Run, open_run
from mnist_tui.api.watching import Observer


def named_run(name: str, arguments: Namespace, observer: Observer) -> Run:
    moved = {key: getattr(arguments, key, None) for key in ("dataset", "weights")}
    return open_run(name, model=arguments.model, observer=observer, **moved)
