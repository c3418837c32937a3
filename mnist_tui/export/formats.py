"""Taking a run's results out. The output's extension chooses the format."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import safetensors.numpy
import tomli_w

from mnist_tui.errors import InputError
from mnist_tui.export.files import as_csv, check_output, write_output
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.history import History
from mnist_tui.settings.config import with_consent

Exported = tuple[bytes, str]  # the content, and anything that the user should know about it


def _table(run: History) -> Exported:
    absent = ["validation"] * (not run.info.has_validation) + ["balanced"] * (
        not run.info.data.is_unbalanced
    )
    names = [name for name in Epoch.__struct_fields__ if not name.startswith(tuple(absent))]
    return as_csv([names, *([getattr(row, name) for name in names] for row in run.epochs)]), ""


def _settings(run: History) -> Exported:
    settings, note = run.info.settings, ""
    only_longer = all(set(change.values) == {"epochs"} for change in run.changes)
    if only_longer and settings.schedule == "constant" and not settings.patience:
        settings = run.settings  # the same as having asked for that many epochs at the start
    elif run.changes:
        edits = "; ".join(
            f"{name} = {value} at step {change.step:,}"
            for change in run.changes
            for name, value in change.values.items()
        )
        note = f"These are the starting settings. They can't carry the edits made later: {edits}."
    in_use = settings.in_use().items()
    values = {name: value for name, value in in_use if name != "name" and value not in (None, ())}
    comment = f"# {note}\n" if note else ""
    return (comment + tomli_w.dumps(values)).encode(), note


def _about(run: History, weights: Weights) -> dict[str, str]:
    return {
        "classes": msgspec.json.encode(run.info.data.classes).decode(),
        "shape": msgspec.json.encode(run.info.data.input.shape).decode(),
        "weights": run.info.moment(weights.state.step),
    }


def _safetensors(run: History, weights: Weights, model: str | None) -> bytes:
    about = {"format": "pt", "scaling": msgspec.json.encode(run.info.scaling).decode()}
    return safetensors.numpy.save(weights.state.part("model"), about | _about(run, weights))


def _onnx(run: History, weights: Weights, model: str | None) -> bytes:
    agreed = with_consent(run.settings, model).model
    from mnist_tui.export.onnx import to_onnx  # late: the other formats need no torch

    return to_onnx(run.folder, agreed, weights.state, _about(run, weights))


OF_THE_RUN = {".csv": _table, ".toml": _settings}
OF_ITS_WEIGHTS = {".safetensors": _safetensors, ".onnx": _onnx}


def export(
    run: History, output: Path, weights: Callable[[], Weights], force: bool, model: str | None
) -> str:
    """Write `output`. Returns anything that the user should know about it."""
    suffix, suffixes = output.suffix.lower(), [*OF_THE_RUN, *OF_ITS_WEIGHTS]
    if suffix not in suffixes:
        raise InputError(f"{output}: the name must end in one of {', '.join(suffixes)}")
    check_output(output, force)
    if suffix in OF_THE_RUN:
        content, note = OF_THE_RUN[suffix](run)
    else:
        chosen = weights()
        content, note = OF_ITS_WEIGHTS[suffix](run, chosen, model), chosen.note
    write_output(output, content)
    return note
