"""EMNIST's habits: transposed images, and labels that stand for characters."""

import string
from contextlib import suppress
from pathlib import Path

from mnist_tui.data.formats.contents import Arrays

_MERGED = dict(enumerate(string.digits + string.ascii_uppercase + "abdefghnqrt"))
CHARACTERS = {
    "letters": dict(enumerate(string.ascii_uppercase, start=1)),
    "balanced": _MERGED,
    "bymerge": _MERGED,
    "byclass": dict(enumerate(string.digits + string.ascii_uppercase + string.ascii_lowercase)),
}


def _kind(file: Path) -> str | None:
    first, *others = file.name.lower().split("-")
    if not first.startswith("emnist"):
        return None
    return others[0] if others else ""


def upright(images: Arrays, file: Path) -> Arrays:
    if _kind(file) is not None:
        images.blocks[:] = [block.swapaxes(1, 2) for block in images.blocks]
    return images


def class_names(file: Path) -> dict[str, str]:
    """From the mapping file beside this one, whose lines are a label and character codes."""
    if (kind := _kind(file)) is None:
        return {}
    for folder in (file.parent, file.parent.parent):
        with suppress(OSError, ValueError, OverflowError):
            text = (folder / f"emnist-{kind}-mapping.txt").read_text(encoding="utf-8-sig")
            lines = (line.split() for line in text.splitlines() if line.strip())
            return {label: chr(int(code)) for label, code, *_ in lines}
    return {str(label): name for label, name in CHARACTERS.get(kind, {}).items()}
