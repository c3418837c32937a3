"""A run's settings as TOML, for --config."""

import tomli_w

from mnist_tui.export.request import Request
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import Settings


def repeatable(run: History) -> tuple[Settings, str]:
    """The settings that repeat a run, and the edits made on the way that they can't."""
    settings = run.info.settings
    only_longer = all(set(change.values) == {"epochs"} for change in run.changes)
    if only_longer and settings.schedule == "constant" and not settings.patience:
        return run.settings, ""  # the same as having asked for that many epochs at the start
    return settings, "; ".join(
        f"{name} = {value} at step {change.step:,}"
        for change in run.changes
        for name, value in change.values.items()
    )


def content(request: Request) -> bytes:
    (settings, edits), comment = repeatable(request.run), ""
    if edits:
        note = f"These are the starting settings. They can't carry the edits made later: {edits}."
        request.note(note)
        comment = f"# {note}\n"
    in_use = settings.in_use().items()
    values = {name: value for name, value in in_use if name != "name" and value not in (None, ())}
    return (comment + tomli_w.dumps(values)).encode()
