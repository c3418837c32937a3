"""Runs that released versions stored. fixtures/README.md says how each was made."""

import hashlib
import json
import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import softmax

import mnist_tui
from mnist_tui.runs import curves
from mnist_tui.runs.hints import hint
from mnist_tui.runs.info import FORMAT
from mnist_tui.system.storage import cache_folder
from tests import released
from tests.support import lines, outcome, png, run_command


@pytest.fixture(scope="session")
def resnet_of_fixture(tmp_path_factory):
    file = tmp_path_factory.mktemp("released") / "resnet.safetensors"
    released.write_resnet(file)
    return file


@pytest.fixture
def opened(released_run, mnist, tmp_path, request):
    """Call it with a fixture's name. It puts back the files that the run was trained on."""
    images = mnist.train.images[:1000]
    labels = mnist.train.labels[:1000]

    def opened(name):
        folder = released_run(name)
        info = json.loads(folder.info_file.read_text())
        if name == "format-1-jfif":
            released.write_folders_with_jfif(tmp_path / "jfif", images, labels)
        elif name == "format-2-transfer":
            odd = labels % 2
            arrays = {"x_train": images[:24], "y_train": odd[:24]}
            np.savez(tmp_path / "few.npz", **arrays, x_test=images[24:32], y_test=odd[24:32])
            weights = shutil.copy(request.getfixturevalue("resnet_of_fixture"), tmp_path)
            with open(weights, "rb") as file:  # noqa: PTH123
                info["pretrained"] = hashlib.file_digest(file, "sha256").hexdigest()
        elif name == "format-3-masks":
            released.write_folders_with_masks(tmp_path / "masks", images, labels)
        elif name == "format-2-bfloat16":
            (tmp_path / "small_net.py").write_text(released.SMALL_MODEL)
        else:
            released.write_digit_folders(tmp_path / "digits", images, labels)
        info["created"] = datetime.now(UTC).isoformat()  # after its files, as it really was
        folder.info_file.write_text(json.dumps(info))
        return mnist_tui.open_run(name) if name != "format-2-bfloat16" else folder

    return opened


def add_a_photo(run, folder, mnist):
    """With the time of a file that was written after the run."""
    (file := folder / "new.png").write_bytes(png(mnist.test.images[2]))
    later = run.history.info.created.timestamp() + 5
    os.utime(file, (later, later))


@pytest.mark.parametrize(
    "name",
    [
        *("format-1-jfif", "format-2-shards", "format-2-fork", "format-2-transfer"),
        *("format-3-masks", "format-4-smoothed"),
    ],
)
def test_it_opens_whole_and_is_replayed_forked_exported_and_resumed(opened, name, tmp_path):
    run = opened(name)
    rows = run.epochs
    stored = outcome(run.history.folder)
    assert run.evaluate(epoch=1).loss == pytest.approx(rows[0].test_loss)
    test_files = [each.source for each in run.evaluate().samples]
    if name != "format-2-transfer":
        found = run.predict([each.file for each in test_files])
        assert found == pytest.approx(softmax(run.history.logits(len(rows)), 1), abs=1e-4)

    for ending in ("html", "py", "csv", "toml", "safetensors"):
        run.export(tmp_path / f"out.{ending}")
    exported = safetensors.numpy.load_file(tmp_path / "out.safetensors")
    assert all(each.tobytes() == stored["tensors"][f"model/{k}"] for k, each in exported.items())

    shutil.rmtree(run.folder / "kept", ignore_errors=True)
    fork = outcome(run.fork(epoch=1).history.folder)
    assert fork["losses"] == pytest.approx(stored["losses"], abs=1e-4)
    assert fork["tensors"].keys() >= stored["tensors"].keys()

    run.resume(len(rows) + 1)
    assert run.epochs[:-1] == rows and run.history.info.format == FORMAT
    assert run.audit(epoch=len(rows)) is not None and run.history.info.warning == ""


def test_a_smoothed_run_of_format_4_is_charted_with_what_it_has_even_once_resumed(opened):
    old = opened("format-4-smoothed")
    new = mnist_tui.train(**old.settings.in_use() | {"name": ""}).history
    for run in (old.history, old.resume(5).history):
        assert not curves.can_share_loss_axis([run, new])
        losses = [row.test_loss for row in run.epochs]
        assert curves.held_out(run, "loss", "test").values.tolist() == losses
        epochs, accuracies = curves.training(run, "accuracy", 0.01)
        assert (accuracies[0], epochs[-1]) == pytest.approx((4 / 9, len(run.epochs)))


def test_its_margins_still_go_with_their_files(opened, tmp_path):
    run = opened("format-2-shards")
    saved = safetensors.numpy.load_file(run.folder / "checkpoint.safetensors")
    total, count = saved["margins/validation"]
    files = sorted((tmp_path / "digits" / "val").glob("*/*.png"))
    labels = np.array([int(file.parent.name) for file in files])
    logits = np.log(run.predict(files))
    is_own = np.eye(3, dtype=bool)[labels]
    lead = logits[is_own] - np.where(is_own, -np.inf, logits).max(1)
    expected = {files[at] for at in np.flatnonzero((total + 3 * lead) / (count + 3) < 0)}

    def accused():
        return {each.source.file for each in run.audit() if each.split == "validation"}

    assert accused() == expected
    files[0].unlink()
    assert accused() == expected - {files[0]}


@pytest.mark.parametrize(
    ("name", "folder"), [("format-1-jfif", "jfif/1"), ("format-2-shards", "digits/train/1")]
)
def test_it_goes_on_after_a_photo_is_added_with_no_cache(opened, name, folder, tmp_path, mnist):
    run = opened(name)
    losses = outcome(run.history.folder)["losses"]
    add_a_photo(run, tmp_path / folder, mnist)
    assert not cache_folder().exists()
    assert outcome(run.fork(epoch=1).history.folder)["losses"] == pytest.approx(losses, abs=1e-4)


def test_it_knows_its_training_images_in_a_new_place(opened, tmp_path):
    run = opened("format-1-jfif")
    card = run.evaluate((tmp_path / "jfif").rename(tmp_path / "moved"))
    assert (card.images, card.seen) == (150 - 115, 115)


def test_an_own_model_that_was_trained_in_bfloat16_opens_and_says_to_train_again(
    opened, tmp_path, capsys, mnist
):
    folder = opened("format-2-bfloat16")
    model = f"{tmp_path}/small_net.py:Net"
    with pytest.warns(UserWarning, match="Train this run again"):
        run = mnist_tui.open_run(folder.name, model=model)
    expected = softmax(folder.logits(2)[:5], 1)
    assert run.predict(mnist.test.images[:5]) == pytest.approx(expected, abs=1e-4)
    assert "Train this run again" in lines(capsys, "runs")[0]["warning"]
    assert "Train this run again" in run_command(capsys, "evaluate", folder.name)[2]

    run.export(tmp_path / "train.py")
    assert "model = Net(classes=10, hidden=(8,))" in (tmp_path / "train.py").read_text()
    assert "Train this run again" in hint(run.resume(3).history)
    again = mnist_tui.train(**run.settings.in_use() | {"name": ""})
    assert again.history.info.warning == ""


def test_format_2_keeps_to_its_test_images_once_it_cannot_tell_the_rest(opened, tmp_path):
    run = opened("format-2-shards")
    shutil.copytree(tmp_path / "digits" / "test", tmp_path / "digits" / "train", dirs_exist_ok=True)
    next((tmp_path / "digits" / "train" / "0").iterdir()).unlink()
    card = run.evaluate(tmp_path / "digits" / "train")
    assert card.images <= 30 and "only its test images are scored" in card.notes[-1]


def test_format_1_knows_its_training_images_from_its_own_cache(opened, tmp_path):
    run = opened("format-1-jfif")
    run.evaluate()
    for file in [*cache_folder().rglob("*_sources.npy"), *cache_folder().rglob("folder")]:
        file.unlink()  # which leaves the cache as that version wrote it
    file = next((tmp_path / "jfif" / "0").glob("*.png"))
    file.rename(tmp_path / "jfif" / "1" / file.name)
    assert run.evaluate(tmp_path / "jfif").seen == 115
    shutil.rmtree(cache_folder())
    with pytest.raises(mnist_tui.InputError, match="can no longer tell"):
        run.evaluate(tmp_path / "jfif")
