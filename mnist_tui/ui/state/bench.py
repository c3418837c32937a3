"""Everything on the app's workbench: the form, the data, the run in view and those pinned."""

import time
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from mnist_tui.data.catalogue import dataset_of_run, load_dataset
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.splits import check_sizes
from mnist_tui.errors import InputError, SettingError
from mnist_tui.messages import Answer, Resume, Start
from mnist_tui.runs import store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import UNDER_WAY, History, open_history
from mnist_tui.settings import DATASETS, Settings
from mnist_tui.ui.state.background import Background
from mnist_tui.ui.state.browser import Browser
from mnist_tui.ui.state.draft import Draft
from mnist_tui.ui.state.pins import Pins
from mnist_tui.ui.state.trainer import Question, Trainer

FOLLOW_SECONDS = 0.25


class ConsentNeededError(Exception):
    """The action would run code that the user has not named or agreed to."""

    def __init__(self, model: str) -> None:
        self.model = model


class Bench:
    def __init__(self, settings: Settings, run: History | None = None) -> None:
        self.draft = Draft(settings)
        self.trainer = Trainer()
        self.browser = Browser()
        self.run: History | None = None  # in view
        self.pins = Pins()
        self.offer: Background[store.Summary | None] | None = None  # an unfinished run
        self.is_log = False
        self.shows_evidence = False
        self.form_data = Background(partial(load_dataset, settings.dataset)) if not run else None
        self._form_source = settings.dataset
        self.run_data: Background[Dataset] | None = None
        self._agreed: dict[str, str] = {}  # a model as a run names it, and as the user did
        self._waiting: Settings | None = None  # to start once its data is read
        self._seen_live: History | None = None
        self._followed_at = 0.0
        self._reading: object = None
        if run:
            self.view(run)

    # What is in view

    @property
    def live(self) -> History | None:
        return self.trainer.run

    @property
    def source(self) -> Background[Dataset] | None:
        return self.run_data if self.run else self.form_data

    @property
    def data(self) -> Dataset | None:
        """The dataset of the run in view, or else of the form."""
        return self.source.result if self.source else None

    @property
    def classes(self) -> tuple[str, ...]:
        return (
            self.run.info.data.classes if self.run else self.data.about.classes if self.data else ()
        )

    @property
    def is_starting(self) -> bool:
        return self._waiting is not None or bool(self.trainer.opening)

    @property
    def is_following(self) -> bool:
        """Whether the run in view is being trained by another process."""
        return self.run is not None and self.run is not self.live and self.run.state in UNDER_WAY

    def view(self, run: History | None) -> None:
        if run:
            self.browser.look_at(run, run.labels)
            wanted = run.info.data.test_fingerprint
            at_hand = (
                each
                for each in (self.run_data, self.form_data)
                if each and each.result and each.result.about.test_fingerprint == wanted
            )
            self.run_data = next(at_hand, None) or Background(
                partial(dataset_of_run, run.settings.dataset, run.info.data)
            )
        self.run, self._reading = run, None

    def history_of(self, folder: RunFolder) -> History:
        is_live = self.live is not None and self.live.folder == folder
        return self.live if self.live and is_live and self.trainer.is_busy else open_history(folder)

    def back_to_live(self) -> None:
        if self.live and self.run is not self.live:
            self.view(self.live)
        self.browser.show_epoch(None)

    @property
    def shown_pins(self) -> list[History]:
        return [pin for pin in self.pins.runs if not self.run or pin.folder != self.run.folder]

    def toggle_pin(self, folder: RunFolder) -> None:
        if self.pins.holds(folder):
            self.pins.remove(folder)
        else:
            self.pins.add(self.history_of(folder))

    def moved(self, folder: RunFolder, to: RunFolder | None) -> None:
        """Keep up with a run that has been renamed, or deleted."""
        for run in filter(None, (self.run, self.live, *self.pins.runs)):
            if run.folder == folder and to:
                run.folder = to
        if not to:
            self.pins.remove(folder)
        self.offer = None
        if self.live and self.live.folder == folder and not to:
            self.trainer.run = None
        if self.run and self.run.folder == folder and not to:
            self.view(self.live)
            self.read_form_data()

    # The form

    def read_form_data(self, afresh: bool = False) -> Background[Dataset]:
        source = self.draft.settings.dataset
        if (
            self.form_data is None
            or source != self._form_source
            or (afresh and self.form_data.is_done)
        ):
            if self.form_data:
                self.form_data.cancel()
            self.form_data, self._form_source = Background(partial(load_dataset, source)), source
            self._waiting = None
        return self.form_data

    @property
    def form_errors(self) -> dict[str, str]:
        errors, data = self.draft.errors, self.form_data
        if data and data.problem:
            errors.setdefault("dataset", data.problem)
        elif data and data.result:
            try:
                check_sizes(len(data.result.train_labels), self.draft.settings)
            except SettingError as error:
                errors.setdefault(error.setting, error.problem)
        return errors

    # Running users' code

    def agree(self, model: str, found_at: str | None = None) -> None:
        self._agreed[model] = found_at or model

    def agreed_model(self, settings: Settings) -> str:
        if settings.own_model and settings.model not in self._agreed:
            raise ConsentNeededError(settings.model)
        return self._agreed.get(settings.model, settings.model)

    # Training

    def start(self) -> None:
        settings = self.draft.settings
        has_failed = self.form_data is not None and bool(self.form_data.problem)
        self.read_form_data(afresh=has_failed or settings.dataset not in DATASETS)
        for name, problem in self.form_errors.items():
            raise SettingError(name, problem)
        self._waiting = settings.changed({"model": self.agreed_model(settings)})
        self.agree(self._waiting.model)
        self.trainer.wants_training = True
        self.draft.typed.clear()

    def toggle(self) -> None:
        """Start, pause or continue."""
        if self._waiting:
            self.trainer.wants_training = not self.trainer.wants_training
        elif self.trainer.is_busy and self.trainer.wants_training:
            self.trainer.pause()
        elif self.trainer.is_busy:
            self.go_on()
        elif self.is_following:
            raise InputError("another process is training this run; r starts a new one")
        elif self.run and self.run.state == "stopped":
            self.resume(self.run)
        else:
            self.start()

    def go_on(self, one_batch: bool = False) -> None:
        if not self.trainer.is_busy or self.trainer.wants_training:
            raise InputError("a run must be paused to train one batch")
        changes = {}
        if self.live and not self.trainer.opening:
            for name, problem in self.draft.errors.items():
                raise SettingError(name, problem)
            changes = self.draft.live_changes(self.live.settings)
        self.trainer.go_on(changes, one_batch)

    def resume(self, run: History | None = None) -> None:
        """Go on with `run`, or else the run in view or on offer. More epochs extend it."""
        offered = self.offer and self.offer.result
        run = run or self.run or (open_history(offered.folder) if offered else None)
        if run is None or (run is self.live and self.trainer.is_busy):
            raise InputError("there is no stopped run to resume")
        epochs = self.draft.live_changes(run.settings).get("epochs") if run is self.run else None
        if run.state == "finished" and (epochs or 0) <= run.settings.epochs:
            raise InputError("this run has finished; raise Epochs in the form to extend it")
        self.trainer.open(Resume(run.folder.path, self.agreed_model(run.settings), epochs))
        self.draft.load(run.settings.changed({"name": "", "epochs": epochs or run.settings.epochs}))
        self.read_form_data()

    def consult(
        self, topic: str, key: Hashable, question: Callable[[], Question]
    ) -> tuple[Answer | None, bool]:
        """Put a question to the model in view. It is asked again whenever the weights move on."""
        run = self.run
        if run is None:
            return Answer(topic, 0, problem="There is no model yet: space starts training."), True
        if run.settings.own_model and run.settings.model not in self._agreed:
            return Answer(topic, 0, problem="You have not agreed to run this model's code."), True
        weights = run.folder, len(run.epochs), run.preview and run.preview.step, run.state
        return self.trainer.consult(
            topic, (weights, key), run, self.agreed_model(run.settings), question
        )

    # Keeping up

    def warm_up(self) -> None:
        if self.run is None:
            self.trainer.warm_up()
            self.offer = Background(lambda report: store.latest_unfinished())

    def poll(self) -> bool:
        """Take in whatever has happened. Returns whether anything has."""
        has_news = self.trainer.poll()
        if self.live and self.live is not self._seen_live:
            self._turn_to(self.live)
        has_news |= self._follow() | self._notice_reading()
        if self._waiting and self.form_data and self.form_data.is_done:
            wants_training = self.trainer.wants_training
            if self.form_data.result:
                self.trainer.open(Start(self._waiting))
                if not wants_training:
                    self.trainer.pause()
            self._waiting, has_news = None, True
        self.browser.update()
        return has_news

    def _turn_to(self, new: History) -> None:
        last, self._seen_live = self.run, new
        self.pins.remove(new.folder)
        if last and last.step and last.folder != new.folder:
            self.pins.keep_previous(last)
        self.offer = None
        self.view(new)

    def _follow(self) -> bool:
        run = self.run
        if run is None or run is self.live or time.monotonic() - self._followed_at < FOLLOW_SECONDS:
            return False
        self._followed_at = time.monotonic()
        try:
            return run.follow()
        except InputError as error:  # such as deleted from under us
            self.trainer.problem = str(error)
            self.view(self.live)
            self.read_form_data()
            return True

    def _notice_reading(self) -> bool:
        tasks = (self.form_data, self.run_data, self.offer)
        reading = [task and (task, task.progress, task.is_done) for task in tasks]
        if reading == self._reading:
            return False
        self._reading = reading
        if self.run is None:
            self.browser.look_at(None, self.data.test_labels if self.data else np.empty(0, int))
        return True

    def close(self) -> None:
        self.trainer.close()
        for reading in filter(None, (self.form_data, self.run_data)):
            reading.cancel()
            reading.wait(1)  # to let go of any half-written cache
