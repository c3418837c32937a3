"""A run's settings as TOML, for --config."""

import tomli_w

from mnist_tui.export.request import Request
from mnist_tui.runs.differences import repeatable


def content(request: Request) -> bytes:
    (settings, edits) = repeatable(request.run)
    comment = ""
    if edits:
        note = f"These are the starting settings. They can't carry the edits made later: {edits}."
        request.note(note)
        comment = f"# {note}\n"
    in_use = settings.in_use().items()
    values = {name: value for name, value in in_use if name != "name" and value not in (None, ())}
    return (comment + tomli_w.dumps(values)).encode()
