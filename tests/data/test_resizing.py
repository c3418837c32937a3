"""Resizing gives the same pixels on any CPU, and a run knows its data however that was rounded."""

import shutil

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image, ImageOps

import mnist_tui
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import WITH_ACCOUNT, Input, Sizing
from mnist_tui.data.pictures import conversion
from mnist_tui.errors import InputError
from mnist_tui.stored import StoredRun
from mnist_tui.system.storage import cache_folder
from tests.support import run_command, write_folders

RECIPE = {"preset": "tutorial", "hidden": "8", "epochs": 1, "image_size": "20x15"}


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture
def photos(tmp_path):
    images = noise(60, 50, 70, 3)
    labels = np.arange(60) % 2
    write_folders(tmp_path / "photos" / "train", images[:40], labels[:40])
    write_folders(tmp_path / "photos" / "test", images[40:], labels[40:])
    return tmp_path / "photos"


@pytest.mark.parametrize("size", [(20, 15), (90, 15), (70, 64), (70, 50), (1, 1)])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("colours", [(), (3,)])
def test_a_batch_gets_the_very_pixels_that_pillow_gives_each_picture(colours, mode, size):
    images = noise(5, 50, 70, *colours)
    width, height = size
    pictures = (Image.fromarray(each).convert(mode) for each in images)
    # Given both sides at once, Pillow chooses which to resize first.
    narrowed = (each.resize((width, 50), Image.Resampling.BILINEAR) for each in pictures)
    expected = [each.resize(size, Image.Resampling.BILINEAR) for each in narrowed]

    found = conversion.to_frames(images, Input(len(mode), height, width))
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("form", ["pictures", "arrays"])
def test_an_earlier_reading_still_resizes_in_floating_point(photos, tmp_path, form):
    images = noise(60, 50, 70, 3)
    path = photos
    if form == "arrays":
        path = tmp_path / "photos.npz"
        labels = np.arange(60) % 2
        np.savez(
            path, x_train=images[:40], y_train=labels[:40], x_test=images[40:], y_test=labels[40:]
        )
    planes = torch.tensor(images).permute(0, 3, 1, 2).double()
    exact = torch.nn.functional.interpolate(planes, (15, 20), mode="bilinear", antialias=True)
    data = load_dataset(str(path), sizing=Sizing(size=(20, 15), reading=WITH_ACCOUNT))

    expected = exact.permute(0, 2, 3, 1).numpy()[40::2]
    assert np.abs(data.test.images[data.test.labels == 0] - expected).max() < 0.501


def trained_on_another_cpu(dataset, monkeypatch):
    """Its resized pixels were rounded otherwise, and its cache stayed behind."""
    resize = conversion._by_pillow
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "_by_pillow", lambda images, to: resize(images, to) | 1)
        run = mnist_tui.train(dataset=dataset, **RECIPE)
    shutil.rmtree(cache_folder())
    return run


@pytest.fixture
def run_from_another_cpu(photos, monkeypatch):
    return trained_on_another_cpu(photos, monkeypatch)


def test_a_run_from_another_cpu_finds_its_files_unchanged(run_from_another_cpu):
    assert StoredRun(run_from_another_cpu.history).note_on_changes() == ""
    assert len(run_from_another_cpu.resume(epochs=2).epochs) == 2


def test_it_goes_on_after_a_picture_is_added(run_from_another_cpu, photos):
    Image.fromarray(255 - noise(50, 70, 3)).save(photos / "train" / "0" / "new.png")

    assert "(1 image added)" in StoredRun(run_from_another_cpu.history).note_on_changes()
    assert len(run_from_another_cpu.resume(epochs=2).epochs) == 2


def test_it_is_refused_once_a_single_pixel_is_edited(run_from_another_cpu, photos):
    file = min((photos / "train" / "0").iterdir())
    pixels = np.array(Image.open(file))
    pixels[0, 0] ^= 1
    Image.fromarray(pixels).save(file)

    with pytest.raises(InputError, match="1 image added, 1 image gone"):
        run_from_another_cpu.resume(epochs=2)


@pytest.fixture
def mixed(tmp_path):
    """Only its validation pictures need resizing."""
    labels = np.arange(20) % 2
    images = noise(40, 15, 20)
    write_folders(tmp_path / "mixed" / "train", images[:20], labels)
    write_folders(tmp_path / "mixed" / "test", images[20:], labels)
    write_folders(tmp_path / "mixed" / "val", noise(20, 50, 70), labels)
    return tmp_path / "mixed"


def test_a_change_of_rounding_in_the_validation_split_alone_is_no_change(mixed, monkeypatch):
    run = trained_on_another_cpu(mixed, monkeypatch)
    assert StoredRun(run.history).note_on_changes() == ""


def data_that_differs(capsys, *runs):
    """The rows on data that `compare` gives, had an earlier version stored the runs."""
    for run in runs:
        info = run.history.info
        run.history.folder.write_info(replace(info, data=replace(info.data, reading=WITH_ACCOUNT)))
    status, said, _ = run_command(capsys, "compare", *(run.name for run in runs))
    assert status == 0
    return [line.split()[0] for line in said.splitlines() if "fingerprint" in line]


@pytest.mark.parametrize("dataset", ["photos", "mixed"])
def test_compare_takes_no_rounding_for_other_data(dataset, request, tmp_path, monkeypatch, capsys):
    root = request.getfixturevalue(dataset)
    there = trained_on_another_cpu(root, monkeypatch)
    here = mnist_tui.train(dataset=shutil.copytree(root, tmp_path / "copy"), **RECIPE)

    assert data_that_differs(capsys, there, here) == []


def test_compare_names_only_the_split_that_differs(photos, monkeypatch, capsys):
    write_folders(photos / "val", 255 - noise(20, 50, 70, 3), np.arange(20) % 2)
    there = trained_on_another_cpu(photos, monkeypatch)
    min((photos / "val" / "0").iterdir()).unlink()
    here = mnist_tui.train(dataset=photos, **RECIPE)

    assert data_that_differs(capsys, there, here) == ["validation-data"]


def test_a_change_to_the_test_split_is_none_to_the_training_data(photos, monkeypatch, capsys):
    there = trained_on_another_cpu(photos, monkeypatch)
    min((photos / "test" / "0").iterdir()).unlink()
    here = mnist_tui.train(dataset=photos, **RECIPE)

    assert data_that_differs(capsys, there, here) == []


def test_compare_sees_that_two_versions_read_one_file_differently(tmp_path, monkeypatch, capsys):
    images = noise(140, 15, 20) / 255
    images[:3, 0, 0] = 300
    labels = np.arange(140) % 2
    file = tmp_path / "strays.npz"
    np.savez(
        file,
        x_train=images[:120],
        y_train=labels[:120],
        x_test=noise(20, 15, 20),
        y_test=labels[120:],
    )
    with monkeypatch.context() as patch:
        patch.setattr(Sizing, "of", lambda settings: Sizing(reading=WITH_ACCOUNT))
        before = mnist_tui.train(dataset=file, **RECIPE)
    after = mnist_tui.train(dataset=file, **RECIPE)

    assert "training-data" in run_command(capsys, "compare", before.name, after.name)[1]


def test_small_pictures_that_are_shrunk_further_do_not_become_copies(tmp_path):
    framed = (ImageOps.expand(Image.fromarray(each), 10, 255) for each in noise(60, 20, 20))
    write_folders(tmp_path / "framed", np.array(list(framed)), np.arange(60) % 2)

    data = load_dataset(str(tmp_path / "framed"), sizing=Sizing(size=(8,)))
    assert len({*data.train.groups, *data.test.groups}) == 60
