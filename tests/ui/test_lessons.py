"""The classroom page, played key by key as it is written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier

from mnist_tui.cli.parser import parse_arguments
from mnist_tui.runs.hints import hint
from mnist_tui.settings.config import resolve
from mnist_tui.settings.definition import SPECS
from mnist_tui.ui.views import alike, layers
from tests.ui.driving import running

PAGE = (Path(__file__).parents[2] / "docs" / "classroom.md").read_text(encoding="utf-8")
LESSONS = {lesson.partition(".")[0]: lesson for lesson in PAGE.split("\n## ")[1:]}
KEYS = {"Esc": "escape", "Enter": "enter", "space": "space", ".": "full_stop"}
KEYS |= {"↓": "down", "→": "right", "←": "left", "↑": "up"}


def accuracies(ui):
    return [run.last.test_accuracy for run in ui.session.shown.charted]


async def answer(ui, topic):
    await ui.until(lambda: ui.session.queries.value(topic) is not None)
    return ui.session.queries.value(topic)


async def softmax_beats_least_squares(ui):
    first, _ = ui.session.shown.charted
    assert first.logits(5).min() < 0 and np.diff(accuracies(ui)) == pytest.approx(0.06, abs=0.015)


async def activations_beat_one_layer(ui):
    assert accuracies(ui) == pytest.approx([0.91, 0.94], abs=0.015)
    assert ui.run.info.parameters == 63_370


async def gradients_vanish(ui):
    norms = [layer.gradient_norm for layer in (await answer(ui, layers.REPORT)).layers]
    assert norms[0] < norms[-1] / 100 and ui.run.last.train_loss == pytest.approx(2.3, abs=0.01)


async def augmenting_cures_overfitting(ui):
    plain, cured = ui.session.shown.charted
    assert plain.last.train_loss < 0.01
    assert plain.last.test_loss > 1.1 * min(row.test_loss for row in plain.epochs)
    assert cured.last.test_loss < 0.7 * plain.last.test_loss
    assert "Overfitting" not in ui.text() and hint(cured) == ""


async def convolutions_bear_a_shift(ui):
    mlp, cnn = ui.session.shown.charted
    shifted = [
        float(re.search(rf"([\d.]+)% {run.settings.preset}", ui.text())[1]) for run in (mlp, cnn)
    ]
    assert shifted[0] < 40 and shifted[1] > 80
    assert (
        cnn.info.parameters < mlp.info.parameters and cnn.last.mistakes < 0.45 * mlp.last.mistakes
    )


async def a_mistake_lies_among_another_class(ui):
    browser = ui.session.browser
    nearest, _ = (await answer(ui, alike.EMBEDDINGS)).nearest("test", browser.sample, 6)
    assert (browser.training_part().labels[nearest] != browser.labels[browser.sample]).sum() > 3


async def three_steps_sketch_the_templates(ui):
    templates = (await answer(ui, layers.REPORT)).first_weights.reshape(10, -1)
    train = ui.session.browser.data.train
    means = np.array([train.images[train.labels == digit].mean(0).ravel() for digit in range(10)])
    likeness = np.corrcoef(templates, means - means.mean(0))[:10, 10:]
    assert likeness.diagonal().mean() > 0.7 and (likeness.argmax(1) == range(10)).all()


async def the_suggested_rate_is_better(ui):
    usual, suggested = accuracies(ui)
    assert usual == pytest.approx(0.90, abs=0.015) and suggested > 0.94


async def the_logits_part_what_the_pixels_mix(ui):
    def purity(places):
        labels = ui.run.labels[ui.app.screen.body._described.samples]
        is_pair = np.isin(labels, (4, 9))
        return KNeighborsClassifier(15).fit(places, labels).score(places[is_pair], labels[is_pair])

    layouts = {layer: places for (_, _, layer), places in ui.app.screen.body._remembered.items()}
    assert purity(layouts[0]) < 0.8 and purity(layouts[3]) > 0.9


async def an_attack_beats_noise(ui):
    aimed, unaimed = re.search(r"([\d.]+)% quick.*?([\d.]+)% noise", ui.text(), re.S).groups()
    assert float(aimed) < 35 and float(unaimed) > 90
    assert accuracies(ui) == pytest.approx([0.97], abs=0.01)


async def it_is_too_sure(ui):
    assert softmax(ui.run.logits(15), 1).max(1).mean() > 0.9 and ui.run.last.test_accuracy < 0.85


async def more_data_buys_less_and_less(ui):
    gains = np.diff([np.mean(each.validation) for each in ui.session.sweep.shown.combinations])
    assert gains[0] > gains[1] > 0


# What each lesson says of its runs, checked in their numbers.
CLAIMS = {
    "1": softmax_beats_least_squares,
    "2": activations_beat_one_layer,
    "3": gradients_vanish,
    "4": augmenting_cures_overfitting,
    "5": convolutions_bear_a_shift,
    "6": a_mistake_lies_among_another_class,
    "7": three_steps_sketch_the_templates,
    "8": the_suggested_rate_is_better,
    "9": the_logits_part_what_the_pixels_mix,
    "10": an_attack_beats_noise,
    "11": it_is_too_sure,
    "12": more_data_buys_less_and_less,
}


@pytest.mark.parametrize("number", LESSONS)
async def test_a_lesson_shows_what_the_page_says(cached_mnist, number):
    _, arguments = parse_arguments(shlex.split(re.search("mnist-tui (.*)", LESSONS[number])[1]))
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", LESSONS[number], re.M)
    assert len(rows) >= 2
    async with running(resolve(arguments.settings | {"threads": 1}), size=(80, 24)) as ui:
        for presses, watch in rows:
            before = ui.run
            for key, label in re.findall(r"`(.+?)`(?: to (\w+(?: \w+)?))?", presses):
                for _ in SPECS if label else "1":
                    await ui.press(*([KEYS[key]] if key in KEYS else key))
                    if label and label == getattr(SPECS.get(ui.app.focused.name), "label", ""):
                        break
            if presses.endswith("`r`"):
                await ui.until(lambda before=before: ui.run is not before)
            wanted = re.findall(r"\*\*(.+?)\*\*", watch)
            assert wanted
            for text in wanted:
                await ui.until(text)
        await CLAIMS[number](ui)
