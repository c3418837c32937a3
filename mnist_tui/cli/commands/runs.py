"""`mnist-tui runs`"""

from argparse import Namespace
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from mnist_tui.cli.output import Output, say
from mnist_tui.drawing.tables import run_columns
from mnist_tui.runs.store import Summary, summaries
from mnist_tui.runs.wording import correction_counts
from mnist_tui.sweeps.record import all_sweeps, rows_of_list


def _record(run: Summary, sweeps: list[str]) -> dict[str, Any]:
    record: dict[str, Any] = {
        "run": run.folder.name,
        "state": run.state,
        "folder": str(run.folder.path),
        "epochs": run.last.epoch if run.last else 0,
        "test_accuracy": run.last.test_accuracy if run.last else None,
    }
    if sweeps:
        record["sweeps"] = sweeps
    if run.info is None:
        return record | {"problem": run.problem}
    record |= correction_counts(run.info)
    if run.info.warning:
        record["warning"] = run.info.warning
    if parent := run.info.parent:
        record |= {"parent": parent.name, "forked_at_step": parent.step}
    return record | {"created": run.info.created.isoformat(), "settings": asdict(run.info.settings)}


def run(arguments: Namespace, out: Output) -> int:
    runs = summaries()
    if arguments.json:
        sweeps_of = defaultdict(list)
        for sweep in all_sweeps(runs):
            for member in filter(None, sweep.runs):
                sweeps_of[member.folder].append(sweep.name)
        for each in runs:
            out.json(_record(each, sweeps_of[each.folder]))
    elif runs := rows_of_list(runs):
        columns = run_columns(runs)
        rows = [[column.cell(each) for column in columns] for each in runs]
        numbers = [i for i, column in enumerate(columns) if not column.is_text]
        out.table([[column.title for column in columns], *rows], numbers)
    else:
        say("No runs yet. Start one with: mnist-tui")
    for each in runs:
        if each.problem:
            say(each.problem)
        elif each.info and each.info.warning:
            say(f"{each.folder.name}: {each.info.warning}")
    return 0
