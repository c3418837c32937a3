"""The collection of stored runs: make, list, find, rename and delete."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from mnist_tui.data.arrays import Ints
from mnist_tui.errors import InputError, cause, did_you_mean
from mnist_tui.runs.checkpoint import read_header
from mnist_tui.runs.events import UNDER_WAY, Epoch, Status
from mnist_tui.runs.folder import NewerRunError, RunFolder
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import parse
from mnist_tui.system.storage import draft_of, runs_folder, write_whole


def _folder_name(name: str) -> str:
    """A name as one harmless path component. `RunFolder.name` undoes this."""
    return re.sub(r'[/\\:*?"<>|%]|^\.|\.$', lambda match: f"%{ord(match[0]):02X}", name)


def create(info: RunInfo, labels: Ints, root: Path) -> RunFolder:
    """A new run's folder, which appears whole. A name that is taken gets a number."""
    name = info.settings.name or info.settings.preset
    draft = RunFolder(draft_of(root / "run"))
    try:
        draft.logits_file(1).parent.mkdir(parents=True)
        write_whole(draft.info_file, msgspec.json.format(msgspec.json.encode(info)) + b"\n")
        np.save(draft.labels_file, labels)
        draft.log_file.touch()
        for number in count(1):
            is_bare = number == 1 and info.settings.name
            path = root / _folder_name(name if is_bare else f"{name}-{number}")
            if _move(draft.path, path):
                break
        return RunFolder(path)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)


def _move(folder: Path, to: Path) -> bool:
    """Rename a folder unless the name is taken, even by a process that took it just now."""
    try:
        if to.exists():
            return False
        folder.rename(to)
    except OSError:
        if to.exists():
            return False
        raise
    return True


@dataclass(frozen=True)
class Summary:
    folder: RunFolder
    state: str  # a run's state, or "damaged" or "newer"
    info: RunInfo | None = None
    last: Epoch | None = None
    problem: str = ""

    @property
    def created(self) -> float:
        return self.info.created.timestamp() if self.info else 0.0


def summarise(folder: RunFolder) -> Summary:
    try:
        info, status = folder.info(), folder.last(Status) or Status("stopped")
        read_header(folder)
        has_died = status.state in UNDER_WAY and not folder.in_use()
        return Summary(folder, "stopped" if has_died else status.state, info, folder.last(Epoch))
    except InputError as error:
        state = "newer" if isinstance(error, NewerRunError) else "damaged"
        return Summary(folder, state, problem=str(error))


def _folders() -> list[RunFolder]:
    return [RunFolder(path) for path in runs_folder().glob("[!.]*") if path.is_dir()]


def summaries() -> list[Summary]:
    """Every stored run, newest first."""
    return sorted(map(summarise, _folders()), key=lambda run: run.created, reverse=True)


def latest_unfinished() -> Summary | None:
    return next((run for run in summaries() if run.state in ("stopped", "failed")), None)


def find(run: str) -> RunFolder:
    """The run that a name, a folder or the word `latest` stands for."""
    if run == "latest":
        stored = summaries()
        if not stored:
            raise InputError("there are no stored runs yet")
        return stored[0].folder
    named = {folder.name: folder for folder in _folders()}
    if run in named:
        return named[run]
    folder = RunFolder(Path(run).resolve())
    if folder.info_file.exists():
        return folder
    raise InputError(f"no run is called {run!r}{did_you_mean(run, named)}")


@contextmanager
def _changing(folder: RunFolder) -> Iterator[None]:
    lock = folder.lock()
    try:
        yield
    except OSError as error:
        raise InputError(f"can't change run {folder.name}: {cause(error)}") from None
    finally:
        lock.release()


def rename(folder: RunFolder, name: str) -> RunFolder:
    path = folder.path.parent / _folder_name(parse("name", name) or folder.name)
    with _changing(folder):
        if path != folder.path and not _move(folder.path, path):
            raise InputError(f"a run is already called {name!r}")
    return RunFolder(path)


def delete(folder: RunFolder) -> None:
    with _changing(folder):
        shutil.rmtree(folder.path.rename(draft_of(folder.path)))  # never seen half deleted
