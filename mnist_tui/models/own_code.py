"""Running the file of a user's model, and noting every local file that it imports."""

import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from mnist_tui.runs.info import CodeFile

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
)
_imported: set[str] = set()  # by the last model: the next must not get them from Python's cache
_added_paths: list[str] = []


@dataclass
class Code:
    names: dict[str, object]  # that the file defines
    sources: dict[str, CodeFile] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)

    def add(self, name: str, path: Path, content: bytes) -> None:
        self.sources.setdefault(name, CodeFile(str(path), hashlib.sha256(content).hexdigest()))
        self.contents.setdefault(name, content)

    def __deepcopy__(self, memo: object) -> "Code":
        return self  # modules can't be copied with the model


class _StoredCopies:
    """Finds modules in a run's folder first, wherever the model's code tells Python to look."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return None if path else PathFinder.find_spec(name, [self._folder])


def _is_local(place: str) -> bool:
    is_library = any(Path(place).is_relative_to(each) for each in _LIBRARIES)
    is_library |= bool({"site-packages", "dist-packages"} & set(Path(place).parts))
    return Path(place).exists() and not is_library and "_remote_module" not in place  # torch's own


def _local_modules(names: set[str]) -> Iterator[tuple[str, Path | None]]:
    """Each with its source file. A package without an __init__.py has none."""
    for name in sorted(names):
        spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
        if spec and spec.origin and spec.origin.endswith(".py") and _is_local(spec.origin):
            yield name, Path(spec.origin)
        elif (
            spec and not spec.origin and any(map(_is_local, spec.submodule_search_locations or ()))
        ):
            yield name, None


def forget_imports() -> None:
    """Take the last model's modules and folders out of Python's view again."""
    for name in ("own_model", *_imported):
        sys.modules.pop(name, None)
    sys.path[:] = [each for each in sys.path if each not in _added_paths]
    _imported.clear()
    _added_paths.clear()


@contextmanager
def running(path: Path, origin: Path | None) -> Iterator[Code]:
    """Run a file. Imports made inside the block count too, as those of a constructor must.

    A stored copy runs as if it were at its `origin`, so that it finds the data files there.
    """
    forget_imports()
    importlib.invalidate_caches()
    before = set(sys.modules)
    paths = list(sys.path)
    finders = [_StoredCopies(path.parent)] if origin else []
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # the file may import its neighbours
    sys.meta_path[:0] = finders
    # Cached bytecode misses an edit that keeps a file's size, within the same second.
    wrote_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        module = sys.modules["own_model"] = ModuleType("own_model")
        module.__file__ = str(origin or path)
        code = Code(vars(module))
        code.add(path.name, path, content := path.read_bytes())
        exec(compile(content, path, "exec"), code.names)
        yield code
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.meta_path[:] = [each for each in sys.meta_path if each not in finders]
        _added_paths[:] = [each for each in sys.path if each not in paths]
        found = dict(_local_modules(set(sys.modules) - before))
        _imported.update(found)
    for name, file in found.items():
        if file:
            ending = "/__init__.py" if file.name == "__init__.py" else ".py"
            code.add(name.replace(".", "/") + ending, file, file.read_bytes())
