"""One sample's way from logits to loss, in its real numbers."""

from rich.cells import cell_len
from rich.text import Text

from mnist_tui.analysis.derivation import Derivation, derive
from mnist_tui.analysis.evaluation import scores
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.drawing.bars import Bars, bar, shown_classes
from mnist_tui.drawing.image import TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, fit, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN, Palette
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES

CELL = 9
TEXT_WIDTH = 86
WIDEST = 150


def _figure(value: float) -> str:
    """At most 8 characters, however large."""
    for places in (4, 2):
        if len(text := f"{value:.{places}f}") < CELL:
            return text
    return f"{value:.1e}"


def worked_example(
    pixels: Pixels | None,
    logits: Floats,
    true: int,
    classes: tuple[str, ...],
    settings: Settings,
    size: tuple[int, int],
    palette: Palette,
) -> Lines:
    """The image stands beside the numbers where there is room, and is no taller than they are."""
    width, height = size
    derivation = derive(logits, true, settings)
    has_image = pixels is not None and width >= TEXT_WIDTH + TILE
    room = min(WIDEST, width - TILE - 3 if has_image else width)

    *steps, result = derivation.steps
    prose: Lines = []
    for step in steps:
        prose += wrapped(step, room)
    prose += wrapped(result, room, palette.accent + BOLD)
    prose += wrapped(derivation.slope, room)
    bars = Bars(classes, scores(logits, settings), LOSSES[settings.loss], true)
    lines = [*_table(derivation, bars, room, height - len(prose) - 3, palette), Text(), *prose]
    if pixels is None or not has_image:
        return lines
    image = picture(pixels, palette, side_for(pixels.shape, width - room - 3, max(14, len(lines))))
    return beside([centred(image, 0, len(lines)), centred(lines, 0, len(image))], gap=3)


def _table(
    derivation: Derivation, bars: Bars, width: int, most_rows: int, palette: Palette
) -> Lines:
    """Any width that the figures leave goes to a bar for each score."""
    assert bars.scores is not None
    columns = derivation.columns
    names = bars.classes
    if width - CELL * len(columns) - 2 < min(9, max(map(cell_len, names))):
        columns = {title: each for title, each in columns.items() if title != "z − max"}
    name_width = min(width - CELL * len(columns) - 2, max(5, *map(cell_len, names)))
    cell = min(CELL + 4, (width - name_width - 2) // len(columns))
    bar_width = width - name_width - 4 - cell * len(columns)

    def row(name: str, mark: str, cells: list[str]) -> str:
        fitted = fit(abridged(name, name_width), name_width, align="right").plain
        figures = "".join(each.rjust(cell) for each in cells)
        return f"{fitted} {mark}{figures}"

    corner = "class" if name_width >= len("class") else ""
    lines = [Text(row(corner, " ", list(columns)), palette.muted + BOLD)]
    for label in shown_classes(bars.scores, bars.true, most_rows):
        mark, style = bars.look(label, palette)
        text = row(names[label], mark, [_figure(c[label]) for c in columns.values()])
        if bar_width >= 10:
            text += f"  {bar(bars.scores[label], bar_width)}"
        lines.append(Text(text, PLAIN if mark == " " else style + BOLD))
    totals = [_figure(derivation.totals[c]) if c in derivation.totals else "" for c in columns]
    return [*lines, Text(row("sum", " ", totals), palette.muted)]
