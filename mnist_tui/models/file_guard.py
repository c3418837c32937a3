"""While a user's model loads, whatever it writes over, moves or deletes is left as it was.

This guards against accidents, such as a script that saves over its author's weights. Code that
means to get round it can.
"""

import builtins
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from mnist_tui.models.script_runner import Stopped

Original = Callable[..., Any]
CACHES = {".cache", "Caches", "__pycache__"}


class _StandIn:
    """Takes a function's place. Code that keeps hold of it gets the real thing afterwards."""

    def __init__(self, guard: "FileGuard", guarded: Original, original: Original) -> None:
        self._guard = guard
        self._guarded = guarded
        self._original = original

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if _active.get() is not self._guard:
            return self._original(*arguments, **options)
        return self._guarded(self._original, *arguments, **options)


_active: ContextVar["FileGuard | None"] = ContextVar("active", default=None)


@cache  # Python can't remove an audit hook, so there is just one, which mostly does nothing
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.mkdir") and (guard := _active.get()):
            guard.check(event, arguments)

    sys.addaudithook(hook)


class FileGuard:
    """The usual functions carry on as if they had worked. Any other way of writing is stopped."""

    def __init__(self) -> None:
        self.spared: list[str] = []  # the names of the files that would have been changed
        self._new: set[Path] = set()  # made while it was on, and so nobody's loss

    @contextmanager
    def on(self) -> Iterator[None]:
        replaced: list[tuple[Any, str, Original]] = [
            (builtins, "open", self._open),
            (io, "open", self._open),
            (os, "remove", self._delete),
            (os, "unlink", self._delete),
            (shutil, "rmtree", self._delete),
            (os, "mkdir", self._make_folder),
            (os, "rename", self._move),
            (os, "replace", self._move),
            (torch, "save", self._save),
            (torch.jit, "save", self._save),
            (safetensors.torch, "save_file", self._save),
        ]
        _listen()
        with ExitStack() as undo:
            for module, name, guarded in replaced:
                original = getattr(module, name)
                setattr(module, name, _StandIn(self, guarded, original))
                undo.callback(setattr, module, name, original)
            undo.callback(_active.reset, _active.set(self))
            yield

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python is about to open a file or make a folder, by whichever function."""
        place = arguments[0]
        if isinstance(place, int):
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        path = Path(os.fsdecode(place)).absolute()
        if not path.exists():
            self._new.add(path)
        elif event == "open" and path.is_file() and self._spares(path):
            raise Stopped(f"writes over {path.name}")

    def _spares(self, place: Any) -> bool:
        """Whether a path that is about to be changed must not be. Libraries' caches may change."""
        if not isinstance(place, str | bytes | os.PathLike):
            return False
        path = Path(os.fsdecode(place)).absolute()
        is_in_a_cache = not CACHES.isdisjoint(path.parts) or path.suffix == ".lock"
        is_new = not self._new.isdisjoint((path, *path.parents))
        if is_in_a_cache or is_new or not (path.is_file() or path.is_dir()):
            return False
        self.spared.append(path.name)
        return True

    def _open(
        self, original: Original, file: Any, mode: str = "r", *rest: Any, **options: Any
    ) -> Any:
        is_writing = any(letter in mode for letter in "wa+")
        if is_writing and "opener" not in options and self._spares(file):
            file = os.devnull
        return original(file, mode, *rest, **options)

    def _delete(self, original: Original, path: Any, *rest: Any, **options: Any) -> None:
        # Only `rmtree` names a file by its open folder, and it has been let through already.
        if options.get("dir_fd") or not self._spares(path):
            original(path, *rest, **options)

    def _make_folder(self, original: Original, path: Any, *rest: Any, **options: Any) -> None:
        """A script may make again a folder that it believes it has deleted."""
        if not (Path(path).name in self.spared and Path(path).is_dir()):
            original(path, *rest, **options)

    def _move(self, original: Original, src: Any, dst: Any, **options: Any) -> None:
        if not (self._spares(src) or self._spares(dst)):
            original(src, dst, **options)
            self._new.add(Path(os.fsdecode(dst)).absolute())

    def _save(self, original: Original, *arguments: Any, **options: Any) -> None:
        """Weights that were never trained are of no use, even in a new file."""
        place = arguments[1] if len(arguments) > 1 else options.get("f", options.get("filename"))
        if isinstance(place, str | os.PathLike):
            self.spared.append(Path(place).name)
        else:
            original(*arguments, **options)
