"""A model's scores for one image, as bars beside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.drawing.image import picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, beside, first_that_fits, fit
from mnist_tui.drawing.palette import BOLD, PLAIN, Palette
from mnist_tui.settings.losses import Loss

EIGHTHS = " ▏▎▍▌▋▊▉"
LEVELS = "▁▂▃▄▅▆▇█"
SCORE_WIDTH = 6
WIDEST = 48
BESIDE = 22  # cells that the scores need beside an image


def _clipped(share: float) -> float:
    """From 0 to 1, even for a score that is no probability, or no number."""
    return float(np.clip(np.nan_to_num(share), 0, 1))


def bar(share: float, width: int) -> str:
    eighths = round(_clipped(share) * width * 8)
    full, part = divmod(eighths, 8)
    return ("█" * full + EIGHTHS[part]).ljust(width)[:width]


def log_bar(value: float, among: Sequence[float], width: int = 14, decades: int = 4) -> str:
    """The largest fills the width, and each tenth as large is shorter by as much."""
    top = max(filter(math.isfinite, among), default=0.0)
    share = 1 + math.log10(value / top) / decades if 0 < value <= top else 0
    return "━" * round(max(0, share) * width)


def sparkline(shares: Sequence[float]) -> str:
    return "".join(
        LEVELS[int(np.clip(share * len(LEVELS), 0, len(LEVELS) - 1))] for share in shares
    )


def shown_classes(scores: Floats, true: int | None, room: int) -> list[int]:
    """Every class in order if they fit. Otherwise the likeliest, and the true one."""
    if len(scores) <= room:
        return list(range(len(scores)))
    likeliest: list[int] = np.argsort(-scores, kind="stable")[:room].tolist()
    if true is None or true in likeliest:
        return likeliest
    return [*likeliest[:-1], true]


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
            name = self.classes[best]
            mark, style = self.look(best, palette)
            mark = "" if self.true is None else f" {mark}"
            text = first_that_fits(width, f"predicted {name}{mark}", f"{mark} pred {name}".strip())
            lines.append(fit(text, width, style + BOLD))
        return [Text()] * (2 - len(lines)) + lines

    def caption(self, width: int, palette: Palette) -> Text:
        if self.other is not None:
            heads = f"{'A':>{self._name_width(width) + 1 + SCORE_WIDTH}} {'B':>{SCORE_WIDTH}}"
            titled = f"{heads}   {self.loss.titles[1]}"
            return Text(first_that_fits(width, titled, heads), palette.muted)
        title = first_that_fits(width, *self.loss.titles)
        return fit("" if self.scores is None else title, width, palette.muted)

    def _score_width(self, width: int) -> int:
        """In a narrow column, a probability loses its decimal."""
        return 4 if width < 16 and self.loss.is_probability else SCORE_WIDTH

    def _figure(self, score: float, width: int) -> str:
        room = self._score_width(width)
        return (self.loss.format(score) if room == SCORE_WIDTH else f"{score:.0%}").rjust(room)

    def _name_width(self, width: int) -> int:
        runs = 1 if self.other is None else 2
        figures = runs * (self._score_width(width) + 1) + 2
        return max(1, min(16, width - figures, max(map(cell_len, self.classes))))

    def rows(self, width: int, room: int, palette: Palette) -> Lines:
        """Each figure stands beside its class, and its bar follows."""
        scores = np.zeros(len(self.classes)) if self.scores is None else self.scores
        runs = [each for each in (self.other, self.scores) if each is not None]
        name_width = self._name_width(width)
        lines = []
        for label in shown_classes(scores, self.true, room):
            mark, style = self.look(label, palette)
            figures = " ".join(self._figure(run[label], width) for run in runs)
            name = fit(abridged(self.classes[label], name_width), name_width, align="right").plain
            text = f"{name} {figures or '–':>{self._score_width(width)}} {mark}"
            line = Text.assemble((text, PLAIN if mark == " " else style + BOLD))
            if (length := width - line.cell_len - 1) >= 5:
                drawn = bar(scores[label], length).rstrip() or "▏"  # even zero leaves a sliver
                line.append(" " + drawn.ljust(length), style)
            else:  # no room beside them, so the bar runs behind them
                filled = round(_clipped(scores[label]) * len(line))
                line.stylize(style + Style(reverse=True), 0, filled)
            lines.append(line)
        return lines

    def verdict(self, width: int, palette: Palette) -> Text:
        """The heading on one line, with the predicted class's score."""
        assert self.true is not None
        true = self.classes[self.true]
        if self.scores is None:
            return fit(f"true {true}", width, BOLD, "center")
        best = int(self.scores.argmax())
        mark, style = self.look(best, palette)
        name = self.classes[best]
        score = self.loss.format(self.scores[best])
        room = (width - 5) // 2
        wordings = (
            f"true {true} · predicted {name} {mark} {score}",
            f"true {true} → {name} {mark} {score}",
            f"{true} → {name} {mark}",
            f"{abridged(true, room)} → {abridged(name, room)} {mark}",
        )
        return fit(first_that_fits(width, *wordings), width, style + BOLD, "center")

    def below(self, width: int, room: int, palette: Palette) -> Lines:
        """The verdict and the scores, in whichever form shows the most classes under an image."""
        count = len(self.classes)
        verdict = self.verdict(width, palette)
        has_short_names = max(map(cell_len, self.classes)) < min(3, (width + 2) // count)
        if self.other is None and self.loss.is_probability and has_short_names and count > 4:
            return [verdict, *self._upright(width, room - 1, palette)]
        if self.other is None and room <= count <= 2 * room:
            half = (width - 1) // 2
            rows = self.rows(half, count, palette)
            columns = beside([rows[: (count + 1) // 2], rows[(count + 1) // 2 :]])
            return [verdict, *columns][-room:]
        heading = [verdict, self.caption(width, palette)]
        if self.other is None and room < count + 2:
            heading.pop()
        return [*heading, *self.rows(width, room - len(heading), palette)]

    def _upright(self, width: int, height: int, palette: Palette) -> Lines:
        """A bar over each class's name. Where there is room, its figure stands below."""
        count = len(self.classes)
        name_width = max(map(cell_len, self.classes))
        pitch = (width - name_width) // (count - 1)
        has_figures = pitch >= 4 and height > 4
        if has_figures:
            pitch = width // count
        wide = pitch - 1 if has_figures else name_width
        tall = height - (2 if has_figures else 1)

        blocks = []
        for label, name in enumerate(self.classes):
            mark, style = self.look(label, palette)
            share = 0.0 if self.scores is None else _clipped(self.scores[label])
            full, part = divmod(max(1, round(share * tall * 8)), 8)  # even zero leaves a sliver
            cells = ["█" * wide] * full + ([LEVELS[part - 1] * wide] if part else [])
            figure = f"{share:.0%}"[:wide] if self.scores is not None else ""
            ink = palette.muted if mark == " " else style + BOLD
            foot = fit(name, wide, PLAIN if mark == " " else ink + Style(reverse=True), "center")
            column = [foot, *(Text(text, ink) for text in cells)]
            if has_figures:
                column.insert(0, fit(figure, wide, ink, "center"))
            blocks.append([Text()] * (height - len(column)) + column[::-1])
        return beside(blocks, gap=pitch - wide)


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
    return card(
        picture(pixels, palette, side_for(pixels.shape, width - BESIDE, height)),
        bars,
        width,
        palette,
    )
