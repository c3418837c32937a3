"""A run's settings as TOML, for --config."""

import tomli_w

from mnist_tui.export.request import Request
from mnist_tui.runs.differences import hardware_settings, repeatable
from mnist_tui.text.escaping import plain


def content(request: Request) -> bytes:
    settings, edits = repeatable(request.run.history)
    comments = []
    if edits:
        note = f"These are the starting settings. They can't carry the edits made later: {edits}."
        request.note(note)
        comments.append(note)
    if settings.corrections:
        stored = request.run.folder.corrections_file
        comments.append(plain(f"The corrections may have grown since. The run's are in {stored}"))
    chosen = hardware_settings(request.run.info).items()
    flags = " ".join(f"--{name} {text}" for name, text in chosen if settings.text(name) == "auto")
    if flags:
        comments.append(f"To get the same result on another machine, add: {flags}")
    in_use = settings.in_use().items()
    values = {name: value for name, value in in_use if name != "name" and value not in (None, ())}
    return ("".join(f"# {line}\n" for line in comments) + tomli_w.dumps(values)).encode()
