"""`predict` in the app: the user's own pictures, which take the place of the draw pad."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path

import numpy as np
from textual import work
from textual.worker import get_current_worker

from mnist_tui.data.arrays import Floats, Mask
from mnist_tui.drawing.bars import Bars, sample_card
from mnist_tui.drawing.lines import Lines, beside, centred, notice, wrapped
from mnist_tui.drawing.tables import Column
from mnist_tui.errors import InputError, cause
from mnist_tui.inference.predictions import Prediction, predictions
from mnist_tui.inference.questions import Recognise
from mnist_tui.inference.unlabelled_files import Sample, read_samples
from mnist_tui.runs.history import History
from mnist_tui.text.figures import counted, progress_line
from mnist_tui.ui.session.queries import NO_MODEL, Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.dialogs import PathPrompt
from mnist_tui.ui.widgets.messages import Attempt, OpenDialog, send
from mnist_tui.ui.widgets.table import Table
from mnist_tui.worker.protocol import Answer

LOGITS: Topic[tuple[Floats, Mask | None]] = Topic("files")
UNFAMILIAR = "Unfamiliar: like nothing that it was trained on."


class Pictures:
    """What was read from one path. It is compared by identity, however much it holds."""

    def __init__(self, samples: list[Sample]) -> None:
        self.samples = samples
        self.images = [sample.image for sample in samples if sample.image is not None]


@lru_cache(maxsize=1)
def _rows(
    pictures: Pictures, answer: Answer[tuple[Floats, Mask | None]] | None, run: History | None
) -> list[Prediction]:
    if run and answer and answer.value is not None:
        logits, unfamiliar = answer.value
        wanted_shape = (len(pictures.images), len(run.info.data.classes))
        if logits.shape == wanted_shape:  # else it is about earlier pictures
            return predictions(pictures.samples, logits, unfamiliar, run.info)
    return list(map(Prediction, pictures.samples))


def _name(row: Prediction) -> str:
    if row.sample.place:
        return f"{row.sample.place.number} · {row.sample.file.name}"
    return f"row {row.sample.row}" if row.sample.row else row.sample.file.name


def _label(row: Prediction) -> str | None:
    if row.sample.image is None:
        return "unreadable" if row.sample.problem else "blank"
    return f"? {row.label}" if row.unfamiliar else row.label


class OwnFiles(Table[Prediction], BrowsingCanvas):
    has_files = False
    _pictures = Pictures([])
    _news = ""

    def action_open(self) -> None:
        if (run := self._browser.run) is None:
            raise InputError(NO_MODEL)
        prompt = PathPrompt("A picture, or a folder of them")

        def read(typed: str) -> None:
            self._pictures = Pictures([])
            self.has_files = True
            self._cursor = 0
            self._read(typed, run)

        send(self, OpenDialog(prompt, read))

    @work(thread=True, exclusive=True)
    def _read(self, typed: str, run: History) -> None:
        def report(task: str, done: float) -> None:
            if get_current_worker().is_cancelled:
                raise CancelledError
            if (news := progress_line(task, done)) != self._news:
                self._news = news
                self.post_message(Attempt())

        try:
            samples = read_samples([Path(typed).expanduser()], run.info.data.input, report)
            self._pictures = Pictures(list(samples))
        except (RuntimeError, OSError) as error:  # such as ~nobody
            self._news = cause(error)
        except CancelledError:
            return
        self.post_message(Attempt())

    def queries_for_model(self) -> list[Query]:
        if not (pictures := self._pictures).images:
            return []
        return [LOGITS.query(lambda: Recognise(np.array(pictures.images)), key=pictures)]

    def rows(self) -> Sequence[Prediction]:
        return _rows(self._pictures, self._queries.latest(LOGITS), self._browser.run)

    def columns(self) -> list[Column[Prediction]]:
        return [Column("file", 12, _name, is_text=True), Column("predicted", 11, _label)]

    def state(self) -> object:
        answer = self._queries.latest(LOGITS)
        return self._browser.run, self._pictures, self._news, answer, self.cursor

    def titles(self) -> tuple[str, str]:
        answer = self._queries.latest(LOGITS)
        count = counted(len(self.rows()), "image")
        if answer and not answer.problem:
            count += f" · weights of {self._browser.weights(answer.step)}"
        return "Your pictures, as the model sees them", count

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        answer = self._queries.latest(LOGITS)
        if browser.run is None:
            return self.say(NO_MODEL)
        if not self.rows():
            return self.say(self._news)
        listing = super().draw(min(44, width // 3), height)
        room = width - listing[0].cell_len - 2
        row = self.rows()[self.cursor]
        problem = row.sample.problem
        if answer and not problem:
            problem = answer.problem
        if problem or row.sample.image is None:
            shown = notice(problem or "This picture is blank.", room, height, self.palette.warning)
        else:
            bars = Bars(browser.classes, row.scores, browser.loss)
            warning = wrapped(UNFAMILIAR, room, self.palette.warning) if row.unfamiliar else []
            card = sample_card(row.sample.image, bars, room, height - len(warning), self.palette)
            card += warning
            shown = centred(card, room, height)
        return beside([listing, shown], gap=2)
