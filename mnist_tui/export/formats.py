"""Taking a run's results out. The output's extension chooses the format."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import safetensors.numpy
import tomli_w

from mnist_tui.errors import InputError
from mnist_tui.export.files import as_csv, check_output, write_output
from mnist_tui.runs import checkpoint
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.history import History
from mnist_tui.settings.config import with_consent

Exported = tuple[bytes, str]  # the content, and anything that the user should know about it


def _table(run: History, model: str | None) -> Exported:
    has_validation = bool(run.settings.validation)
    names = [name for name in Epoch.__struct_fields__ if has_validation or "validation" not in name]
    return as_csv([names, *([getattr(row, name) for name in names] for row in run.epochs)]), ""


def _settings(run: History, model: str | None) -> Exported:
    settings, note = run.info.settings, ""
    only_longer = all(set(change.values) == {"epochs"} for change in run.changes)
    if only_longer and settings.schedule == "constant":
        settings = run.settings  # the same as having asked for that many epochs at the start
    elif run.changes:
        edits = "; ".join(
            f"{name} = {value} at step {change.step:,}"
            for change in run.changes
            for name, value in change.values.items()
        )
        note = f"These are the starting settings. They can't carry the edits made later: {edits}."
    values = {name: value for name, value in settings.in_use().items() if name != "name"}
    comment = f"# {note}\n" if note else ""
    return (comment + tomli_w.dumps(values)).encode(), note


def _weights(run: History, model: str | None) -> Exported:
    about = {
        "format": "pt",
        "classes": msgspec.json.encode(run.info.data.classes).decode(),
        "scaling": msgspec.json.encode(run.info.scaling).decode(),
    }
    return safetensors.numpy.save(checkpoint.read(run.folder).part("model"), about), ""


def _onnx(run: History, model: str | None) -> Exported:
    agreed = with_consent(run.settings, model).model
    from mnist_tui.export.onnx import to_onnx  # late: the other formats need no torch

    return to_onnx(run.folder, agreed), ""


EXPORTS: dict[str, Callable[[History, str | None], Exported]] = {
    ".csv": _table,
    ".toml": _settings,
    ".safetensors": _weights,
    ".onnx": _onnx,
}


def export(run: History, output: Path, force: bool = False, model: str | None = None) -> str:
    """Write `output`. Returns anything that the user should know about it."""
    if output.suffix.lower() not in EXPORTS:
        raise InputError(f"{output}: the name must end in one of {', '.join(EXPORTS)}")
    check_output(output, force)
    content, note = EXPORTS[output.suffix.lower()](run, model)
    write_output(output, content)
    return note
