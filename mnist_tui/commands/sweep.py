"""`mnist-tui sweep`"""

import sys
import textwrap
from argparse import Namespace
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from mnist_tui.commands.output import print_json, print_table, progress_bar, say
from mnist_tui.commands.pool import train_all
from mnist_tui.commands.recipe import read_dataset
from mnist_tui.config import resolve, with_consent
from mnist_tui.data.splits import check_sizes
from mnist_tui.errors import InputError
from mnist_tui.events import Changed
from mnist_tui.runs import sweep
from mnist_tui.runs.store import Summary, summaries, summarise
from mnist_tui.settings import Settings
from mnist_tui.signals import stop_requests
from mnist_tui.wording import counted, percent

DONE = ("finished", "diverged")


@dataclass(frozen=True)
class Job:
    combination: sweep.Combination
    settings: Settings
    stored: Summary | None  # from an earlier go at the same sweep


def run(arguments: Namespace) -> int:
    base = resolve(arguments.settings, arguments.config)
    combinations = sweep.plan(base, arguments.vary, arguments.seeds)
    if "model" not in combinations[0].values:
        with_consent(base, arguments.model)
    if arguments.jobs is not None and not 1 <= arguments.jobs <= 256:
        raise InputError("--jobs takes a whole number from 1 to 256")
    jobs = _jobs(base, combinations, arguments.seeds)
    waiting = [job for job in jobs if not (job.stored and job.stored.state in DONE)]
    say(f"{counted(len(jobs), 'run')}, of which {len(jobs) - len(waiting):,} done already.")

    done = 0
    with stop_requests() as stop, progress_bar() as report:
        report("Starting", 0.0)
        orders = [(job.settings, job.stored.folder if job.stored else None) for job in waiting]
        earlier = ((job, job.stored) for job in jobs if job.stored and job.stored.state in DONE)
        fresh = (
            (waiting[position], summarise(folder))
            for position, folder in train_all(orders, arguments.jobs, stop)
        )
        for job, result in chain(earlier, fresh):
            done += 1
            _tally(job, result, arguments.json, f"[{done}/{len(jobs)}]")
            report(f"{done} of {len(jobs)} runs", done / len(jobs))
    if done < len(jobs):
        say("Interrupted. The same command goes on from here.")
        return 130
    _print_ranking(combinations, arguments.json)
    return int(any(each.failed for each in combinations))


def _jobs(base: Settings, combinations: list[sweep.Combination], seeds: int) -> list[Job]:
    dataset = read_dataset(base)
    count = len(dataset.train_labels)
    base = base.changed(
        {"validation": base.validation or max(1, count // 10), "threads": base.threads or 1}
    )
    stored = {
        repr(each.info.settings.recipe()): each
        for each in sorted(summaries(), key=lambda each: each.state in DONE)
        if each.info
        and each.info.data.fingerprint == dataset.about.fingerprint
        and each.state in (*DONE, "stopped", "failed")
        and not each.folder.last(Changed)
        and not _model_is_newer(each)
    }
    jobs = []
    for seed in range(base.seed, base.seed + seeds):
        for combination in combinations:
            values = "-".join(combination.label.split()) if combination.values else base.preset
            name = f"{base.name or 'sweep'}-{values}"[:34] + f"-seed{seed}"
            settings = base.changed(combination.values | {"seed": seed, "name": name})
            check_sizes(count, settings)  # refuse impossible sizes before anything trains
            jobs.append(Job(combination, settings, stored.get(repr(settings.recipe()))))
    return jobs


def _model_is_newer(run: Summary) -> bool:
    """Whether the user's model file was edited after the run began, so that it doesn't count."""
    assert run.info
    file = Path(run.info.settings.model.rpartition(":")[0])
    return run.info.settings.own_model and (not file.exists() or file.stat().st_mtime > run.created)


def _tally(job: Job, result: Summary, as_json: bool, count: str) -> None:
    combination, row = job.combination, result.last if result.state == "finished" else None
    if row:
        combination.results.append(row)
    elif result.state == "diverged":
        combination.diverged += 1
    else:
        combination.failed += 1
    if as_json:
        print_json(
            {
                "event": "run",
                "run": result.folder.name,
                "state": result.state,
                "settings": combination.values | {"seed": job.settings.seed},
                "validation_accuracy": row and row.validation_accuracy,
                "test_accuracy": row and row.test_accuracy,
            }
        )
    elif not sys.stderr.isatty():
        outcome = percent(row.validation_accuracy) if row else result.state
        say(f"{count} {result.folder.name}: {outcome}")


def _print_ranking(combinations: list[sweep.Combination], as_json: bool) -> None:
    rows = [["", "settings", "validation", "±", "test", "±", "runs"]]
    for rank, each in enumerate(sweep.ranked(combinations), start=1):
        figures = (*sweep.mean_and_deviation(each.validation), *sweep.mean_and_deviation(each.test))
        counts = {"finished": len(each.results), "diverged": each.diverged, "failed": each.failed}
        if as_json:
            names = ("validation_mean", "validation_deviation", "test_mean", "test_deviation")
            record = {"event": "combination", "rank": rank, "settings": each.values}
            print_json(record | dict(zip(names, figures, strict=True)) | counts)
        runs = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
        rows.append([str(rank), each.label, *map(percent, figures), runs])
    if as_json:
        print_json({"event": "finished", "verdict": sweep.verdict(combinations)})
    else:
        print_table(rows, right=(0, 2, 3, 4, 5))
        print(f"\n{textwrap.fill(sweep.verdict(combinations), 79)}")
