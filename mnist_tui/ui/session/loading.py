"""Reading a dataset on a thread, so that the screen keeps answering.

This is no Textual worker: it starts while Textual is still loading, for the first frame's sake,
and quitting must not wait for a stalled download, as it would for a worker's thread.
"""

from collections.abc import Callable, Collection
from concurrent.futures import CancelledError
from threading import Thread

from mnist_tui.data.catalogue import dataset_and_preset
from mnist_tui.data.dataset import Dataset, Report, Sizing
from mnist_tui.data.features.for_photos import avoids_torch
from mnist_tui.data.recipe import why_chosen
from mnist_tui.errors import cause
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import progress_line


class DatasetLoader:
    def __init__(self, source: tuple[str, object], load: Callable[[Report], Dataset]) -> None:
        self.source = source  # what is being read
        self.data: Dataset | None = None
        self.problem = ""
        self.progress = ""
        self.is_done = False
        self._is_cancelled = False
        self._thread = Thread(target=self._run, args=(load,), daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def cancel(self) -> None:
        self._is_cancelled = True

    def _report(self, task: str, done: float) -> None:
        if self._is_cancelled:
            raise CancelledError
        self.progress = progress_line(task, done)

    def _run(self, load: Callable[[Report], Dataset]) -> None:
        avoids_torch.set(True)
        try:
            self.data = load(self._report)
        except Exception as error:  # a thread's traceback would land on the screen
            self.problem = cause(error)
        self.progress = ""
        self.is_done = True


class NewDataLoader(DatasetLoader):
    """For a run that is yet to start, whose preset may depend on the data."""

    def __init__(self, settings: Settings, chosen: Collection[str]) -> None:
        self.preset = ""  # once the data has been read, if it was left open
        self.news = ""  # on the pretrained network, for photos

        uncorrected = settings.changed({"corrections": ""})  # they are read as a run starts

        def load(report: Report) -> Dataset:
            data, preset = dataset_and_preset(uncorrected, chosen, report, self._tell)
            self.preset = preset.get("preset", "")
            self.news = (
                why_chosen(data.about, self.preset)
                if data.about.suits_pretrained and preset
                else ""
            )
            return data

        super().__init__((settings.dataset, Sizing.of(settings)), load)

    def _tell(self, text: str) -> None:
        self.news = text
