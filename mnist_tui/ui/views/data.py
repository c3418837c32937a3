"""What was read: counts, classes, and a sample image of each."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rich.text import Text

from mnist_tui.data.dataset import Dataset
from mnist_tui.drawing.image import TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, beside, notice, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.drawing.tables import Column
from mnist_tui.ui.session.advice import in_fields
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.session.loading import DatasetLoader
from mnist_tui.ui.widgets.table import Table

Row = tuple[str, int, int]  # a class, and its numbers of training and test images


@lru_cache(maxsize=1)
def _counts(data: Dataset) -> list[Row]:
    names = data.about.classes
    train = np.bincount(data.train.labels, minlength=len(names)).tolist()
    test = np.bincount(data.test.labels, minlength=len(names)).tolist()
    return list(zip(names, train, test, strict=True))


class DataView(Table[Row]):
    def __init__(self, form: SettingsForm, browser: Browser) -> None:
        super().__init__()
        self._form = form
        self._browser = browser

    @property
    def _loader(self) -> DatasetLoader:
        loader = self._form.loader or self._browser.loader
        assert loader
        return loader

    def state(self) -> object:
        return self._loader.data, self._loader.progress, self._loader.problem, self.cursor

    def titles(self) -> tuple[str, str]:
        return "Data", "↑↓ shows a sample of each class"

    def rows(self) -> Sequence[Row]:
        return _counts(self._loader.data) if self._loader.data else ()

    def columns(self) -> list[Column[Row]]:
        return [
            Column("class", 12, lambda row: row[0], is_text=True),
            Column("train", 9, lambda row: row[1], "{:,}".format),
            Column("test", 9, lambda row: row[2], "{:,}".format),
        ]

    def draw(self, width: int, height: int) -> Lines:
        loader = self._loader
        data = self._loader.data
        if data is None:
            style = self.palette.bad if loader.problem else self.palette.muted
            return notice(loader.problem or loader.progress, width, height, style)
        text = wrapped(f"{data.describe()}.", width, BOLD)
        text += wrapped(in_fields(" ".join(data.notes)), width, self.palette.warning)
        room = max(TILE // 2, height - len(text) - 1)
        table = super().draw(44, room)
        _, training_images, _ = self.rows()[self.cursor]
        split = data.train if training_images else data.test
        sample = split.images[(split.labels == self.cursor).argmax()]
        image = picture(sample, self.palette, side_for(sample.shape, width - 47, room))
        body = beside([table, image], gap=3)
        if len(body) + len(text) < height:
            body.append(Text())
        return body + text
