"""Points on a plane, a cell each, written as their class's letter so that no colour is needed."""

from string import ascii_letters, digits

import numpy as np
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats, Ints, Mask
from mnist_tui.drawing.lines import Lines, abridged, beside, fit
from mnist_tui.drawing.palette import BOLD, Palette

MISTAKE = Style(reverse=True, bold=True)
CURSOR = "▶◉◀"


def letters_of(classes: tuple[str, ...]) -> list[str]:
    """The first of each name's letters that no earlier class has taken."""
    letters: list[str] = []
    for name in classes:
        own = [each for each in name + name.swapcase() if each.isalnum() and cell_len(each) == 1]
        free = (each for each in (*own, *ascii_letters, *digits) if each not in letters)
        letters.append(next(free, "·"))
    return letters


def cells_of(places: Floats, size: tuple[int, int]) -> Ints:
    """N×2 columns and rows, from places between 0 and 1."""
    return np.asarray(np.rint(places * (np.array(size) - 1)).astype(int))


def _style(label: int, palette: Palette) -> Style:
    return palette.series[label % len(palette.series)]


def cloud(
    places: Floats,
    labels: Ints,
    is_wrong: Mask,
    chosen: int | None,
    letters: list[str],
    size: tuple[int, int],
    palette: Palette,
) -> Lines:
    """A cell shows the chosen point, or else a mistake, or else its commonest class."""
    width, height = size
    columns, rows = cells_of(places, size).T
    votes = np.zeros((2, height, width, len(letters)), int)
    np.add.at(votes, (is_wrong.astype(int), rows, columns, labels), 1)
    has_mistake = votes[1].any(2)
    shown = np.where(has_mistake[..., None], votes[1], votes[0])

    lines = []
    for row in range(height):
        line = Text()
        for column in np.flatnonzero(shown[row].any(1)).tolist():
            label = int(shown[row, column].argmax())
            style = _style(label, palette)
            line.append(" " * (column - len(line)))
            line.append(letters[label], style + MISTAKE if has_mistake[row, column] else style)
        lines.append(fit(line, width))
    if chosen is not None:  # it is wider than a point, so that it can't be taken for one
        row, column = int(rows[chosen]), int(columns[chosen])
        line = lines[row]
        cursor = CURSOR[1 if column == 0 else 0 :], palette.cursor
        marked = Text.assemble(line[: max(0, column - 1)], cursor, line[column + 2 :])
        lines[row] = marked[:width]
    return lines


def key_to(
    classes: tuple[str, ...], letters: list[str], size: tuple[int, int], palette: Palette
) -> Lines:
    """Each letter's class, in as many columns as it takes. Digits speak for themselves."""
    width, height = size
    if list(classes) == letters or height < 1:
        return []
    count = min(-(-len(classes) // height), max(1, width // 9))
    wide = (width + 1) // count - 1
    entries = [
        fit(f"{letters[label]} {abridged(name, wide - 2)}", wide, _style(label, palette) + BOLD)
        for label, name in enumerate(classes)
    ]
    if (room := count * height) < len(entries):
        entries[room - 1] = fit(f"+{len(entries) - room + 1} more", wide, palette.muted)
    return beside([entries[start : start + height] for start in range(0, room, height)])
