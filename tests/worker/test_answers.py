"""The worker's answers about a stored run, against the run's own model in plain PyTorch."""

from queue import SimpleQueue
from threading import Thread

import numpy as np
import pytest
import torch

import mnist_tui
from mnist_tui.inference.questions import Excite, Explain
from mnist_tui.worker.protocol import Answer, Ask, Quit
from mnist_tui.worker.server import Server

IMAGES = np.random.default_rng(0).integers(0, 256, (80, 16, 16), np.uint8)
LABELS = np.arange(80) % 2
TEST_IMAGES = IMAGES[40:]


@pytest.fixture
def run():
    return mnist_tui.train(
        preset="tutorial",
        dataset=(IMAGES[:40], LABELS[:40], TEST_IMAGES, LABELS[40:]),
        model="cnn",
        hidden="4,8",
        activation="tanh",
        scaling="unit",
        epochs=1,
        device="cpu",
        precision="float32",
        threads=1,
    )


def answer_to(question, run):
    inbox = SimpleQueue()
    replies = SimpleQueue()
    thread = Thread(target=Server(inbox, replies.put).serve, daemon=True)
    thread.start()
    inbox.put((1, Ask("topic", run.folder, "cnn", question)))
    try:
        reply = replies.get(timeout=60)
        while not isinstance(reply, Answer):
            reply = replies.get(timeout=60)
    finally:
        inbox.put((2, Quit()))
        thread.join(60)
    assert not reply.problem
    return reply.value


@torch.no_grad()
def outputs(layers, images):
    return layers(torch.tensor(images)[:, None] / 255).numpy()


def test_evidence_on_light_paper_is_what_painting_a_mark_over_takes_away(run):
    paper = np.full((16, 16), 220, np.uint8)
    marked = paper.copy()
    marked[7, 9] = 10
    logits = outputs(run.model(), np.array([marked, paper]))
    with_mark, without_mark = logits[:, 1] - logits[:, 0]
    expected = np.zeros((16, 16))
    expected[7, 9] = with_mark - without_mark
    assert abs(expected[7, 9]) > 1e-4
    assert answer_to(Explain(marked, 1), run) == pytest.approx(expected, abs=1e-5)


def test_a_feature_map_is_most_excited_by_the_images_that_give_its_strongest_pixels(run):
    maps = outputs(run.model()[:2], TEST_IMAGES)  # images×units×height×width
    strongest_first = np.argsort(-maps.max(axis=(2, 3)), axis=0).T
    first_stage = answer_to(Excite(), run)[0]
    assert first_stage[:, :5].tolist() == strongest_first[:, :5].tolist()
