"""The map, the attack, and confidence against accuracy."""

import numpy as np
import pytest
import torch
from sklearn.calibration import calibration_curve
from sklearn.neighbors import KNeighborsClassifier

from mnist_tui.analysis.calibration import Calibration
from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.layout import laid_out
from mnist_tui.data.splits import parts_of
from mnist_tui.drawing.map import cloud, key_to, letters_of
from mnist_tui.drawing.palette import Palette
from mnist_tui.inference.attack import attacked, under_attack
from mnist_tui.inference.mapping import describe
from mnist_tui.runs.events import completed
from mnist_tui.settings.definition import Settings
from tests.support import OWN_MODEL, stored, train
from tests.ui.driving import running


def result_of(work):
    return completed(work, lambda task, done: None)


def test_calibration_is_scikit_learns_where_every_band_is_full():
    random = np.random.default_rng(0)
    sure = random.uniform(0.5, 1, 3000)
    labels = (random.random(3000) > sure - 0.1).astype(int)
    found = Calibration.of(Evaluation(np.log(np.stack([sure, 1 - sure], 1)), labels, Settings()))
    accuracies, confidences = calibration_curve(labels == 0, sure, n_bins=10, strategy="uniform")
    assert found.accuracies == pytest.approx(accuracies)
    assert found.confidences == pytest.approx(confidences)
    assert found.confidence - found.accuracy == pytest.approx(0.1, abs=0.02)


def test_a_band_of_a_few_images_joins_another():
    sure = np.array([0.55] * 3 + [0.75] * 30 + [0.95] * 2)
    logits = np.log(np.stack([sure, 1 - sure], 1))
    found = Calibration.of(Evaluation(logits, np.zeros(35, int), Settings()))
    assert found.confidences == pytest.approx([sure.mean()])


def test_the_attack_on_a_linear_model_is_its_closed_form(small):
    run = stored(train(small.changed({"model": "linear"})).folder)
    model = run.model()
    test = parts_of(run.data())["test"]
    images, labels = test.images(), test.labels
    errors = torch.tensor(model.logits(images)).double().softmax(1).numpy() - np.eye(10)[labels]
    weights = next(model.network.parameters()).detach().numpy()
    expected = (images + 31 * np.sign(errors @ weights).reshape(images.shape)).clip(0, 255)
    assert (attacked(model, images, labels, 3) == expected).mean() > 0.9999  # 12% of 255 is 31

    aimed, unaimed = result_of(under_attack(model, test))
    assert aimed[0] == unaimed[0] == run.history.last.test_accuracy
    right = model.logits(expected.astype(np.uint8)).argmax(1) == labels
    assert aimed[3] == pytest.approx(right.mean(), abs=0.01) and unaimed[3] > aimed[3] + 0.4


@pytest.mark.parametrize("is_own", [False, True])
def test_a_layers_features_keep_its_distances_and_the_map_keeps_its_neighbours(
    small, tmp_path, is_own
):
    (tmp_path / "net.py").write_text(OWN_MODEL)
    settings = small.changed({"model": f"{tmp_path}/net.py:Net"}) if is_own else small
    run = stored(train(settings).folder)
    test = parts_of(run.data())["test"]
    logits = run.history.logits(3)
    last = result_of(describe(run.model(), test, -1))
    assert last.layers == ("pixels", "conv" if is_own else "dense 1", "logits")
    assert (last.predicted == logits.argmax(1)).all()
    distances = [np.linalg.norm(each - each[0], axis=1) for each in (last.features, logits)]
    assert distances[0] == pytest.approx(distances[1], abs=1e-3)

    places = laid_out(last.features)
    neighbours = KNeighborsClassifier().fit(places, last.predicted)
    assert neighbours.score(places, last.predicted) > 0.85
    earlier = result_of(describe(run.model(2 * 16), test, -1)).features
    assert (
        np.linalg.norm(laid_out(earlier, places) - places, axis=1).mean() < 0.15
    )  # of the map's width


@pytest.mark.parametrize("features", [np.zeros((50, 3)), np.eye(2), np.arange(5.0)[:, None]])
def test_any_features_can_be_laid_out(features):
    places = laid_out(features)
    assert places.shape == (len(features), 2) and places.min() >= 0 and places.max() <= 1


def test_a_map_reads_without_colour_and_hides_no_mistake():
    letters = letters_of(("cat", "cow", "dog"))
    places = np.array([(0, 0), (0, 0), (0, 0), (1, 1), (1, 0)])
    is_wrong = np.array([0, 0, 1, 0, 0], bool)
    top, bottom = cloud(places, np.array([0, 0, 1, 2, 0]), is_wrong, 4, letters, (3, 2), Palette())
    assert (top.plain, bottom.plain) == ("o▶◉", "  d")
    assert [bool(line.spans[0].style.reverse) for line in (top, bottom)] == [True, False]


async def test_the_map_goes_through_layers_and_epochs_and_a_click_chooses_a_point(small):
    run = train(small)
    async with running(folder=run.folder, size=(80, 24)) as ui:
        await ui.go("map")
        await ui.until(f"{run.last.mistakes} mistakes among 300")
        await ui.press("down")
        assert not run.evaluation(3).right[ui.session.browser.sample] and "✗" in ui.text()
        await ui.press("left", "left_square_bracket")
        await ui.until("Map · dense 1 · epoch 2")
        await ui.until(lambda: ui.app.screen.body._frame >= 6)
        await ui.click("111")
        assert "true 1 " in ui.text()


async def test_the_map_follows_training(small):
    async with running(small.changed({"epochs": 1000, "batch_size": 1, "lr": 0.001})) as ui:
        await ui.press("space")
        await ui.go("map")
        titles = set()
        await ui.until(lambda: titles.add(ui.app.screen.body.titles()[0]) or len(titles) > 3)
        assert all(title.startswith("Map") for title in titles)


async def test_an_attacked_image_is_never_shown_with_its_unattacked_answer(small):
    async with running(folder=train(small).folder) as ui:
        await ui.go("distort")
        await ui.until("predicted 7")
        ui.session.worker.send = lambda request: None
        await ui.press("up", "right")
        assert "attack 4%" in ui.text() and "predicted" not in ui.text()


def test_a_maps_key_says_how_many_classes_it_leaves_out():
    classes = tuple(f"kind_of_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
    key = "".join(map(str, key_to(classes, letters_of(classes), (28, 5), Palette())))
    assert "+12 more" in key and "…_a" in key
