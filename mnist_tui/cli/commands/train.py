"""`mnist-tui train`"""

from argparse import Namespace
from dataclasses import replace

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.training import new_run_inputs, train_to_end
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.recipe import suited
from mnist_tui.data.splits import check_sizes
from mnist_tui.runs.info import RunInfo
from mnist_tui.system.storage import runs_folder


def run(arguments: Namespace, out: Output) -> int:
    settings, dataset = new_run_inputs(arguments, out)
    from mnist_tui.training import launch  # late, so that bad input is refused at once

    with out.progress() as report:
        active = launch.start(settings, dataset, runs_folder(), report)
    _describe(active.history.info, dataset, out, arguments.json)
    return train_to_end(active, {}, out, arguments.json)


def _describe(info: RunInfo, dataset: Dataset, out: Output, as_json: bool) -> None:
    data, settings = info.data, info.settings
    say(f"{replace(dataset, about=data).describe()}: {', '.join(data.classes)}.")
    for note in data.notes:
        say(note)
    if values := suited(dataset, settings):
        flags = (
            f"--{name.replace('_', '-')} {settings.text(name)}"
            for name in values
            if name in settings.in_use()
        )
        say(f"With --preset {settings.preset}, this data gets: {' '.join(flags)}")
    if as_json:
        held_out = len(dataset.train_labels) - check_sizes(dataset, settings)
        record = {"event": "data", "classes": data.classes, "shape": data.input.shape}
        counts = {
            "train": info.train_size,
            "validation": held_out or len(dataset.validation_labels),
        }
        notes = [*data.notes, *info.notes]
        out.json(record | counts | {"test": len(dataset.test_labels), "notes": notes})
