"""Datasets laid out as people publish them."""

import io
import json
import pickle
import shutil
import tarfile
import zipfile

import numpy as np
import pillow_heif
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from mnist_tui.data import cache
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import Sizing
from mnist_tui.data.formats import archives
from mnist_tui.data.pictures import parallel_decoding, shape
from mnist_tui.data.pictures.opening import read_picture
from mnist_tui.errors import InputError
from tests.data.test_readers import PIXELS, as_text, assert_holds, pairs, rows_of, write
from tests.support import idx_bytes, png, write_folders


def laid_out(root, splits, **places):
    for split, place in places.items():
        write_folders(root / place, *splits[split])
    return root


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("training_set", "test_set"),
        ("archive/data/Train", "archive/data/TestSet"),
        ("train/images", "val/images"),
        ("trainset", "testset"),
    ],
)
def test_splits_are_found_under_wrappers_and_any_spelling(tmp_path, splits, train, test):
    assert_holds(laid_out(tmp_path / "d", splits, train=train, test=test), splits)


def test_loose_examples_are_not_a_class(tmp_path, splits):
    root = laid_out(tmp_path / "d", splits, train="Dataset")
    write(root / "Examples" / "0.png", png(splits["test"][0][0]))
    about = load_dataset(str(root)).about
    assert (
        about.classes == tuple("0123456789")
        and "1 picture outside the labelled splits (Examples/0.png)" in about.notes[0]
    )


def test_a_class_may_be_called_train(tmp_path, splits):
    images, labels = splits["train"]
    write_folders(tmp_path / "d", images, np.array(["bus", "car", "train"])[labels % 3])
    assert load_dataset(str(tmp_path / "d")).about.classes == ("bus", "car", "train")


def test_two_plausible_readings_are_both_shown_and_either_can_be_had(tmp_path, splits):
    root = laid_out(tmp_path / "d", splits, train="day", test="night")
    with pytest.raises(InputError, match="could be day, night; or 0, 1, 2"):
        load_dataset(str(root))
    assert len(load_dataset(str(root / "day")).about.classes) == 10
    assert load_dataset(str(shutil.move(root, tmp_path / "train"))).about.classes == (
        "day",
        "night",
    )


def test_two_editions_of_a_dataset_are_not_two_classes(tmp_path, splits):
    for edition in ("small", "large"):
        laid_out(tmp_path / "d" / edition, splits, train="Training", test="Test")
    with pytest.raises(InputError, match="name the folder that holds them, such as large"):
        load_dataset(str(tmp_path / "d"))


def test_splits_without_classes_are_not_taken_for_classes(tmp_path, splits):
    for split, (images, _) in splits.items():
        write_folders(tmp_path / "d", images, [f"{split}_images"] * len(images))
    with pytest.raises(InputError, match="no folder for each class"):
        load_dataset(str(tmp_path / "d"))


def test_a_validation_split_and_leaks_are_found(tmp_path, splits, mnist):
    splits["valid"] = mnist.train.images[100:130], mnist.train.labels[100:130]
    root = laid_out(tmp_path / "d", splits, train="train", test="test", valid="valid")
    data = assert_holds(root, splits)
    assert pairs(data.validation.images, data.validation.labels) == pairs(*splits["valid"])
    write(root / "test" / "5" / "copy.png", png(splits["train"][0][0]))
    assert (
        "1 of the 21 test images are in the training set" in load_dataset(str(root)).about.notes[-1]
    )


def test_a_few_unreadable_pictures_are_all_named_and_many_are_refused(tmp_path, splits):
    root = laid_out(tmp_path / "d", splits, train="train", test="test")
    write(root / "train" / "3" / "a.png", ""), write(root / "train" / "8" / "b.jpg", "text")
    assert all(name in assert_holds(root, splits).about.notes[0] for name in ("a.png", "b.jpg"))
    write(root / "train" / "8" / "c.png", "version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=r"over 3% .* git lfs pull"):
        load_dataset(str(root))


def test_many_processes_decode_what_one_does(tmp_path, splits, monkeypatch):
    monkeypatch.setattr(parallel_decoding, "WORTH_PROCESSES", 1)
    monkeypatch.setattr(parallel_decoding, "core_count", lambda: 2)
    assert_holds(laid_out(tmp_path / "d", splits, train="train", test="test"), splits)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_read_and_leaves_nothing_unpacked(tmp_path, splits, home, kind):
    laid_out(tmp_path / "d", splits, train="train", test="test")
    assert_holds(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "d"), splits)
    assert not list(home.rglob("*.png"))


@pytest.mark.parametrize("name", ["../up.png", "a/../../../up.png", "..\\up.png", "{}/up.png"])
def test_nothing_in_an_archive_lands_outside(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), b"x")
    with pytest.raises(InputError, match="would land outside"):
        load_dataset(str(tmp_path / "d.zip"))
    assert not list(tmp_path.rglob("up.png"))


def test_links_in_an_archive_are_not_followed_and_its_size_is_limited(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "d.tar", "w") as archive:
        link = tarfile.TarInfo("out")
        file = tarfile.TarInfo("out/up.png")
        link.type = tarfile.SYMTYPE
        link.linkname = str(tmp_path)
        file.size = 100
        archive.addfile(link), archive.addfile(file, io.BytesIO(bytes(100)))
    with pytest.raises(InputError, match="a single class"):
        load_dataset(str(tmp_path / "d.tar"))
    assert not (tmp_path / "up.png").exists()
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 99)
    with pytest.raises(InputError, match="too large once unpacked"):
        load_dataset(str(tmp_path / "d.tar"))


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("k-{}-imgs.npz", "k-{}-labels.npz"),
        ("X_{}.npy", "y_{}.npy"),
        ("{}/images.npy", "{}/labels.npy"),
        ("X_digits_{}-idx3-ubyte.gz", "y_digits_{}-idx1-ubyte.gz"),
        ("{}_data.bin", "{}_targets.bin"),
    ],
)
def test_images_and_labels_in_separate_files(tmp_path, splits, images, labels):
    for split, arrays in splits.items():
        for pattern, array in zip((images, labels), arrays, strict=True):
            file = write(tmp_path / "d" / pattern.format(split), idx_bytes(array))
            {".npz": np.savez, ".npy": np.save}.get(file.suffix, lambda *_: None)(file, array)
    assert_holds(tmp_path / "d", splits)
    assert_holds(tmp_path / "d" / images.format("train"), splits)


def test_one_split_of_idx_alone_and_emnists_mapping(tmp_path, splits):
    for part, array in zip(("images-idx3", "labels-idx1"), splits["train"], strict=True):
        write(tmp_path / "d" / f"emnist-mine-test-{part}-ubyte", idx_bytes(array))
    write(tmp_path / "d" / "emnist-mine-mapping.txt", "".join(f"{n} {97 + n}\n" for n in range(10)))
    data = load_dataset(str(tmp_path / "d"))
    assert data.about.classes == tuple("abcdefghij")
    assert len(data.train) + len(data.test) == 60


def test_parquet_with_named_labels(tmp_path, splits):
    features = {"info": {"features": {"label": {"names": list("abcdefghij")}}}}
    (tmp_path / "d" / "data").mkdir(parents=True)
    for split, (images, labels) in splits.items():
        columns = {"img": [{"bytes": png(each), "path": None} for each in images], "label": labels}
        table = pa.table(columns, metadata={"huggingface": json.dumps(features)})
        parquet.write_table(table, tmp_path / "d" / "data" / f"{split}-00000-of-00001.parquet")
    assert assert_holds(tmp_path / "d", splits).about.classes == tuple("abcdefghij")


TABLES = {
    "paths": ("file,label,split", "img/{n}.png,{label},{split}"),
    "ids": ("\ufeffId;Usage;Digit;Writer", "{n};{split};{label};w{label}{n}"),
    "no header": ("", "{n}.png\t{label}\t{split}"),
    "one-hot": ("filename, set, " + ", ".join("0123456789"), "{n}.png, {split}, {hot}"),
}


@pytest.mark.parametrize("form", TABLES)
def test_pictures_with_a_table_of_labels(tmp_path, splits, form):
    header, pattern = TABLES[form]
    lines = [header]
    for split, arrays in splits.items():
        for image, label in zip(*arrays, strict=True):
            write(tmp_path / "d" / "img" / f"{len(lines)}.png", png(image))
            hot = ", ".join(str(int(each == label)) for each in range(10))
            lines.append(pattern.format(n=len(lines), label=label, split=split, hot=hot))
    table = write(tmp_path / "d" / "labels.csv", "\r\n".join(lines))
    assert_holds(tmp_path / "d", splits), assert_holds(table, splits)


def test_one_odd_cell_does_not_cost_a_table_its_splits(tmp_path, splits):
    lines = ["file,label,split", "odd.png,1,extra"]
    write(tmp_path / "d" / "odd.png", png(splits["test"][0][0]))
    for split, arrays in splits.items():
        for image, label in zip(*arrays, strict=True):
            write(tmp_path / "d" / f"{len(lines)}.png", png(image))
            lines.append(f"{len(lines)}.png,{label},{split}")
    write(
        tmp_path / "d" / "labels.csv",
        "\n".join([*lines, "Collected in May"]).replace(",7,", ",７,", 1),
    )
    assert (
        "no known split (labels.csv, line 2: 'extra')"
        in assert_holds(tmp_path / "d", splits).about.notes[0]
    )


def test_row_numbers_are_not_taken_for_file_names(tmp_path, splits):
    lines = [",image_id,x,y,Class ID,is_train"]
    names = iter(np.random.default_rng(0).permutation(80))
    for split, arrays in splits.items():
        for image, label in zip(*arrays, strict=True):
            write(tmp_path / "d" / "images" / f"{(name := next(names))}.png", png(image))
            lines.append(f"{len(lines) - 1},{name},1,{name % 3},{label},{int(split == 'train')}")
    write(tmp_path / "d" / "labels.csv", "\n".join(lines))
    assert_holds(tmp_path / "d", splits)


def test_a_test_table_without_the_label_column_labels_nothing(tmp_path, splits):
    for split, (images, labels) in splits.items():
        write_folders(tmp_path / "d", images, [split] * len(images))
        rows = [[f"{n:04}.png", f"site{n % 2}", str(label)] for n, label in enumerate(labels)]
        table = [["name", "site", "target"], *rows]
        if split != "train":
            table = [row[:2] for row in table]
        write(tmp_path / "d" / f"{split}.csv", as_text(table))
    about = load_dataset(str(tmp_path / "d")).about
    assert about.classes == tuple("0123456789") and "Not used: 20 pictures" in " ".join(about.notes)


def test_class_folders_to_train_on_and_a_table_to_test_on(tmp_path, splits):
    root = laid_out(tmp_path / "d", splits, train="Train")
    images, labels = splits["test"]
    write_folders(root, images, ["Test"] * 20)
    write(
        root / "Test.csv",
        as_text(
            [["ClassId", "Path"], *([str(y), f"Test/{n:04}.png"] for n, y in enumerate(labels))]
        ),
    )
    assert_holds(root, splits)


def test_shards_are_not_classes_when_a_table_names_their_pictures(tmp_path, splits):
    images, labels = splits["train"]
    write_folders(tmp_path / "d", images, ["images_part_1"] * 30 + ["images_part_2"] * 30)
    rows = ([f"{n:04}", f"kind{label}", "mf"[n % 2]] for n, label in enumerate(labels))
    write(tmp_path / "d" / "metadata.csv", as_text([["image_id", "dx", "sex"], *rows]))
    with pytest.raises(InputError, match="or the table's columns dx, sex"):
        load_dataset(str(tmp_path / "d"))


@pytest.mark.parametrize(
    ("places", "classes", "counts"),
    [
        ("a b copy/a copy/b", "ab", (10, 2)),
        ("beaker flask test_tube/small test_tube/large", ["beaker", "flask", "test_tube"], (20, 4)),
        ("train/a train/b train_augmented/a train_augmented/b test/a test/b", "ab", (12, 12)),
        ("train1/a train1/b train2/a train2/b test/a", "ab", (24, 6)),
        ("train/a train/b test/unknown", "ab", (10, 2)),
        ("a/train a/test b/train b/test", "ab", (12, 12)),
    ],
)
def test_odd_folders_never_become_classes_or_splits(tmp_path, mnist, places, classes, counts):
    labels = np.repeat(places.split(), 6)
    write_folders(tmp_path / "d", mnist.train.images[: len(labels)], labels)
    data = load_dataset(str(tmp_path / "d"))
    assert (data.about.classes, len(data.train), len(data.test)) == (
        tuple(classes),
        *counts,
    )


@pytest.mark.parametrize(
    "stored", [lambda x: x / 127.5 - 1, lambda x: x > 0], ids=["signed", "bool"]
)
def test_a_split_on_a_unit_scale_is_not_blackened_by_one_of_bytes(tmp_path, splits, stored):
    (x, y), (x_test, y_test) = splits.values()
    x = np.where(x > 127, 255, 0).astype(np.uint8)
    splits["train"] = x, y
    np.savez(tmp_path / "d.npz", xtrain=stored(x), ytrain=y, xtest=x_test, ytest=y_test)
    assert "scaled to match" in assert_holds(tmp_path / "d.npz", splits).about.notes[0]


def test_grey_rows_of_four_by_three_are_not_taken_for_rgb(tmp_path, splits):
    for split, (images, labels) in splits.items():
        splits[split] = images[:, 5:23, 2:26], labels
        write(
            tmp_path / "d" / f"{split}.csv",
            as_text([["label", *PIXELS[:432]], *rows_of(*splits[split])]),
        )
    assert_holds(tmp_path / "d", splits)


def test_folders_and_a_table_that_disagree_are_both_shown(tmp_path, splits):
    images, labels = splits["train"]
    write_folders(tmp_path / "d", images, ["part_a"] * 30 + ["part_b"] * 30)
    rows = (f"{number:04}.png,{label}\n" for number, label in enumerate(labels))
    table = write(tmp_path / "d" / "labels.csv", "file,label\n" + "".join(rows))
    with pytest.raises(InputError, match="the folders part_a, part_b; or the table's 0, 1"):
        load_dataset(str(tmp_path / "d"))
    assert len(load_dataset(str(table)).about.classes) == 10


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["by pixel", "by plane"])
def test_rgb_rows(tmp_path, splits, order):
    for split, (images, labels) in splits.items():
        splits[split] = np.stack([images, images // 2, 255 - images], 3), labels
        header = ["label", *(f"pixel{number}" for number in range(3 * 784))]
        rows = rows_of(splits[split][0].transpose(order), labels)
        write(tmp_path / "d" / f"{split}.csv", as_text([header, *rows]))
    assert_holds(tmp_path / "d", splits)


def test_an_image_that_pandas_made_a_header_of_is_no_image(tmp_path, splits, mnist):
    cells = rows_of(mnist.test.images[99:100], [9])[0]
    header = [f"{c}.{cells[:at].count(c)}".removesuffix(".0") for at, c in enumerate(cells)]
    for split, arrays in splits.items():
        write(tmp_path / "d" / f"{split}.csv", as_text([header, *rows_of(*arrays)]))
    assert_holds(tmp_path / "d", splits)


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: np.where(x == 255, 1.0000001, x / 255),
        lambda x: x / 127.5 - 1,
        lambda x: (x / 255 - 0.1307) / 0.3081,
        lambda x: np.rint(x * (4095 / 255)).astype(np.uint16),
    ],
    ids=["just over one", "signed", "standardised", "12-bit"],
)
def test_one_scale_serves_all_splits(tmp_path, splits, stored):
    splits["test"] = splits["test"][0] // 20, splits["test"][1]  # dark, and to stay so
    arrays = {f"x_{name}": stored(x) for name, (x, _) in splits.items()}
    np.savez(tmp_path / "d.npz", **arrays, **{f"y_{name}": y for name, (_, y) in splits.items()})
    assert_holds(tmp_path / "d.npz", splits)


def test_twelve_bit_pictures_share_one_scale(tmp_path, splits):
    splits["test"] = splits["test"][0] // 20, splits["test"][1]
    deep = {k: (np.rint(x * (4095 / 255)).astype(np.uint16), y) for k, (x, y) in splits.items()}
    assert_holds(laid_out(tmp_path / "d", deep, train="train", test="test"), splits)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data_batch_1", pickle.dumps({}, 2), "a pickle"),
        ("mnist.pkl.gz", b"(dp1", "a pickle"),
        ("train_32x32.mat", b"MATLAB 5.0", "a MATLAB file.*loadmat.*numpy.savez"),
        ("usps.h5", b"\x89HDF", "an HDF5 file.*h5py"),
        ("train.npz", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("train.parquet", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_what_is_not_read_is_refused_by_name_with_the_way_out(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_dataset(str(write(tmp_path / "d" / name, content).parent))


@pytest.mark.parametrize(
    ("size", "sizing", "wanted"),
    [
        ((40, 30), Sizing(), (3, 30, 40)),
        ((300, 400), Sizing(), (3, 64, 48)),
        ((300, 400), Sizing(size=(20,), is_grey=True), (1, 20, 15)),
        ((40, 30), Sizing(size=(8, 50)), (3, 50, 8)),
    ],
)
def test_colour_aspect_and_size_are_kept_or_chosen(tmp_path, size, sizing, wanted):
    images = np.random.default_rng(0).integers(0, 256, (8, *size[::-1], 3), np.uint8)
    write_folders(tmp_path / "d" / "train", images, [0, 1] * 4)
    write_folders(tmp_path / "d" / "test", images[:2], [0, 1])
    data = load_dataset(str(tmp_path / "d"), sizing=sizing)
    first = Image.fromarray(images[0]).convert("L" if sizing.is_grey else "RGB")
    expected = np.asarray(first.resize(wanted[:0:-1], Image.Resampling.BILINEAR))
    assert data.about.input.shape == wanted
    assert np.abs(data.train.images[0].astype(int) - expected).max() <= 1


def test_a_set_too_large_is_refused_with_a_size_that_fits(tmp_path, splits, monkeypatch):
    monkeypatch.setattr(shape, "MAX_BYTES", 30_000)
    # A set that is over the real limit is far too large to be read again for its copies.
    monkeypatch.setattr("mnist_tui.data.assemble.FEW_PHOTOS", 10)
    root = laid_out(tmp_path / "d", splits, train="train", test="test")
    with pytest.raises(InputError, match="--image-size 18 would fit"):
        load_dataset(str(root))
    assert load_dataset(str(root), sizing=Sizing(size=(18,))).train.images.shape == (60, 18, 18)


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, splits, home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 110_000)  # room for two
    for name in "abac":
        if not (path := tmp_path / f"{name}.npz").exists():
            np.savez(path, x=splits["train"][0], y=splits["train"][1])
        load_dataset(str(path))
    titles = [json.loads(file.read_text())["title"] for file in home.rglob("about.json")]
    assert sorted(titles) == ["a.npz", "c.npz"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_is_upright(tmp_path, mnist, orientation):
    upright = mnist.test.images[0][:, 4:24]
    turned = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    turned += [upright.T, np.rot90(upright), upright[::-1, ::-1].T, np.rot90(upright, -1)]
    Image.fromarray(turned[orientation - 1]).save(tmp_path / "a.tif", tiffinfo={274: orientation})
    assert np.array_equal(read_picture(tmp_path / "a.tif").pixels, upright)


def test_heic_and_jfif(tmp_path):
    for number, colour in enumerate([(200, 0, 0), (0, 102, 0)] * 4):
        (folder := tmp_path / "d" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        image = Image.new("RGB", (32, 32), colour)
        pillow_heif.from_pillow(image).save(folder / f"{number}.HEIC")
        image.save(folder / f"{number}.jfif", "JPEG")
    data = load_dataset(str(tmp_path / "d"))
    assert len(data.train) == 14
    expected = np.array([(200, 0, 0), (0, 102, 0)])[data.train.labels]
    assert data.train.images[:, 9, 9] == pytest.approx(expected, abs=5)
