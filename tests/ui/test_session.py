"""The app's state with no screen, against a worker that answers when the test says so."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnist_tui.data.recipe import suited
from mnist_tui.errors import InputError
from mnist_tui.inference.questions import Classify, Embed
from mnist_tui.runs.events import Status
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import open_history
from mnist_tui.settings.config import resolve
from mnist_tui.ui.session import shown_runs
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.session.phase import DataRead, Phase, Queued, transition
from mnist_tui.ui.session.queries import Topic
from mnist_tui.ui.session.session import Session
from mnist_tui.worker.protocol import (
    Answer,
    Ask,
    Continue,
    Died,
    Done,
    Forget,
    Opened,
    Pause,
    Resume,
    Start,
)
from tests.support import train


class ScriptedWorker:
    def __init__(self, folder):
        self.folder = folder
        self.state = None
        self.requests = deque()
        self.replies = deque()
        self.arrived = []

    def send(self, request):
        self.requests.append(request)

    def receive(self):
        arrived = self.arrived
        self.arrived = []
        return arrived

    def close(self, *, needs_saving):
        self.requests.clear()
        self.replies.clear()
        self.state = None
        return []

    def become(self, state):
        self.replies.append(Status(state))
        self.state = state if state in ("training", "paused") else None

    def obey(self, *, refuses=False):
        if not self.requests:
            return
        number, command = self.requests.popleft()
        problem = "no" if refuses else ""
        if isinstance(command, Start | Resume):
            self.end("stopped")
            if not refuses:
                self.replies.append(Opened(number, self.folder.path, 0))
                self.become("training")
        elif isinstance(command, Pause) and self.state == "training":
            self.become("paused")
        elif isinstance(command, Continue) and self.state and not (refuses or command.one_batch):
            self.become("training")
        self.replies.append(Done(number, self.state, problem))

    def end(self, state):
        if self.state:
            self.become(state)

    def deliver(self):
        if self.replies:
            self.arrived.append(self.replies.popleft())

    def catch_up(self, session):
        session.poll()
        while self.requests or self.replies:
            self.obey()
            self.deliver()
            session.poll()


def die(session, worker):
    worker.arrived.append(Died("was killed"))
    session.poll()


MOVES = {
    "space": lambda session, worker: session.press_space(),
    "r": lambda session, worker: session.start(),
    "u": lambda session, worker: session.resume(),
    ".": lambda session, worker: session.one_batch(),
    "poll": lambda session, worker: session.poll(),
    "obey": lambda session, worker: worker.obey(),
    "refuse": lambda session, worker: worker.obey(refuses=True),
    "deliver": lambda session, worker: (worker.deliver(), session.poll()),
    "catch up": lambda session, worker: worker.catch_up(session),
    "finish": lambda session, worker: worker.end("finished"),
    "diverge": lambda session, worker: worker.end("diverged"),
    "die": die,
}


@pytest.fixture
def play(stored_run):
    def play(moves):
        worker = ScriptedWorker(stored_run)
        session = Session(worker, stored_run.info().settings)
        session.form.loader.wait(30)
        for move in moves:
            with suppress(InputError):
                MOVES[move](session, worker)
        worker.catch_up(session)
        return session, worker

    return play


@settings(max_examples=500)
@given(moves=st.lists(st.sampled_from([*MOVES, "space", "obey", "deliver"]), max_size=40))
def test_after_any_keys_and_replies_the_app_agrees_with_its_worker(play, moves):
    session, worker = play(moves)
    assert not session.live.phase.is_starting
    expected = {"training": ["Pause"], "paused": ["Continue"], None: ["Start", "Resume", ""]}
    assert session.space in expected[worker.state]
    session.start()  # and a new run can always begin
    worker.catch_up(session)
    assert (worker.state, session.shown.viewed.state) == ("training", "training")


@given(moves=st.lists(st.sampled_from(["space", "poll", "obey", "deliver"]), max_size=30))
def test_no_press_of_space_is_lost_however_late_the_replies(play, moves):
    _, worker = play(["space", *moves])
    assert worker.state == ("paused" if moves.count("space") % 2 else "training")


def test_a_refusal_that_a_new_run_has_overtaken_does_not_stick(play):
    session, _ = play(["r", "catch up", "space", "space", "r", "poll", "obey", "refuse"])
    assert (session.live.phase.is_starting, session.space) == (False, "Pause")
    assert session.live.problem == ""


def test_unreadable_data_leaves_the_earlier_run_as_it_was(small):
    paused = Phase("open", is_paused=True, sent=3)
    queued, _ = transition(paused, Queued(small))
    assert queued.is_starting and queued.is_training
    assert transition(queued, DataRead(is_usable=False)) == (paused, [])


def test_a_question_is_put_once_and_an_answer_to_a_forgotten_one_is_dropped(play):
    session, worker = play(["r"])
    queries = session.queries
    run = session.shown.viewed
    for keys in ("a", "a", "b", "", "c"):
        queries.want(
            [Topic("pad").query(lambda: Classify(None), key=key) for key in keys], run, None
        )
    assert [(number, type(each)) for number, each in worker.requests] == [
        (1, Ask),
        (2, Ask),
        (2, Forget),
        (3, Ask),
    ]
    queries.receive(Answer(2, "pad"))
    assert queries.latest(Topic("pad")) is None
    queries.receive(Answer(3, "pad", "logits"))
    assert queries.current(Topic("pad")).value == "logits"


def test_a_long_answer_is_waited_for_though_training_moves_on(play):
    session, worker = play(["r"])
    queries = session.queries
    run = session.shown.viewed
    query = Topic("alike").query(Embed)
    for step in (32, 64, 96):
        queries.want([query], run, step)
    queries.receive(Answer(1, "alike", "found"))
    queries.want([query], run, 96)
    assert [ask.step for _, ask in worker.requests] == [32, 96]


def test_space_does_not_train_a_finished_run_again_until_something_changes(small):
    run = train(small)
    session = Session(ScriptedWorker(run.folder), small, run)
    with pytest.raises(InputError, match="nothing has changed"):
        session.press_space()
    session.form.edit("seed", "1")
    session.press_space()
    assert session.live.phase.is_starting


@pytest.mark.parametrize(
    ("model", "widths"),
    [
        ({}, (32, 64, 64, 128, 128)),
        ({"model": "global-cnn"}, (32, 64, 64, 128, 128)),
        ({"model": "cnn"}, (16, 32)),
    ],
)
def test_the_form_and_the_commands_widen_only_autos_own_model_for_photos(mnist, model, widths):
    photos = replace(mnist, about=msgspec.structs.replace(mnist.about, is_photographic=True))
    chosen = {"preset": "auto"} | model
    form = SettingsForm(resolve(chosen), chosen)
    form.loader = SimpleNamespace(data=photos, preset="")
    form.suit_data()
    assert form.settings.hidden == widths
    assert resolve(chosen, suited=partial(suited, photos)) == form.settings


def test_a_run_that_waits_for_its_data_gets_the_recipe_but_no_later_edits(small_file):
    chosen = {"dataset": str(small_file), "seed": 3}
    worker = ScriptedWorker(None)
    session = Session(worker, resolve(chosen), chosen=chosen)
    session.start()
    session.form.edit("seed", "4")
    session.form.edit("epochs", "2")
    session.form.loader.wait(30)
    session.poll()
    ((_, start),) = worker.requests
    assert start.settings.seed == 3
    assert start.settings.epochs == 30  # for 1,000 images to be seen 30,000 times in all
    assert (session.form.settings.seed, session.form.settings.epochs) == (4, 2)


@pytest.mark.parametrize(("steps", "looks"), [(10**9, 0), (5, 3)])
def test_only_an_unfinished_run_is_polled(small, monkeypatch, steps, looks):
    run = open_history(train(small, steps).folder)
    session = Session(ScriptedWorker(run.folder), small, run)
    calls = []
    monkeypatch.setattr(shown_runs, "FOLLOW_SECONDS", 0)
    monkeypatch.setattr(RunFolder, "in_use", lambda folder: calls.append(folder))
    for _ in range(3):
        session.poll()
    assert len(calls) == looks


def test_space_resumes_a_stopped_run_though_the_form_still_holds_a_sweep(small):
    run = train(small, 5)
    session = Session(ScriptedWorker(run.folder), small, run)
    session.form.edit("lr", "0.1,0.2")
    assert session.space == "Sweep"
    session.form.typed.clear()  # as starting the sweep does
    assert session.space == "Resume"
