"""Running the file of a user's model, and noting every local file that it imports."""

import ast
import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from mnist_tui.models.scripts import SourceFile
from mnist_tui.runs.info import CodeFile
from mnist_tui.settings.architectures import ModelFile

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
    scripts: list[str] = field(default_factory=list)  # the files that were run only in part

    def add(self, name: str, path: Path, content: bytes) -> None:
        self.sources.setdefault(name, CodeFile(str(path), hashlib.sha256(content).hexdigest()))
        self.contents.setdefault(name, content)

    def __deepcopy__(self, memo: object) -> "Code":
        return self  # modules can't be copied with the model


class TrainsOnImport(BaseException):
    """It is no Exception, so that a script's own `except` can't swallow it."""

    def __str__(self) -> str:
        return "it trains or saves as it is loaded. Move that under: if __name__ == '__main__'"


def _stop(*arguments: object, **options: object) -> NoReturn:
    raise TrainsOnImport


class _NoBackward(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "backward":
            _stop()
        return func(*args, **(kwargs or {}))


@contextmanager
def _no_training() -> Iterator[None]:
    """Stop a file that trains or saves in a way that its source did not show."""
    save = torch.save
    torch.save = _stop
    try:
        with _NoBackward():
            yield
    finally:
        torch.save = save


class _LocalImporter:
    """Runs a model's file and the local files that it imports, each only as far as is safe."""

    def __init__(self, wanted: str, code: Code, stored_in: Path | None) -> None:
        self._wanted = {wanted}
        self._code = code
        self._stored_in = stored_in

    def run(self, content: bytes, path: str, names: dict[str, Any]) -> None:
        tree = ast.parse(content, path)
        whole = compile(tree, path, "exec")
        file = SourceFile(tree)
        wanted = set(self._wanted)
        with _no_training():
            if not file.is_script:
                self._wanted |= file.asked_of_others(file.statements)
                random_state = torch.get_rng_state()
                with suppress(TrainsOnImport):
                    return exec(whole, names)
                torch.set_rng_state(random_state)  # it was a script after all, so start again
            needed = file.needed_for(wanted)
            self._wanted = wanted | file.asked_of_others(needed)
            self._code.scripts.append(Path(path).name)
            return exec(compile(file.reduced_to(needed), path, "exec"), names)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        """A run's stored copies come first, wherever the model's code tells Python to look."""
        spec = None
        if self._stored_in and not path:
            spec = PathFinder.find_spec(name, [str(self._stored_in)])
        spec = spec or PathFinder.find_spec(name, path)
        if spec and spec.origin and _is_local_source(spec):
            spec.loader = _LocalLoader(name, spec.origin, self)
        return spec


class _LocalLoader(SourceFileLoader):
    """It uses no cached bytecode, which misses an edit of the same size in the same second."""

    def __init__(self, name: str, path: str, importer: _LocalImporter) -> None:
        super().__init__(name, path)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self._importer.run(Path(self.path).read_bytes(), self.path, vars(module))


def is_local(place: str) -> bool:
    """Whether a file or folder is the user's, and no part of a library."""
    is_library = any(Path(place).is_relative_to(each) for each in _LIBRARIES)
    is_installed = bool({"site-packages", "dist-packages"} & set(Path(place).parts))
    is_made_by_torch = "_remote_module" in place
    return not (is_library or is_installed or is_made_by_torch) and Path(place).exists()


def _is_local_source(spec: ModuleSpec) -> bool:
    return spec.origin is not None and spec.origin.endswith(".py") and is_local(spec.origin)


def _local_modules(names: set[str]) -> Iterator[tuple[str, Path | None]]:
    """Each with its source file. A package without an __init__.py has none."""
    for name in sorted(names):
        spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
        if spec is None:
            continue
        if _is_local_source(spec):
            yield name, Path(spec.origin)
        elif not spec.origin and any(map(is_local, spec.submodule_search_locations or ())):
            yield name, None


def forget_imports() -> None:
    """Take the last model's modules and folders out of Python's view again."""
    for name in ("own_model", *_imported):
        sys.modules.pop(name, None)
    sys.path[:] = [each for each in sys.path if each not in _added_paths]
    _imported.clear()
    _added_paths.clear()


@contextmanager
def running(file: ModelFile, origin: Path | None) -> Iterator[Code]:
    """Run a model's file. Imports made inside the block count too, as those of a constructor must.

    A stored copy runs as if it were at its `origin`, so that it finds the data files there.
    """
    forget_imports()
    importlib.invalidate_caches()
    modules_before = set(sys.modules)
    paths_before = list(sys.path)
    arguments_before = sys.argv

    module = ModuleType("own_model")
    module.__file__ = str(origin or file.path)
    code = Code(vars(module))
    importer = _LocalImporter(file.name, code, file.path.parent if origin else None)
    sys.modules["own_model"] = module
    sys.meta_path.insert(sys.meta_path.index(PathFinder), importer)
    sys.argv = [module.__file__]  # so that its own parser takes its defaults
    if str(file.path.parent) not in sys.path:
        sys.path.append(str(file.path.parent))  # the file may import its neighbours
    try:
        content = file.path.read_bytes()
        code.add(file.path.name, file.path, content)
        importer.run(content, str(file.path), code.names)
        yield code
    finally:
        sys.argv = arguments_before
        sys.meta_path.remove(importer)
        _added_paths[:] = [each for each in sys.path if each not in paths_before]
        found = dict(_local_modules(set(sys.modules) - modules_before))
        _imported.update(found)
    for name, source in found.items():
        if source:
            ending = "/__init__.py" if source.name == "__init__.py" else ".py"
            code.add(name.replace(".", "/") + ending, source, source.read_bytes())
