"""A model's scores for one image, as bars beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.drawing.image import TILE, picture
from mnist_tui.drawing.lines import Lines, beside, first_that_fits, fit
from mnist_tui.drawing.palette import BOLD, PLAIN, Palette
from mnist_tui.settings.losses import Loss

EIGHTHS = " ▏▎▍▌▋▊▉"
LEVELS = "▁▂▃▄▅▆▇█"
SCORE_WIDTH = 6
WIDEST = 72


def bar(share: float, width: int) -> str:
    full, part = divmod(round(float(np.clip(np.nan_to_num(share), 0, 1)) * width * 8), 8)
    return ("█" * full + EIGHTHS[part]).ljust(width)[:width]


def sparkline(shares: Sequence[float]) -> str:
    return "".join(
        LEVELS[int(np.clip(share * len(LEVELS), 0, len(LEVELS) - 1))] for share in shares
    )


def shown_classes(scores: Floats, true: int | None, room: int) -> list[int]:
    """Every class in order if they fit. Otherwise the likeliest, and the true one."""
    if len(scores) <= room:
        return list(range(len(scores)))
    likeliest = np.argsort(-scores, kind="stable")[:room].tolist()
    return likeliest if true is None or true in likeliest else [*likeliest[:-1], true]


@dataclass(frozen=True)
class Bars:
    classes: tuple[str, ...]
    scores: Floats | None  # None before there is a model
    loss: Loss
    true: int | None = None
    other: Floats | None = None  # run A's scores, when these are run B's

    def look(self, label: int, palette: Palette) -> tuple[str, Style]:
        """A class's mark and colour."""
        if label == self.true:
            return "✓", palette.good
        if self.scores is not None and label == self.scores.argmax():
            return ("◀", palette.accent) if self.true is None else ("✗", palette.bad)
        return " ", palette.muted

    def heading(self, width: int, palette: Palette) -> Lines:
        lines = []
        if self.true is not None:
            lines.append(fit(f"true {self.classes[self.true]}", width, BOLD))
        if self.scores is not None:
            best = int(self.scores.argmax())
            name, (mark, style) = self.classes[best], self.look(best, palette)
            mark = "" if self.true is None else f" {mark}"
            text = first_that_fits(width, f"predicted {name}{mark}", f"{mark} pred {name}".strip())
            lines.append(fit(text, width, style + BOLD))
        return [Text()] * (2 - len(lines)) + lines

    def caption(self, width: int, palette: Palette) -> Text:
        if self.other is not None:
            title = first_that_fits(width - 15, self.loss.titles[1], "").ljust(width - 15)
            return Text(f"{title}{'A':>{SCORE_WIDTH}} {'B':>{SCORE_WIDTH}}", palette.muted)
        title = first_that_fits(width, *self.loss.titles)
        return fit("" if self.scores is None else title, width, palette.muted)

    def rows(self, width: int, room: int, palette: Palette) -> Lines:
        scores = np.zeros(len(self.classes)) if self.scores is None else self.scores
        shown = shown_classes(scores, self.true, room)
        runs = [each for each in (self.other, self.scores) if each is not None]
        space = width - 2 - max(1, len(runs)) * (SCORE_WIDTH + 1) + 1
        name_width = min(16, max(cell_len(self.classes[label]) for label in shown))
        lines = []
        for label in shown:
            mark, style = self.look(label, palette)
            text_style = PLAIN if mark == " " else style + BOLD
            if space - name_width - 1 >= 6:
                line = fit(self.classes[label], name_width, text_style, "right").append(" ")
                length = space - name_width - 1
                line.append(bar(scores[label], length).rstrip().ljust(1, "▏").ljust(length), style)
            else:  # no room beside the name, so the bar runs behind it
                line = fit(self.classes[label], space, text_style)
                filled = round(float(np.clip(scores[label], 0, 1)) * space) * (space > 4)
                line.stylize(style + Style(reverse=True), 0, filled)
            figures = " ".join(self.loss.format(run[label]).rjust(SCORE_WIDTH) for run in runs)
            lines.append(line.append(f"{figures or '–':>{SCORE_WIDTH}} {mark}", text_style))
        return lines


def image_scale(width: int, height: int) -> int:
    """The largest whole enlargement that leaves room for bars."""
    return max(1, min(height // (TILE // 2), (width - 30) // TILE))


def card(
    image: Lines, bars: Bars, width: int, palette: Palette, foot: Sequence[Text] = ()
) -> Lines:
    """An image, with the verdict, the bars and any `foot` lines beside it."""
    side = card_side(image[0].cell_len, width)
    room = len(image) - 3 - len(foot)
    rows = bars.rows(side, room, palette)
    gap = [Text()] if room - len(rows) >= 2 else []
    column = [*bars.heading(side, palette), *gap, bars.caption(side, palette), *rows, *gap, *foot]
    above = [Text()] * ((len(image) - len(column)) // 2)
    return beside([image, above + column], gap=min(3, width - image[0].cell_len - side))


def card_side(image_width: int, width: int) -> int:
    """The width of the column beside the image."""
    spare = width - image_width
    return min(WIDEST, spare - (1 if spare < 26 else 3))


def sample_card(pixels: Pixels, bars: Bars, width: int, height: int, palette: Palette) -> Lines:
    return card(picture(pixels, palette, image_scale(width, height)), bars, width, palette)
