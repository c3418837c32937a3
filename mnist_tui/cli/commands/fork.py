"""`mnist-tui fork`"""

from argparse import Namespace

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.stored import find_run, whereabouts
from mnist_tui.cli.training import train_to_end
from mnist_tui.runs.forks import CHANGEABLE, plan_fork
from mnist_tui.runs.history import open_history
from mnist_tui.runs.kept import chosen_step
from mnist_tui.settings.definition import parse
from mnist_tui.system.storage import runs_folder


def run(arguments: Namespace, out: Output) -> int:
    parent, name = open_history(find_run(arguments.run, arguments)), parse("name", arguments.name)
    changes = {k: parse(k, value) for k, value in arguments.settings.items() if k in CHANGEABLE}
    is_chosen = arguments.epoch is not None or arguments.step is not None
    step = chosen_step(parent, arguments.epoch, arguments.step) if is_chosen else None
    plan, where = plan_fork(parent, step, changes), whereabouts(parent.settings, arguments)
    from mnist_tui.training import launch  # late, so that bad input is refused at once

    with out.progress() as report:
        active = launch.fork(parent, plan, where, name, runs_folder(), report)
    say(active.history.lineage())
    return train_to_end(active, {}, out, arguments.json)
