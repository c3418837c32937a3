"""The worker's side of the protocol, on a thread of this process."""

from itertools import count
from queue import Empty, SimpleQueue
from threading import Thread

import pytest

from mnist_tui.inference.questions import Classify, Distort, Embed, Excite, FindRate, NextStep
from mnist_tui.models import trained
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.events import Changed, Epoch, Preview, Saving, Status
from mnist_tui.worker import server
from mnist_tui.worker.protocol import (
    Answer,
    Ask,
    Continue,
    Done,
    Forget,
    Opened,
    Pause,
    Quit,
    Resume,
    Start,
    Working,
)
from mnist_tui.worker.server import Server
from tests.support import EVERYTHING, OWN_MODEL, outcome, train


class Client:
    def __init__(self):
        self.inbox, self.replies, self._numbers = SimpleQueue(), SimpleQueue(), count(1)
        self.thread = Thread(target=Server(self.inbox, self.replies.put).serve, daemon=True)

    def send(self, *messages):
        for message in messages:
            self.inbox.put((next(self._numbers), message))
        if not self.thread.ident:  # only now, so that the first messages arrive together
            self.thread.start()

    def until(self, wanted):
        """The replies up to one that is `wanted`, or is of that type."""
        replies = [self.replies.get(timeout=30)]
        while replies[-1] != wanted and type(replies[-1]) is not wanted:
            replies.append(self.replies.get(timeout=30))
        return replies

    def quit(self):
        self.send(Quit())
        self.thread.join(30)


@pytest.fixture
def client():
    yield (client := Client())
    client.quit()


def done(replies):
    return [(each.request, each.state) for each in replies if isinstance(each, Done)]


def test_every_command_gets_one_reply_with_its_number(client, small):
    client.send(Pause(), Start(small), Continue({}), Pause(), Pause(), Continue({}, True))
    replies = client.until(Preview)
    states = [None, "training", "training", "paused", "paused", "paused"]
    assert done(replies) == list(enumerate(states, start=1))
    assert [each.request for each in replies if isinstance(each, Opened)] == [2]
    assert replies[-1].step == checkpoint.read(store.find("latest")).header.position.step == 1


def test_a_refused_change_leaves_the_run_paused_and_unchanged(client, small):
    folder = train(small, 20).folder
    client.send(Resume(folder.path, "mlp", {}), Pause(), Continue({"epochs": 1, "lr": 0.5}))
    assert Done(3, "paused", "epochs: this run is already in epoch 2") in client.until(Preview)
    client.send(Continue({"lr": small.lr}))
    replies = client.until(Status("finished"))
    assert [each.epoch for each in replies if isinstance(each, Epoch)] == [2, 3]
    assert not any(isinstance(each, Changed) for each in replies)
    assert outcome(folder) == outcome(train(small).folder)


def test_a_new_run_stops_the_last_and_a_refused_one_leaves_none(client, small):
    client.send(Start(small), Start(small.changed({"validation": 5000})))
    replies = client.until(Done) + client.until(Done)
    assert done(replies) == [(1, "training"), (2, None)] and "validation" in replies[-1].problem
    (run,) = store.summaries()
    assert run.state == "stopped" and not run.folder.in_use()


@pytest.mark.parametrize("ending", ["by itself", "on quitting"])
def test_a_run_that_ended_on_a_full_disk_is_saved_once_there_is_room(
    client, small, full_disk, monkeypatch, ending
):
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.05 if ending == "by itself" else 99)
    client.send(Start(small), Pause())
    client.until(Preview)
    full_disk(True)
    client.send(Continue({}))
    client.until(Status("finished"))
    client.send(Pause())
    client.until(Done)
    folder = store.find("latest")
    assert store.summarise(folder).state != "finished"
    full_disk(False)
    if ending == "on quitting":
        client.quit()
    client.until(Saving("tutorial-1"))
    assert store.summarise(folder).state == "finished"
    assert outcome(folder) == outcome(train(small).folder) and len(folder.kept_steps()) == 3


def test_a_question_goes_to_the_weights_that_it_names(client, small, mnist):
    run = train(small, 40)
    run.folder.kept_file(16).unlink()
    question = Classify(mnist.test.images[:5])
    client.send(*(Ask(str(step), run.folder.path, "mlp", question, step) for step in (32, 16)))
    second, first = client.until(Answer) + client.until(Answer)
    assert second.value == pytest.approx(run.logits(2)[:5], abs=1e-4)
    assert "weights of epoch 1 were not kept (nearest: epoch 2)" in first.problem


def test_only_the_newest_question_on_a_topic_is_answered(client, small, mnist):
    run = train(small)
    client.send(
        *(
            Ask(topic, run.folder.path, "mlp", Classify(mnist.test.images[[index]]))
            for index, topic in enumerate("aab")
        )
    )
    first, second = client.until(Answer) + client.until(Answer)
    assert [(each.request, each.step) for each in (first, second)] == [(2, 48), (3, 48)]
    assert first.value[0] == pytest.approx(run.logits(3)[1], abs=1e-4)


def test_long_questions_leave_a_run_as_it_would_have_been(client, small):
    settings = small.changed(EVERYTHING | {"epochs": 12, "threads": 1})
    client.send(Start(settings))
    folder = client.until(Epoch)[0].folder
    other = FindRate(settings.changed({"threads": 2, "seed": 5}))
    asked = {"a": Embed(), "b": Excite(), "c": Distort("noise"), "d": NextStep(), "e": other}
    client.send(*(Ask(topic, folder, "cnn", question) for topic, question in asked.items()))
    replies = client.until(Status("finished"))
    while len(answers := [each for each in replies if isinstance(each, Answer)]) < len(asked):
        replies += client.until(Answer)
    assert [each.problem for each in answers] == [""] * len(asked)
    assert outcome(store.find("latest")) == outcome(train(settings).folder)


def test_questions_take_no_random_numbers_from_an_evaluation(client, small, tmp_path, monkeypatch):
    (tmp_path / "net.py").write_text(
        OWN_MODEL.replace(".relu()", ".relu(); x = nn.functional.dropout(x)")
    )
    monkeypatch.setattr(trained, "CHUNK", 50)
    settings = small.changed({"model": f"{tmp_path}/net.py:Net"})
    client.send(Start(settings), Pause())
    folder = client.until(Preview)[0].folder
    client.send(Continue({}), Ask("a", folder, settings.model, FindRate(settings)))
    client.until(Status("finished"))
    client.quit()
    assert outcome(store.find("latest")) == outcome(train(settings).folder)


def test_a_long_question_shows_progress_lets_others_by_and_can_be_left(client, small, mnist):
    path = train(small).folder.path
    quick = Ask("quick", path, "mlp", Classify(mnist.test.images[:1]))
    client.send(Ask("long", path, "mlp", FindRate(small.changed({"hidden": "4000,4000"}))), quick)
    working, answered = client.until(Answer)
    assert (type(working), working.topic, answered.topic) == (Working, "long", "quick")
    client.send(Forget("long"), Pause())
    client.until(Done)
    with pytest.raises(Empty):
        client.replies.get(timeout=1)


def test_questions_are_answered_during_training_and_quitting_saves(client, small, mnist):
    client.send(Start(small.changed({"epochs": 100_000})))
    folder = client.until(Epoch)[0].folder
    client.send(Ask("pad", folder, "mlp", Classify(mnist.test.images[:3])))
    assert client.until(Answer)[-1].value.shape == (3, 10)
    client.quit()
    assert client.until(Status("stopped")) and store.summaries()[0].state == "stopped"
