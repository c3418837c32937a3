"""The inspector: one test image, and what the model makes of it."""

import numpy as np
from rich.text import Text

from mnist_tui.analysis.scores import READINGS, sample_losses, scores
from mnist_tui.analysis.selection import Evaluation
from mnist_tui.architectures import SIDE
from mnist_tui.arrays import Floats, Pixels
from mnist_tui.drawing.bars import Bars, card, card_side, image_scale, sparkline
from mnist_tui.drawing.image import grey_image, signed_image, signed_legend
from mnist_tui.drawing.lines import Lines, centred, first_that_fits, fit, notice
from mnist_tui.messages import Answer, Explain
from mnist_tui.ui.canvas import Canvas
from mnist_tui.ui.state.bench import Bench
from mnist_tui.wording import number


def inspected_image(bench: Bench) -> Pixels | None:
    has_image = bench.data and bench.browser.sample < len(bench.data.test_images)
    return bench.data.test_images[bench.browser.sample] if bench.data and has_image else None


def nothing_to_show(bench: Bench) -> str:
    """Why there is no sample to look at, if there is none."""
    browser = bench.browser
    if not len(browser.labels) or not bench.classes:
        return (
            "No images to show." if bench.source and bench.source.problem else "Reading the images."
        )
    if browser.is_empty:
        return f"No test image matches “{browser.selection.describe(bench.classes)}”. 0 shows all."
    return ""


class Inspector(Canvas, can_focus=True):
    least = (44, SIDE // 2)
    _evidence: Answer | None = None

    def state(self) -> object:
        bench, browser = self.bench, self.bench.browser
        now, image = browser.evaluation, inspected_image(bench)
        self._evidence = None
        if bench.shows_evidence and now and image is not None:
            label = int(now.predicted[browser.sample])
            key = browser.sample, label
            answer, is_current = bench.consult("evidence", key, lambda: Explain(image, label))
            self._evidence = answer if is_current else None
        epochs = len(bench.run.epochs) if bench.run else 0
        looking = browser.sample, browser.selection, browser.other, len(browser.labels)
        return (
            bench.data,
            bench.source and bench.source.problem,
            now,
            looking,
            epochs,
            self._evidence,
        )

    def titles(self) -> tuple[str, str]:
        bench, browser = self.bench, self.bench.browser
        if not bench.classes or not len(browser.labels):
            return "Inspector", ""
        title = f"Inspector · #{browser.sample} · {browser.moment}"
        if self._evidence and self._evidence.problem:
            return title, self._evidence.problem
        if self._evidence and browser.epoch is not None:
            title = f"#{browser.sample} · epoch {browser.shown_epoch} · tint: latest weights"
        shown = browser.describe(bench.classes)
        short = shown.replace(", predicted ", " → ").replace("confident mistakes", "confidence")
        return title, first_that_fits(
            self.size.width - 4, shown, short, short.partition(" · by ")[0]
        )

    def _scores(self, evaluation: Evaluation | None) -> Floats | None:
        sample = self.bench.browser.sample
        return scores(evaluation.logits[sample], evaluation.settings) if evaluation else None

    def draw(self, width: int, height: int) -> Lines:
        bench, browser = self.bench, self.bench.browser
        if reason := nothing_to_show(bench):
            return self.say(reason)
        bars = Bars(
            bench.classes,
            self._scores(browser.evaluation),
            READINGS[(bench.run or bench.draft).settings.loss],
            int(browser.labels[browser.sample]),
            self._scores(browser.other),
        )
        scale = image_scale(width, height)
        foot = self._foot(card_side(SIDE * scale, width), has_room=scale > 1)
        return centred(card(self._image(scale), bars, width, self.palette, foot), width, height)

    def _image(self, scale: int) -> Lines:
        pixels = inspected_image(self.bench)
        if pixels is None:
            lines = notice("no image", SIDE * scale, SIDE // 2 * scale, self.palette.muted)
            return [
                fit(line, SIDE * scale)
                for line in (lines + [Text()] * SIDE * scale)[: SIDE // 2 * scale]
            ]
        if self._evidence and not self._evidence.problem:
            return signed_image(self._evidence.value, self.palette, scale, under=pixels)
        return grey_image(pixels, self.palette, scale)

    def _foot(self, width: int, has_room: bool) -> Lines:
        """The sample's past and its loss, or the key to the evidence."""
        browser, palette, now = self.bench.browser, self.palette, self.bench.browser.evaluation
        if now is None:
            return [Text()]
        one = np.array([browser.sample])
        loss = f"loss {number(sample_losses(now.logits[one], now.labels[one], now.settings)[0])}"
        word = "p(true)" if READINGS[now.settings.loss].is_probability else "score"
        label = first_that_fits(width - 20, f"{word} by epoch ", f"{word} ")
        past = Text.assemble(
            (label, palette.muted),
            (sparkline(browser.true_scores(width - len(label))), palette.accent),
        )
        lines = [past if len(past) > len(label) else Text(), Text(loss, palette.muted)]
        if self._evidence and not self._evidence.problem:
            lines.insert(0, signed_legend("for", "against", palette))
        return lines if has_room else lines[:1]
