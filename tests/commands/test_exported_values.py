"""The values in a run's report and TOML, against the run's stored logits and recipe."""

import re
import tomllib

import numpy as np

import mnist_tui

IMAGES = np.random.default_rng(0).integers(0, 256, (48, 6, 6), np.uint8)
CLASSES = np.array(["ant", "bee", "cat"])
LABELS = CLASSES[np.arange(48) % 3]
TRAIN = slice(0, 30)
TEST = slice(30, 48)


def trained(**settings):
    return mnist_tui.train(
        preset="tutorial",
        dataset=(IMAGES[TRAIN], LABELS[TRAIN], IMAGES[TEST], LABELS[TEST]),
        model="linear",
        device="cpu",
        precision="float32",
        threads=1,
        **settings,
    )


def first_logits(run):
    return np.load(run.folder / "logits" / "00001.npy")


def test_the_report_captions_each_mistake_with_its_truth_and_then_its_prediction(tmp_path):
    run = trained(epochs=1)
    run.export(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    captions = re.findall(r"(ant|bee|cat) → (ant|bee|cat)", page)
    pairs = zip(LABELS[TEST], CLASSES[first_logits(run).argmax(1)], strict=True)
    mistakes = [(truth, prediction) for truth, prediction in pairs if truth != prediction]
    assert mistakes
    assert sorted(captions) == sorted(mistakes)


def test_the_toml_of_an_edited_run_holds_its_starting_settings(tmp_path):
    fork = trained(epochs=2, lr=0.05).fork(epoch=1, lr=0.002)
    fork.export(tmp_path / "run.toml")
    text = (tmp_path / "run.toml").read_text(encoding="utf-8")
    assert tomllib.loads(text)["lr"] == 0.05
    assert "lr = 0.002 at step 1" in text
