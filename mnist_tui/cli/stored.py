"""The arguments that the commands on a stored run share."""

import hashlib
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from mnist_tui.cli.output import Output
from mnist_tui.errors import SettingError
from mnist_tui.inference.weights import Weights, weights_of
from mnist_tui.runs import store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import Whereabouts
from mnist_tui.settings.config import anchored, with_consent
from mnist_tui.settings.definition import Settings


def find_run(name: str | RunFolder, arguments: Namespace) -> RunFolder:
    """The run, which remembers from now on where --weights says its pretrained weights are."""
    folder = name if isinstance(name, RunFolder) else store.find(name)
    if (weights := arguments.weights) and (info := folder.info()).settings.is_transfer:
        settings = info.settings.changed(anchored({"weights": weights}, Path.cwd()))
        file = Path(settings.weights)
        if weights != "hub" and hashlib.sha256(file.read_bytes()).hexdigest() != info.pretrained:
            raise SettingError("weights", f"run {folder.name} was not trained on {file}")
        folder.write_info(replace(info, settings=settings))
    return folder


def whereabouts(settings: Settings, arguments: Namespace, needs_model: bool = True) -> Whereabouts:
    given = {k: v for k, v in arguments.settings.items() if k in ("dataset", "device")}
    is_withheld = settings.own_model and not arguments.model and not needs_model
    model = None if is_withheld else with_consent(settings, arguments.model).model
    return Whereabouts(model, **anchored(given, Path.cwd()))


def chosen_weights(run: History, arguments: Namespace, out: Output) -> Weights:
    where = whereabouts(run.settings, arguments, needs_model=False)
    with out.progress() as report:
        return weights_of(run, where, arguments.epoch, arguments.step, report)
