"""Which of a run's past states are kept, and which one a request stands for."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from mnist_tui.errors import InputError
from mnist_tui.runs import checkpoint
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.system.storage import cache_folder, write_whole
from mnist_tui.text.figures import counted

BUDGET_BYTES = 64_000_000  # for a run's kept states and its checkpoint
MOST_REPLAYS = 4  # in the cache


def always_kept(run: History, steps: set[int]) -> set[int]:
    """The last epoch, the best, the newest state, a pause's, and those at an edit or a fork."""
    info = run.info
    always = {row.epoch * info.steps_per_epoch for row in (run.last, run.best) if row}
    always |= {change.step for change in run.changes} | {max(steps, default=0)}
    always |= {run.preview.step} if run.preview else set()
    return always | ({info.parent.step} if info.parent else set())


def worth_keeping(run: History, steps: set[int], size: int) -> set[int]:
    """Of states of `size` bytes each: those that are always kept, and epochs spread evenly."""
    info = run.info
    always = always_kept(run, steps)
    kept = [0, *sorted(s for s in steps if s in always or (s and s % info.steps_per_epoch == 0))]
    room = 0 if info.sweep_data else BUDGET_BYTES // size - 1
    while len(kept) - 1 > room:
        spare = [at for at in range(1, len(kept) - 1) if kept[at] not in always]
        if not spare:
            break
        del kept[min(spare, key=lambda at: kept[at + 1] - kept[at - 1])]
    return set(kept[1:])


def _replay_file(folder: RunFolder, step: int) -> Path | None:
    """Named by the epoch's logits too, since copies of a run's folder can go separate ways."""
    info = folder.info()
    epoch, rest = divmod(step, info.steps_per_epoch)
    if rest or not folder.logits_file(epoch).exists():
        return None
    digest = hashlib.sha256(f"{info.created} {step}".encode() + folder.logits(epoch).tobytes())
    return cache_folder() / "replayed" / f"{digest.hexdigest()[:24]}.safetensors"


def remember_replay(folder: RunFolder, state: Checkpoint) -> None:
    if (file := _replay_file(folder, state.step)) is None:
        return
    with suppress(OSError):  # then it is just replayed again
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, checkpoint.encode(state.tensors, state.header.position, 0))
        for old in sorted(file.parent.iterdir(), key=lambda f: -f.stat().st_mtime)[MOST_REPLAYS:]:
            old.unlink()


def find(folder: RunFolder, step: int) -> Checkpoint | None:
    """The state after `step` batches, if it is at hand."""
    for locate in (folder.kept_file, partial(_replay_file, folder)):
        with suppress(InputError):  # a damaged one is as good as thinned out
            if (file := locate(step)) and file.exists():
                return checkpoint.read(folder, file)
    if (header := checkpoint.read_header(folder)) and header.position.step == step:
        latest = checkpoint.read(folder)
        return latest if latest.step == step else None  # a writer may have moved on
    return None


def not_kept(folder: RunFolder, step: int) -> str:
    info = folder.info()
    nearest = sorted(
        sorted(set(folder.kept_steps()) - {step}, key=lambda each: abs(each - step))[:2]
    )
    others = f" (nearest: {', '.join(map(info.moment, nearest))})" if nearest else ""
    return f"the weights of {info.moment(step)} were not kept{others}"


def chosen_step(run: History, epoch: str | None = None, step: int | None = None) -> int:
    """The step that --epoch or --step names. By default, that of the last sound evaluation."""
    per_epoch = run.info.steps_per_epoch
    count = len(run.epochs)
    if step is not None:
        is_row = step % per_epoch == 0 and 0 < step <= count * per_epoch
        if not is_row and step not in (change.step for change in run.changes):
            edits = ", ".join(str(change.step) for change in run.changes) or "none"
            raise InputError(f"--step takes a step at which {run.name} was edited: {edits}")
        return step
    if epoch is None and run.state == "diverged":
        return run.last_good_step // per_epoch * per_epoch or run.last_good_step
    if epoch is None:
        header = None if count else checkpoint.read_header(run.folder)
        return header.position.step if header else count * per_epoch
    if not count:
        raise InputError(f"run {run.name} has not finished an epoch yet")
    if epoch == "best":
        if run.best is None:
            raise InputError(
                f"run {run.name} has no validation split to choose its best epoch on, "
                "and the test set must not choose: train with --validation 0.1"
            )
        return run.best.epoch * per_epoch
    if not (epoch.isdecimal() and len(epoch) < 10 and 1 <= int(epoch) <= count):
        done = counted(count, "epoch")
        raise InputError(f"--epoch takes a number or best, and {run.name} has {done}: not {epoch}")
    return int(epoch) * per_epoch
