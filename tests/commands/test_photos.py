"""Photos: the pretrained default, splits that keep repeats together, and what features serve."""

import csv
import io
import json
import math
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import safetensors
import safetensors.torch
import timm
import torch
from huggingface_hub import constants
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import mnist_tui
from mnist_tui.api.torch_datasets import unzipped
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Sizing
from mnist_tui.data.features import backbone, for_photos, hub
from mnist_tui.data.pictures import traits
from mnist_tui.data.pictures.duplicates import originals_among
from mnist_tui.data.splits import parts_of, training_positions
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.events import as_task, completed
from mnist_tui.runs.wording import result
from mnist_tui.settings.architectures import FOR_PHOTOS
from mnist_tui.settings.config import resolve
from mnist_tui.settings.definition import Settings
from mnist_tui.stored import StoredRun
from mnist_tui.system.storage import cache_folder
from mnist_tui.ui.session.form import SettingsForm
from tests import scenes
from tests.data.test_readers import as_text, write
from tests.renderings import render, uneven_light
from tests.scenes import Histogram, scene, second_shot, write_scenes
from tests.support import json_lines, lines, outcome, png, run_command, stored, train, write_folders
from tests.ui.driving import running


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return scenes.write_hub_cache(tmp_path_factory.mktemp("hub"))


@pytest.fixture
def downloaded(weights, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(weights.parents[3]))
    backbone._backbone.cache_clear()
    yield weights
    backbone._backbone.cache_clear()


@pytest.fixture
def histogram(downloaded, monkeypatch):
    monkeypatch.setattr(timm, "create_model", Histogram)
    Histogram.seen.clear()


@pytest.fixture
def root(tmp_path):
    return write_scenes(tmp_path / "photos", range(0, 180, 3))


def write_bursts(root):
    """Forty scenes, each shot three times, under names that don't tell."""
    names = iter(np.random.default_rng(0).permutation(120))
    scene_of = {}
    for number in range(40):
        image = scene(number, kind := ("warm", "cool")[number % 2])
        for shot in (image, second_shot(image), ImageOps.mirror(image)):
            scene_of[name := f"{kind}/{next(names)}.png"] = number
            write(root / name, png(np.asarray(shot)))
    return scene_of


def files_of(run):
    parts = parts_of(stored(run.history.folder).data(), run.settings)
    return {
        name: {part.source(at).file.as_posix() for at in range(len(part))}
        for name, part in parts.items()
    }


# The model


def test_photos_get_the_pretrained_network_and_each_is_looked_at_once(histogram, root, capsys):
    status, _, err = run_command(capsys, "train", "--dataset", root, "--epochs=5")
    run = mnist_tui.open_run("latest")
    assert status == 0 and "pretrained MobileNetV3" in err and "the 95% interval is" in err
    assert run.settings.model == f"timm:{FOR_PHOTOS}" and run.epochs[-1].test_accuracy == 1
    assert run.history.info.network.revision == hub.REVISIONS[FOR_PHOTOS]

    def trials():
        """Choosing the hardware tries three black images, which are not counted."""
        mnist_tui.train(dataset=root, epochs=1, seed=1).audit()
        return sum(Histogram.seen)

    assert trials() == 60
    (root / "warm" / "0.png").rename(root / "cool" / "moved.png")
    write_scenes(root, [1000])
    assert trials() == 61


def test_what_is_not_a_large_photo_keeps_the_cnn(histogram, tmp_path, mnist):
    digits = mnist.train.images[:20].repeat(6, 1).repeat(6, 2)
    write_folders(tmp_path / "digits", 255 - digits, np.arange(20) % 2)
    assert mnist_tui.train(dataset=tmp_path / "digits", epochs=1).settings.model == "global-cnn"
    assert not Histogram.seen


@pytest.mark.parametrize(("is_posed", "suits"), [(True, False), (False, True)])
def test_small_photos_suit_it_unless_their_pixels_tell_the_class(tmp_path, is_posed, suits):
    images = np.random.default_rng(0).integers(0, 150, (200, 32, 32, 3), np.uint8)
    if is_posed:
        images[::2, 8:24, 8:24] += 100
    np.savez(tmp_path / "d.npz", x=images, y=np.arange(200) % 2)
    sizing = Sizing(may_use_network=False)
    assert load_dataset(str(tmp_path / "d.npz"), sizing=sizing).about.suits_pretrained == suits


@pytest.mark.parametrize("asked", [{"size": (32,)}, {"is_grey": True}])
def test_an_array_of_small_photos_keeps_its_split_in_another_shape(histogram, tmp_path, asked):
    images = np.random.default_rng(0).integers(0, 150, (60, 80, 80, 3), np.uint8)
    np.savez(tmp_path / "d.npz", x=images, y=np.arange(60) % 2)

    usual = load_dataset(str(tmp_path / "d.npz"))
    reshaped = load_dataset(str(tmp_path / "d.npz"), sizing=Sizing(**asked))
    assert reshaped.about.has_network
    assert reshaped.test.keys.tolist() == usual.test.keys.tolist()


@pytest.mark.parametrize(("count", "suits"), [(20_000, True), (20_001, False)])
def test_a_cnn_takes_over_above_twenty_thousand_small_photos(count, suits):
    images = np.random.default_rng(0).integers(0, 256, (count, 24, 24, 3), np.uint8)
    assert traits.are_few_small_photos(images, np.arange(count) % 2) == suits


def test_a_flag_about_the_model_keeps_the_cnn_and_the_split(histogram, tmp_path):
    write_bursts(tmp_path / "d")
    cnn = mnist_tui.train(dataset=tmp_path / "d", augment=0, epochs=1, seed=3, validation=0.2)
    default = mnist_tui.train(dataset=tmp_path / "d", epochs=1, validation=0.2)
    assert (cnn.settings.model, default.settings.preset) == ("global-cnn", "photos")
    assert files_of(cnn) == files_of(default)
    assert (cnn.settings.label_smoothing, default.settings.label_smoothing) == (0.2, 0)


def test_the_form_takes_up_the_preset_for_photos(downloaded, root):
    chosen = {"dataset": str(root), "epochs": 4}
    form = SettingsForm(resolve(chosen), chosen)
    form.read_data().wait(60)
    form.suit_data()
    assert (form.texts["preset"], form.texts["optimizer"], form.settings.epochs) == (
        "photos",
        "sgd",
        4,
    )
    assert "MobileNetV3" in form.loader.news and form.read_data() is form.loader
    # The features came from a process of their own, and are those that timm gives.
    assert backbone._backbone.cache_info().currsize == 0
    images = form.loader.data.test.images
    found = completed(as_task("", for_photos.photo_features(images)), lambda *_: None)
    assert backbone._backbone.cache_info().currsize == 0
    overlay = {"file": str(downloaded)}
    network = timm.create_model(FOR_PHOTOS, True, pretrained_cfg_overlay=overlay, num_classes=0)
    expected = network.eval()(scenes.as_tensor(images)).detach().numpy()
    assert found == pytest.approx(expected, abs=2e-3, rel=1e-2)


def test_a_run_is_the_same_whether_or_not_its_features_were_stored(downloaded, tmp_path):
    root = write_scenes(tmp_path / "d", range(22))
    first = mnist_tui.train(dataset=root, epochs=2)
    (cache_folder() / "features.sqlite").write_text("damaged")
    second = mnist_tui.train(dataset=root, epochs=2, threads=1)
    assert outcome(first.history.folder) == outcome(second.history.folder)


def test_an_unknown_network_is_refused_with_a_suggestion(root):
    with pytest.raises(InputError, match=r"no pretrained resnet18\.a1_in1 \(did you mean"):
        mnist_tui.train(dataset=root, model="timm:resnet18.a1_in1", group=r"\d+")
    with pytest.raises(InputError, match="timm:NAME"):
        Settings(model="timm:hf-hub:someone/else")


# The network, or the lack of one


def train_with_hub(port, root, tmp_path):
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
    environment["HF_HOME"] = str(tmp_path / "hf")
    command = [sys.executable, "-m", "mnist_tui", "train", f"--dataset={root}", "--epochs=1"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_the_weights_are_downloaded_at_their_revision(weights, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("X-Repo-Commit", hub.REVISIONS[FOR_PHOTOS])
            self.send_header("ETag", '"0a1b"')
            self.send_header("Content-Length", str(weights.stat().st_size))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights.read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        said = train_with_hub(server.server_port, write_scenes(tmp_path / "d", range(8)), tmp_path)
        server.shutdown()
    assert "22 MB, from huggingface.co) is downloaded" in said
    wanted = f"/timm/{FOR_PHOTOS}/resolve/{hub.REVISIONS[FOR_PHOTOS]}/model.safetensors"
    assert set(asked) == {wanted} and mnist_tui.open_run("latest").settings.preset == "photos"


def test_a_download_that_fails_is_named_and_the_cnn_is_trained(root, capsys, monkeypatch):
    monkeypatch.setattr(hub, "_is_reachable", lambda: True)  # though nothing listens there
    status, _, err = run_command(capsys, "train", "--dataset", root, "--epochs=1")
    assert status == 0 and f"can't download {FOR_PHOTOS}" in err and "No network" not in err
    assert mnist_tui.open_run("latest").settings.model == "global-cnn"


def test_a_hub_that_never_answers_is_given_up_on(root, capsys, monkeypatch, weights):
    monkeypatch.setattr(hub, "PATIENCE_SECONDS", 0.2)
    hub._is_reachable.cache_clear()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        status, _, err = run_command(capsys, "train", "--dataset", root, "--epochs=1")
    assert status == 0 and err.startswith("No network") and "only copies and shots from one" in err
    assert mnist_tui.open_run("latest").settings.model == "global-cnn"

    # A copy of the weights serves from then on.
    monkeypatch.setattr(hub, "FOR_PHOTOS_SHA256", hub.checksum(weights))
    monkeypatch.setattr(timm, "create_model", Histogram)
    assert mnist_tui.train(dataset=root, weights=weights, epochs=1).settings.preset == "photos"
    assert mnist_tui.train(dataset=root, epochs=1).history.info.data.has_network
    backbone._backbone.cache_clear()


# The score


def test_repeated_shots_stay_on_one_side_even_after_a_clean_up(histogram, tmp_path):
    scene_of = write_bursts(tmp_path / "d")
    run = mnist_tui.train(dataset=tmp_path / "d", epochs=1, validation=0.2)
    before = files_of(run)
    found = {name: {scene_of[file] for file in files} for name, files in before.items()}
    assert {name: len(each) for name, each in found.items()} == {
        "train": 28,
        "validation": 6,
        "test": 6,
    }
    assert any(note.startswith("40 groups") for note in run.history.info.data.notes)

    gone = [file for file, number in scene_of.items() if number in sorted(found["train"])[:2]]
    for file in gone:
        (tmp_path / "d" / file).rename(tmp_path / file.replace("/", "-"))
    assert files_of(mnist_tui.train(dataset=tmp_path / "d", epochs=1))["test"] == before["test"]

    # The old run keeps its validation split, with no cache and no network to find groups by.
    for file in gone:
        (tmp_path / file.replace("/", "-")).rename(tmp_path / "d" / file)
    shutil.rmtree(cache_folder())
    constants.HF_HUB_CACHE = str(tmp_path)
    assert files_of(run) == before


@pytest.mark.parametrize(
    ("pattern", "group"),
    [
        ("p{n}_jpg.rf.{copy}a{n}.png", ""),
        ("patient{n}_view{copy}.png", r"patient(\d+)"),
        ("{copy}{n:03}.png", "Patient"),
    ],
)
def test_names_and_columns_give_groups(tmp_path, mnist, pattern, group):
    rows = [["file", "label", "patient"]]
    for at, image in enumerate(mnist.train.images[:160]):
        name = pattern.format(n=at // 4, copy=at % 4 + 1)
        write(tmp_path / "d" / name, png(image))
        rows.append([name, str(at // 4 % 2), str(at // 4)])
    write(tmp_path / "d" / "labels.csv", as_text(rows))
    run = mnist_tui.train(dataset=tmp_path / "d", group=group, model="linear", validation=10)
    patient_of = {name: patient for name, _, patient in rows}
    sizes = {
        name: (len(files), len({patient_of[file] for file in files}))
        for name, files in files_of(run).items()
    }
    assert sizes == {"train": (128, 32), "validation": (8, 2), "test": (24, 6)}


def surface(number, side=96):
    """A grey, mottled thing, as a camera above a production line sees it."""
    coarse = np.random.default_rng(number).integers(60, 160, (20, 20), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("border", [0, 40])
@pytest.mark.parametrize("flags", [{}, {"image_size": "20"}, {"image_size": "12"}])
def test_exposures_of_one_thing_are_grouped_with_no_network_and_no_names(border, flags):
    images = [
        ImageOps.expand(ImageEnhance.Brightness(surface(number)).enhance(light), border, 255)
        for light in (0.5, 1, 1.5)
        for number in range(40)
    ]
    run = mnist_tui.train(dataset=(images, np.arange(120) % 2), model="linear", epochs=1, **flags)
    things = {
        name: {int(file.removesuffix(".png")) % 40 for file in files}
        for name, files in files_of(run).items()
    }
    assert (len(things["train"]), len(things["test"])) == (34, 6)
    assert len(set(StoredRun(run.history).data().train.groups)) == 34


def test_digits_in_the_same_light_are_no_repeats(tmp_path, mnist):
    for digit in (0, 7):
        (folder := tmp_path / "d" / str(digit)).mkdir(parents=True)
        render(uneven_light, mnist.train.images[mnist.train.labels == digit][:30], folder)
    data = load_dataset(str(tmp_path / "d"), sizing=Sizing(may_use_network=False))
    assert len({*data.train.groups, *data.test.groups}) >= 55


def test_a_scratch_tells_a_fixed_cameras_photos_apart():
    sound = surface(0, 224)
    scratched = sound.copy()
    ImageDraw.Draw(scratched).line((100, 100, 110, 115), fill=0, width=2)
    sound.resize((150, 150)).save(resaved := io.BytesIO(), "JPEG", quality=70)
    copy = Image.open(resaved).resize(sound.size)
    assert originals_among([np.array([sound, scratched, copy])]).tolist() == [0, 1, 0]


def test_edited_copies_are_known_by_their_names_if_the_original_is_there(tmp_path, mnist):
    for number, image in enumerate(mnist.train.images[:40]):
        folder = tmp_path / "d" / str(number % 2)
        write(folder / f"{number}.png", png(image))
        write(folder / f"{number}_rot90.png", png(np.rot90(image)))
        write(folder / f"{number}-flip.png", png(image[::-1]))
        write(folder / f"new_aug_{number}.png", png(mnist.test.images[number]))
    assert "80 groups: 120 images" in load_dataset(str(tmp_path / "d")).about.notes[0]


def test_the_share_that_is_said_to_be_held_out_is_the_real_one(tmp_path, mnist):
    write_folders(tmp_path / "d", mnist.train.images[:40], np.arange(40) % 2)
    data = load_dataset(str(tmp_path / "d"), sizing=Sizing(group=r"^00(\d)"))
    assert len(data.test) == 10 and "25% of the data is held out" in data.about.notes[-1]


def test_a_sweep_trains_again_once_the_groups_have_changed(
    histogram, tmp_path, capsys, monkeypatch
):
    write_bursts(tmp_path / "d" / "train")
    write_scenes(tmp_path / "d" / "test", range(100, 104))
    words = "sweep", f"--dataset={tmp_path / 'd'}", "--preset=quick", "--seeds=1", "--jobs=1"
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
        assert run_command(capsys, *words)[0] == 0
    for _ in range(2):
        assert run_command(capsys, *words)[0] == 0
        assert len(store.summaries()) == 2


def test_validation_survives_a_clean_up_of_data_without_repeats(tmp_path, mnist):
    write_folders(tmp_path / "d", mnist.train.images[:120], np.arange(120) % 2)
    recipe = {"dataset": tmp_path / "d", "model": "linear", "epochs": 1, "validation": 20}
    before = files_of(mnist_tui.train(**recipe))
    (tmp_path / "d" / min(before["train"])).unlink()
    assert len(before["validation"] & files_of(mnist_tui.train(**recipe))["validation"]) >= 19


def test_validation_never_takes_the_last_group_of_a_class():
    labels = np.array([0] * 2 + [1] * 18)
    settings = Settings(validation=0.9)
    for seed in range(20):
        groups = np.random.default_rng(seed).integers(0, 2**63, 10, np.uint64).repeat(2)
        used, _ = training_positions(labels, groups, settings)
        assert labels[used].tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="no class has a group to spare"):
        training_positions(labels, labels, settings)


def test_a_pure_yellow_photo_is_known_after_jpeg_has_added_blue():
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[..., :2] = np.asarray(scene(0, "warm").resize((64, 64)))[..., :1] // 2 + 120
    resaved, other = pixels.copy(), pixels.copy()
    resaved[..., 2] = 5
    other[..., 2] = 40
    assert originals_among([np.array([pixels, resaved, other])]).tolist() == [0, 0, 2]


def test_a_group_that_matches_nothing_is_refused(tmp_path, splits):
    write_folders(tmp_path / "d", *splits["train"])
    with pytest.raises(InputError, match="group: writer is no column"):
        mnist_tui.train(dataset=tmp_path / "d", group="writer")


def test_twins_do_not_teach_validation_its_random_labels(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (200, 16, 16), np.uint8)
    labels = np.arange(200) % 2
    run = mnist_tui.train(
        dataset=(noise.repeat(2, 0), labels.repeat(2)), preset="quick", epochs=40, validation=0.3
    )
    assert run.epochs[-1].train_accuracy > 0.95 and run.epochs[-1].validation_accuracy < 0.7


def test_leaks_in_the_datas_own_split_are_counted_and_scored_apart(histogram, tmp_path, capsys):
    write_scenes(tmp_path / "d" / "train", range(40))
    write_scenes(tmp_path / "d" / "test", range(100, 106))
    scene(106, "warm").save(tmp_path / "d" / "test" / "cool" / "wrong.png")
    for number in (0, 2, 4):
        second_shot(scene(number, "warm")).save(
            tmp_path / "d" / "test" / "warm" / f"again{number}.png"
        )
    status, out, err = run_command(capsys, "train", "--dataset", tmp_path / "d", "--json")
    end = json_lines(out)[-1]
    assert (end["test_accuracy"], end["leaks"]) == (0.9, 3) and status == 0
    assert end["accuracy_without_leaks"] == pytest.approx(6 / 7)
    assert "3 of the 10 test images" in err and "training, it scores 85.71%" in err
    assert "Without the 3 test images" in mnist_tui.open_run("latest").evaluate().notes[0]


async def test_the_app_keeps_saying_that_the_test_set_leaks(small, tmp_path, mnist):
    images, labels = mnist.train.images[:300], mnist.train.labels[:300]
    np.savez(
        tmp_path / "d.npz",
        x_train=images[:200],
        y_train=labels[:200],
        x_test=images[:100],
        y_test=labels[:100],
    )
    settings = small.changed({"dataset": str(tmp_path / "d.npz")})
    async with running(folder=train(settings).folder, size=(80, 24)) as ui:
        await ui.until("Every test image repeats one in training")

    # Only the images that a run trains on can leak.
    fewer = train(settings.changed({"train_size": 50}))
    used = np.random.RandomState(0).permutation(200)[:50]
    assert f"Without the {(used < 100).sum()} test images" in result(fewer)


def test_evaluate_leaves_out_training_photos_that_were_saved_again(histogram, root, tmp_path):
    run = mnist_tui.train(dataset=root, epochs=3)
    new = write_scenes(tmp_path / "new", range(1000, 1006))
    for file in sorted(files_of(run)["train"])[::5]:
        Image.open(root / file).resize((200, 200)).save(
            (new / file).with_suffix(".jpg"), quality=90
        )
    card = run.evaluate(new)
    assert (card.images, card.seen) == (6, 11) and "11 of them re-saved" in card.notes[-1]


def test_evaluate_scores_mirrored_training_photos_both_ways(histogram, root, tmp_path):
    run = mnist_tui.train(dataset=root, epochs=3)
    new = write_scenes(tmp_path / "new", range(1000, 1005))
    (new / "warm" / "1000.png").rename(new / "cool" / "1000.png")
    for file in sorted(files_of(run)["train"])[::10]:
        ImageOps.mirror(Image.open(root / file)).save(new / file)
    card = run.evaluate(new)
    assert card.images == 11 and "6 lookalikes" in card.notes[-1] and "80.00%" in card.notes[-1]


def test_the_audit_does_not_condemn_a_class_that_is_one_burst(histogram, root):
    for at in range(10):
        shot = scene(7, "other").crop((at, 0, 132, 132 - at)).resize((132, 132))
        write(root / "other" / f"{at}.png", png(np.asarray(shot)))
    findings = mnist_tui.train(dataset=root, epochs=1).audit()
    assert {each.finding for each in findings if each.label == "other"} == {"duplicate", "leak"}


def test_the_audit_finds_edited_copies_blanks_strays_and_wrong_labels(histogram, root):
    for number, (name, edit) in zip((6, 12, 18), scenes.EDITS.items(), strict=True):
        edit(scene(number, "warm")).save(root / "warm" / f"{name}.png")
    scene(24, "warm").resize((200, 200)).save(root / "warm" / "larger.png")
    Image.new("RGB", (132, 132), (9, 9, 9)).save(root / "cool" / "dark.png")
    scene(5, "other").save(root / "cool" / "stray.png")
    scene(2, "warm").save(root / "cool" / "wrong.png")

    findings = mnist_tui.train(dataset=root, epochs=1).audit()
    pairs = {(each.source.file.stem, each.twin.file.stem) for each in findings if each.twin}
    assert set(map(frozenset, pairs)) == set(
        map(frozenset, [("crop", "6"), ("mirror", "12"), ("bright", "18"), ("24", "larger")])
    )
    assert {("crop", "6"), ("24", "larger")} <= pairs  # the larger is the one to keep
    odd = {
        each.finding: each.source.file.stem
        for each in findings
        if each.finding in ("blank", "stray")
    }
    assert odd == {"blank": "dark", "stray": "stray"}
    assert (findings[0].source.file.stem, findings[0].suggested) == ("wrong", "warm")


def test_a_photo_like_nothing_in_training_is_marked(histogram, root, tmp_path, capsys):
    mnist_tui.train(dataset=root, epochs=3)
    asked = write_scenes(tmp_path / "asked", range(1000, 1040))
    scene(7, "other").save(asked / "other.png")
    scene(8, "warm").convert("L").save(asked / "grey.png")
    marks = {line["file"]: line["unfamiliar"] for line in lines(capsys, "predict", "latest", asked)}
    assert marks.pop(str(asked / "other.png")) and marks.pop(str(asked / "grey.png"))
    assert sum(marks.values()) <= 2

    table = tmp_path / "out.csv"
    run_command(capsys, "predict", "latest", asked / "other.png", "--output", table, "--confidence")
    (row,) = csv.DictReader(table.read_text().splitlines())
    top = mnist_tui.open_run("latest").predict(asked / "other.png").max()
    assert (float(row["Confidence"]), row["Unfamiliar"]) == (pytest.approx(top, abs=1e-4), "true")


def test_photos_are_marked_though_some_files_and_the_weights_have_gone(
    histogram, downloaded, root, tmp_path
):
    own_copy = shutil.copy(downloaded, tmp_path / "weights.safetensors")
    run = mnist_tui.train(dataset=root, weights=own_copy, epochs=1)
    own_copy.unlink()
    for name in sorted(files_of(run)["train"])[:3]:
        (root / name).unlink()
    shutil.rmtree(cache_folder() / "arrays")
    scene(7, "other").save(tmp_path / "other.png")
    (answer,), _ = run.read(tmp_path / "other.png")
    assert answer.unfamiliar


# Taking it away


def by_the_metadata(file, weights, pictures):
    """All that this knows of the run is in its exported file."""
    with safetensors.safe_open(file, "pt") as opened:
        about = {
            k: json.loads(v) for k, v in opened.metadata().items() if k not in ("format", "weights")
        }
    frozen = about["architecture"]["network"]
    overlay = {"file": str(weights)}
    network = timm.create_model(
        frozen["name"], True, pretrained_cfg_overlay=overlay, **frozen["options"]
    )
    head = torch.nn.Sequential(
        *(eval(each, {"nn": torch.nn}) for each in about["architecture"]["layers"])
    )
    head.load_state_dict(safetensors.torch.load_file(file))
    _, height, width = about["shape"]
    assert "exif_transpose" in about["preparation"]["orientation"]
    draft, _, longest = map(int, re.findall(r"\d+", about["preparation"]["shrinking"]))
    upright = []
    for image in map(Image.open, pictures):
        image.draft(None, (draft, draft))
        image = image.reduce(math.ceil(max(image.size) / longest))
        upright.append(ImageOps.exif_transpose(image).convert("RGB"))
    pixels = np.array([each.resize((width, height), Image.Resampling.BILINEAR) for each in upright])
    scaled = (pixels - about["scaling"]["mean"]) / about["scaling"]["deviation"]
    images = (
        torch.tensor((scaled - frozen["mean"]) / frozen["deviation"]).permute(0, 3, 1, 2).float()
    )
    images = torch.nn.functional.interpolate(images, frozen["size"], mode="bilinear")
    if "forward_features" in frozen["features"]:
        tokens = network.eval().forward_features(images)
        features = torch.cat([tokens[:, 0], tokens[:, network.num_prefix_tokens :].mean(1)], 1)
    else:
        features = network.eval()(images)
    return head.eval()(features).softmax(1).detach().numpy()


@pytest.mark.parametrize("name", [FOR_PHOTOS, "test_vit.r160_in1k"])
def test_the_exports_give_what_predict_does(downloaded, tmp_path, name, monkeypatch):
    weights = downloaded
    if name != FOR_PHOTOS:
        weights = tmp_path / "vit.safetensors"
        safetensors.torch.save_file(timm.create_model(name).state_dict(), weights)
    write_scenes(tmp_path / "d" / "train", range(12))
    write_scenes(tmp_path / "d" / "test", range(12, 16))
    exif = Image.Exif()
    exif[274] = 6
    scene(20, "warm").rotate(90).save(tmp_path / "d" / "test" / "warm" / "turned.png", exif=exif)
    run = mnist_tui.train(dataset=tmp_path / "d", model=f"timm:{name}", weights=weights, epochs=20)
    pictures = sorted((tmp_path / "d" / "test").glob("*/*.png"))
    expected = run.predict(pictures)
    run.export(head := tmp_path / "head.safetensors")
    grainy = np.tile(scene(50, "warm").resize((40, 40)), (60, 80, 1))
    Image.fromarray(grainy).save(large := tmp_path / "large.jpg")
    found = by_the_metadata(head, weights, [*pictures, large])
    assert found == pytest.approx(np.vstack([expected, run.predict(large)]), abs=1e-3)

    run.export(tmp_path / "train.py")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: str(weights))
    script = runpy.run_path(str(tmp_path / "train.py"))
    (net := script["Net"]()).load_state_dict(safetensors.torch.load_file(head))
    features, _ = script["load"](tmp_path / "d" / "test")
    assert net.eval()(features).softmax(1).detach().numpy() == pytest.approx(expected, abs=1e-3)


def test_the_exported_line_that_makes_the_network_asks_for_the_runs_revision(
    downloaded, tmp_path, monkeypatch
):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)  # and only that revision is cached
    run = mnist_tui.train(dataset=write_scenes(tmp_path / "d", range(4)), epochs=1)
    run.export(tmp_path / "head.safetensors")
    with safetensors.safe_open(tmp_path / "head.safetensors", "pt") as opened:
        about = json.loads(opened.metadata()["architecture"])["network"]
    network = eval(about["create"], {"timm": timm, "options": about["options"]})
    expected = safetensors.torch.load_file(downloaded)["conv_stem.weight"]
    assert torch.equal(network.conv_stem.weight, expected)


def test_python_takes_pil_images_paths_and_torch_datasets(tmp_path):
    from torchvision import datasets, transforms

    root = write_scenes(tmp_path / "d", range(20))
    folder = datasets.ImageFolder(root)
    paths = [path for path, _ in folder.samples]
    labels = [folder.classes[label] for label in folder.targets]
    images = [Image.open(path) for path in paths]
    tensors = datasets.ImageFolder(root, transforms.ToTensor())
    recipe = {"model": "linear", "epochs": 2, "image_size": "16"}
    runs = [
        mnist_tui.train(dataset=each, **recipe)
        for each in (root, (paths, labels), (images, labels), folder, tensors)
    ]
    assert {run.classes for run in runs} == {("cool", "warm")}
    assert len({frozenset(stored(run.history.folder).data().test.keys) for run in runs}) == 1

    run = runs[0]
    expected = run.predict(paths)
    assert run.predict(images[0]) == pytest.approx(expected[:1], abs=1e-5)
    assert run.predict(folder) == pytest.approx(expected, abs=1e-5)
    palette = images[0].resize((50, 70)).quantize(64)
    assert run.predict([palette]) == pytest.approx(run.predict([palette.convert("RGB")]))
    for given in ((paths, labels), (images, labels), folder):
        card = run.evaluate(given)
        assert (card.images, card.seen) == (4, 16)
    assert run.evaluate(torch.utils.data.ConcatDataset([folder])).images == 4

    assert run.predict(np.asarray(images[0])) == pytest.approx(expected[:1], abs=1e-5)
    assert run.predict(np.asarray(images[0])[..., :1]).shape == (1, 2)
    assert run.predict(iter(images)) == pytest.approx(expected, abs=1e-5)
    unlabelled = torch.utils.data.Subset(images, [1, 2])
    assert run.predict(unlabelled) == pytest.approx(expected[1:3], abs=1e-5)
    for given, why in (
        (tensors[0][0], "one colour image or three"),
        (torch.utils.data.DataLoader(tensors), r"give its \.dataset"),
        (np.zeros((64, 64), np.uint8), "Give one as 1×H×W"),
        (Image.new("RGB", (0, 0)), "no pixels"),
        ([root, paths[0]], "is a folder"),
    ):
        with pytest.raises(InputError, match=why):
            run.predict(given)


def test_each_dataset_inside_another_names_its_own_classes(tmp_path):
    from torchvision.datasets import ImageFolder

    for place in ("a/cool", "a/other", "b/other", "b/warm"):
        for number in range(3):
            image = scene(number + 10 * len(place), place[2:])
            write(tmp_path / place / f"{number}.png", png(np.asarray(image)))
    both = ImageFolder(tmp_path / "a") + ImageFolder(tmp_path / "b")
    _, labels = unzipped(torch.utils.data.Subset(both, [11, 0, 3, 6]))
    assert labels.tolist() == ["warm", "cool", "other", "other"]


def test_paths_from_python_are_used_wherever_they_lie(tmp_path, mnist):
    homes = ["__MACOSX/{}.png", "a/b/c/d/e/f/g/h/i/j/{}.png", "{}.dat", "{}.png"]
    paths = [tmp_path / "d" / homes[at % 4].format(at) for at in range(20)]
    for path, image in zip(paths, mnist.train.images, strict=False):
        write(path, png(image))
    run = mnist_tui.train(dataset=(paths, np.arange(20) % 2), model="linear", epochs=1)
    assert sum(map(len, files_of(run).values())) == 20


def test_pictures_from_python_keep_the_paths_that_tell_their_groups(tmp_path, mnist):
    from torchvision import datasets

    paths = [
        tmp_path / "d" / label / folder / f"patient{at // 4}" / f"{at}.png"
        for at, (label, folder) in enumerate([("a", "test")] * 20 + [("b", ".masks")] * 20)
    ]
    for path, image in zip(paths, mnist.train.images, strict=False):
        write(path, png(image))
    given_twice = ([*paths, paths[0]], ["a"] * 20 + ["b"] * 20 + ["a"])
    for given, count in ((given_twice, 41), (datasets.ImageFolder(tmp_path / "d"), 40)):
        run = mnist_tui.train(dataset=given, group=r"patient(\d+)", model="linear", epochs=1)
        files = files_of(run)
        trained, tested = ({f.split("/")[-2] for f in files[split]} for split in ("train", "test"))
        assert len(files["train"]) + len(files["test"]) == count
        assert (len(trained), len(tested)) == (8, 2) and not trained & tested
