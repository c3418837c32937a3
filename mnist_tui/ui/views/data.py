"""What was read: counts, classes, and a sample image of each."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from mnist_tui.architectures import SIDE
from mnist_tui.data.dataset import Dataset
from mnist_tui.drawing.bars import image_scale
from mnist_tui.drawing.image import grey_image
from mnist_tui.drawing.lines import Lines, beside, notice, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.runs.table import Column
from mnist_tui.ui.table import Table

Row = tuple[str, int, int]  # a class, and its numbers of training and test images


class Body(Table[Row]):
    _data: Dataset | None = None
    _rows: Sequence[Row] = ()

    def state(self) -> object:
        source = self.bench.form_data or self.bench.source
        if (data := source.result if source else None) is not self._data:
            self._data, self._rows, self.cursor = data, (), 0
            if data:
                names = data.about.classes
                counts = (
                    np.bincount(each, minlength=len(names)).tolist()
                    for each in (data.train_labels, data.test_labels)
                )
                self._rows = list(zip(names, *counts, strict=True))
        return data, source and (source.progress, source.problem), self.cursor

    def titles(self) -> tuple[str, str]:
        return "Data", "↑↓ shows a sample of each class"

    def rows(self) -> Sequence[Row]:
        return self._rows

    def columns(self) -> list[Column[Row]]:
        return [
            Column("class", 12, lambda row: row[0], is_text=True),
            Column("train", 9, lambda row: row[1], "{:,}".format),
            Column("test", 9, lambda row: row[2], "{:,}".format),
        ]

    def draw(self, width: int, height: int) -> Lines:
        source, data = self.bench.form_data or self.bench.source, self._data
        if data is None:
            if source and source.problem:
                return notice(source.problem, width, height, self.palette.bad)
            return self.say(source.progress if source else "")
        text = wrapped(f"{data.describe()}.", width, BOLD)
        text += wrapped(" ".join(data.about.notes), width, self.palette.warning)
        room = max(SIDE // 2, height - len(text) - 1)
        table = super().draw(44, room)
        images, labels = (
            (data.train_images, data.train_labels)
            if self._rows[self.cursor][1]
            else (data.test_images, data.test_labels)
        )
        sample = images[(labels == self.cursor).argmax()]
        image = grey_image(sample, self.palette, min(3, image_scale(width - 18, room)))
        body = beside([table, image], gap=3)
        return [*body, *[Text()] * (len(body) + len(text) < height), *text]
