"""A sweep's runs: those that an earlier go has left, and training the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import check_sizes
from mnist_tui.runs.events import Changed
from mnist_tui.runs.store import Summary, summaries, summarise
from mnist_tui.settings.definition import Settings
from mnist_tui.sweeps.plan import Combination
from mnist_tui.sweeps.pool import train_all
from mnist_tui.system.signals import StopRequest

DONE = ("finished", "diverged")


@dataclass(frozen=True)
class Job:
    combination: Combination
    settings: Settings
    stored: Summary | None  # from an earlier go at the same sweep

    @property
    def is_done(self) -> bool:
        return self.stored is not None and self.stored.state in DONE


def list_jobs(
    base: Settings, combinations: list[Combination], seeds: int, dataset: Dataset
) -> list[Job]:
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
        and not _model_is_newer(each.info.settings, each.created)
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


def _model_is_newer(settings: Settings, created: float) -> bool:
    """Whether the user's model file was edited after the run began, so that it doesn't count."""
    file = settings.own_model
    return file is not None and (not file.path.exists() or file.path.stat().st_mtime > created)


def run_jobs(
    jobs: list[Job], processes: int | None, stop: StopRequest
) -> Iterator[tuple[Job, Summary, str]]:
    """Yield each job as it ends, with its run and any failure, and tally it in its combination."""
    waiting = [job for job in jobs if not job.is_done]
    orders = [(job.settings, job.stored.folder if job.stored else None) for job in waiting]
    earlier = ((job, job.stored, "") for job in jobs if job.stored and job.is_done)
    fresh = ((waiting[i], summarise(at), why) for i, at, why in train_all(orders, processes, stop))
    for job, run, failure in chain(earlier, fresh):
        job.combination.endings[run.state if run.state in DONE else "failed"] += 1
        job.combination.results += [run.last] if run.state == "finished" and run.last else []
        yield job, run, failure
