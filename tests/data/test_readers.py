import gzip
import hashlib
import io
import struct
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import WITH_ACCOUNT
from mnist_tui.data.formats import csv_rows
from mnist_tui.data.pictures.opening import read_picture
from mnist_tui.errors import InputError
from mnist_tui.settings.definition import Settings
from tests.support import idx_bytes, stored, train

PIXELS = [f"pixel{number}" for number in range(784)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
    return path


def pairs(images, labels):
    return sorted(zip(map(int, labels), (image.tobytes() for image in images), strict=True))


def assert_holds(path, splits):
    data = load_dataset(str(path))
    assert pairs(data.train.images, data.train.labels) == pairs(*splits["train"])
    assert pairs(data.test.images, data.test.labels) == pairs(*splits["test"])
    return data


def rows_of(images, labels):
    return [
        [str(label), *map(str, image.ravel())] for image, label in zip(images, labels, strict=True)
    ]


def as_text(rows, delimiter=",", newline="\n"):
    return "".join(delimiter.join(row) + newline for row in rows)


def test_the_bundled_mnist_has_the_published_checksums(mnist):
    assert (
        hashlib.md5(idx_bytes(mnist.train.images)).hexdigest() == "6bbc9ace898e44ae57da46a324031adb"
    )
    assert (
        hashlib.md5(idx_bytes(mnist.test.labels)).hexdigest() == "27ae3e4e09519cfbb04c329615203637"
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}-{part}-idx{n}-ubyte.gz",
        "{split}-{part}.idx{n}-ubyte",
        "MNIST/raw/{split}-{part}-idx{n}-ubyte",
        "{split}-{part}-idx{n}-ubyte/{split}-{part}-idx{n}-ubyte",
    ],
)
def test_idx_as_it_really_comes(tmp_path, splits, pattern):
    for split, name in (("train", "train"), ("test", "t10k")):
        for part, array in zip(("images", "labels"), splits[split], strict=True):
            file = write(
                tmp_path / "d" / pattern.format(split=name, part=part, n=array.ndim),
                idx_bytes(array),
            )
    assert_holds(tmp_path / "d", splits)
    assert_holds(file, splits)


def test_emnist_is_turned_upright_and_its_letters_named(tmp_path, splits):
    for split, (images, labels) in splits.items():
        for kind in ("letters", "digits"):
            stem = tmp_path / "d" / f"emnist-{kind}-{split}"
            write(Path(f"{stem}-images-idx3-ubyte.gz"), idx_bytes(images.transpose(0, 2, 1)))
            write(Path(f"{stem}-labels-idx1-ubyte.gz"), idx_bytes(labels + 1))
    with pytest.raises(InputError, match="holds 2 datasets; name a file"):
        load_dataset(str(tmp_path / "d"))
    data = assert_holds(tmp_path / "d" / "emnist-letters-test-images-idx3-ubyte.gz", splits)
    assert data.about.classes == tuple("ABCDEFGHIJ")


HEADERS = {
    "none": lambda rows: rows,
    "none, label last": lambda rows: [[*row[1:], row[0]] for row in rows],
    "kaggle": lambda rows: [["label", *PIXELS], *rows],
    "from one": lambda rows: [["LABEL", *(f"Pixel{n + 1}" for n in range(784))], *rows],
    "1x1": lambda rows: [["label", *(f"{n // 28 + 1}x{n % 28 + 1}" for n in range(784))], *rows],
    "openml": lambda rows: [[*PIXELS, "class"], *([*row[1:], row[0]] for row in rows)],
    "pandas": lambda rows: [
        ["", "label", *PIXELS],
        *([str(n), *row] for n, row in enumerate(rows)),
    ],
    "numbered": lambda rows: [
        [*map(str, range(784)), "target"],
        *([*row[1:], row[0]] for row in rows),
    ],
    "sorted by name": lambda rows: np.array([["label", *PIXELS], *rows])[
        :, np.argsort(["label", *PIXELS])
    ].tolist(),
    "with notes": lambda rows: [[*row, "writer"] for row in [["label", *PIXELS], *rows]],
    "trailing": lambda rows: [[*row, ""] for row in [["label", *PIXELS], *rows]],
}


@given(
    header=st.sampled_from(list(HEADERS)),
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n"]),
    suffix=st.sampled_from([".csv", ".CSV", ".csv.gz"]),
    quirks=st.sets(
        st.sampled_from(["bom", "title", "padded title", "blanks", "unit", "commas", "quotes"])
    ),
)
def test_csv_as_it_really_comes(mnist, header, delimiter, newline, suffix, quirks):
    splits = {
        "train": (mnist.train.images[:60], mnist.train.labels[:60]),
        "test": (mnist.test.images[:40], mnist.test.labels[:40]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for split, (images, labels) in splits.items():
            rows = rows_of((images / 255).round(4) if "unit" in quirks else images, labels)
            if "commas" in quirks and (delimiter != "," or "quotes" in quirks):
                rows = [[cell.replace(".", ",") for cell in row] for row in rows]
            rows = HEADERS[header](rows)
            if "quotes" in quirks:
                rows = [[f'"{cell}"' for cell in row] for row in rows]
            if "blanks" in quirks:
                rows[5:5] = [[], [""] * len(rows[0]), [" "]]
            if quirks & {"title", "padded title"}:
                padding = [] if "title" in quirks else [""] * (len(rows[0]) - 1)
                rows[:0] = [["Digits, 2024", *padding], []]
            text = as_text(rows, delimiter, newline)
            if "bom" in quirks:
                text = "\ufeff" + text
            write(Path(folder) / f"My_{split.title()}{suffix}", text)
        assert_holds(folder, splits)


@given(seed=st.integers(0, 99), side=st.integers(3, 40), count=st.integers(2, 100))
def test_every_format_gives_the_same_arrays_at_any_size(seed, side, count):
    images = np.random.default_rng(seed).integers(0, 256, (2 * count, side, side), np.uint8)
    labels = np.arange(2 * count) % count * 2  # with gaps
    found = []
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        np.savez(root / "a.npz", x_train=images, y_train=labels)
        write(
            root / "a.csv",
            as_text([["label", *(f"p{n}" for n in range(side**2))], *rows_of(images, labels)]),
        )
        write(root / "idx" / "train-images-idx3-ubyte", idx_bytes(images))
        write(root / "idx" / "train-labels-idx1-ubyte", idx_bytes(labels))
        for position, (image, label) in enumerate(zip(images, labels, strict=True)):
            (root / "png" / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / "png" / str(label) / f"{position}.png")
        for source in ("a.npz", "a.csv", "idx", "png"):
            data = load_dataset(str(root / source))
            assert data.about.classes == tuple(str(2 * label) for label in range(count))
            found.append(
                sorted(
                    pairs(data.train.images, data.train.labels)
                    + pairs(data.test.images, data.test.labels)
                )
            )
    assert all(each == found[0] for each in found)
    assert (0, images[0].tobytes()) in found[0]


@given(suffix=st.sampled_from([".csv", ".csv.gz", ".npz", "-images-idx3-ubyte"]), data=st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(mnist, suffix, data):
    images = mnist.train.images[:30, ::4, ::4]
    labels = mnist.train.labels[:30]
    archive = io.BytesIO()
    np.savez_compressed(archive, x_train=images, y_train=labels)
    table = as_text(rows_of(images, labels)).encode()
    clean = {".csv": table, ".csv.gz": gzip.compress(table, mtime=0), ".npz": archive.getvalue()}
    content = bytearray(clean.get(suffix, idx_bytes(images)))
    at = data.draw(st.integers(0, len(content)))
    content[at : at + data.draw(st.sampled_from([0, 1, 9, 10**6]))] = data.draw(
        st.binary(max_size=4)
    )
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "train-labels-idx1-ubyte", idx_bytes(labels))
        (path := Path(folder) / f"train{suffix}").write_bytes(content)
        try:
            assert load_dataset(str(path)).train.images.dtype == np.uint8
        except InputError as error:
            assert folder in str(error)


def test_dark_rows_do_not_change_how_a_csv_is_scaled(tmp_path, splits, monkeypatch):
    monkeypatch.setattr(csv_rows, "BLOCK_BYTES", 8000)
    images, labels = splits["train"]
    splits["train"] = np.concatenate([images[:20] // 255, images[20:40] // 16, images[40:]]), labels
    for split, arrays in splits.items():
        write(tmp_path / "d" / f"{split}.csv", as_text(rows_of(*arrays)))
    assert_holds(tmp_path / "d", splits)


def test_scikit_learns_digits_are_read_with_their_label_last():
    import sklearn.datasets

    path = Path(sklearn.datasets.__file__).parent / "data" / "digits.csv.gz"
    data = load_dataset(str(path))
    counts = np.bincount(np.concatenate([data.train.labels, data.test.labels]))
    assert np.array_equal(counts, np.bincount(sklearn.datasets.load_digits().target))
    assert data.train.images.max() == 255 and data.about.input.shape == (1, 8, 8)


def test_labels_may_be_words_in_any_script(tmp_path, splits):
    images, labels = splits["train"]
    words = np.array(["猫", "Hund", "=cmd", "[b]"])[labels % 4]
    data = load_dataset(str(write(tmp_path / "d.csv", as_text(rows_of(images, words)))))
    assert data.about.classes == ("=cmd", "Hund", "[b]", "猫")


def test_without_a_test_split_each_class_gives_the_same_share(tmp_path, mnist):
    labels = np.repeat([0, 1, 2], [200, 40, 1])
    np.savez(tmp_path / "d.npz", x_train=mnist.train.images[:241], y_train=labels)
    data = load_dataset(str(tmp_path / "d.npz"))
    assert np.bincount(data.test.labels).tolist() == [30, 6]
    assert "held out" in data.about.notes[0]


def test_kaggles_unlabelled_test_file_is_never_taken_for_labelled(tmp_path, splits):
    write(tmp_path / "d" / "train.csv", as_text([["label", *PIXELS], *rows_of(*splits["train"])]))
    test = write(
        tmp_path / "d" / "test.csv",
        as_text([PIXELS, *(row[1:] for row in rows_of(*splits["test"]))]),
    )
    write(tmp_path / "d" / "sample_submission.csv", "ImageId,Label\n1,0\n")
    data = load_dataset(str(tmp_path / "d"))
    assert len(data.train) + len(data.test) == 60
    assert "table with no labels (test.csv)" in data.about.notes[0]
    with pytest.raises(InputError, match="no label column"):
        load_dataset(str(test))


@pytest.mark.parametrize(
    ("keys", "images_as", "labels_as"),
    [
        (("x_{}", "y_{}"), lambda x: x, lambda y: y),
        (("{}_images", "{}_labels"), lambda x: x[..., None].repeat(3, 3), lambda y: y[:, None]),
        (("X_{}", "Y_{}"), lambda x: x.reshape(-1, 784) / 255, lambda y: np.eye(10)[y]),
        (("x_{}", "y_{}"), lambda x: x[:, None].astype(np.int64), lambda y: y.astype(float)),
    ],
)
def test_npz_as_it_really_comes(tmp_path, splits, keys, images_as, labels_as):
    arrays = {}
    for split, (images, labels) in splits.items():
        arrays |= {
            keys[0].format(split): images_as(images),
            keys[1].format(split): labels_as(labels),
        }
    np.savez_compressed(tmp_path / "d.npz", **arrays)
    assert_holds(tmp_path / "d.npz", splits)


def test_picture_folders_as_they_really_come(tmp_path, splits):
    kinds = [("png", "L"), ("PNG", "RGB"), ("bmp", "P"), ("Tif", "L"), ("png", "RGBA")]
    for split, (images, labels) in splits.items():
        for position, (image, label) in enumerate(zip(images, labels, strict=True)):
            folder = tmp_path / "d" / "wrapper" / split.title() / str(label)
            (
                write(folder / "Thumbs.db", "x"),
                write(folder / ".DS_Store", "x"),
                write(folder / "._0.png", "x"),
            )
            suffix, mode = kinds[position % len(kinds)]
            Image.fromarray(image).convert(mode).save(folder / f"{position}.{suffix}")
    assert assert_holds(tmp_path / "d", splits).about.notes == ()


def test_mnist_and_fashion_are_recognised_in_any_order_and_place(tmp_path, mnist, fashion_folder):
    fashion = load_dataset(str(fashion_folder))
    for data, title, first in ((mnist, "MNIST", "0"), (fashion, "Fashion-MNIST", "T-shirt/top")):
        np.savez(tmp_path / "d.npz", x_train=data.test.images[::-1], y_train=data.test.labels[::-1])
        about = load_dataset(str(tmp_path / "d.npz")).about
        assert (about.title, about.classes[0]) == (title, first)


def test_a_runs_images_are_still_shown_after_its_data_has_gone(tmp_path, splits):
    path = write(tmp_path / "d.csv", as_text(rows_of(*splits["train"])))
    data = load_dataset(str(path))
    run = train(Settings(dataset=str(path), hidden=(4,)), steps=1)
    path.unlink()
    assert np.array_equal(stored(run.folder).data().test.images, data.test.images)


def cell(rows, row, column, value):
    rows[row][column : column + 1] = value
    return rows


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: cell(rows, 41, 5, []), "line 42: a ragged row: 784 cells"),
        (lambda rows: cell(rows, 7, 5, [""]), "line 8: column 6 is empty"),
        (lambda rows: cell(rows, 7, 0, [""]), "line 8: the label, in column 1, is empty"),
        (lambda rows: cell(rows, 7, 0, ["NaN"]), "line 8: the label, in column 1, is NaN"),
        (lambda rows: cell(rows, 7, 5, ["n/a"]), "line 8: column 6 holds 'n/a'"),
        (lambda rows: cell(rows, 7, 5, ["nan"]), "line 8: column 6 holds nan"),
        (
            lambda rows: cell(rows, 7, 5, ["-3"]),
            "line 8 holds -3, but the other images run from 0 to 255",
        ),
    ],
)
def test_a_bad_row_of_pixels_costs_only_itself(tmp_path, splits, spoil, message):
    rows = [["label", *PIXELS], *rows_of(*splits["train"])]
    sound = [row.copy() for row in rows]
    bad = next(at for at, row in enumerate(spoil(rows)) if row != sound[at])
    data = load_dataset(str(write(tmp_path / "d.csv", as_text(rows))))
    assert f"1 bad row (d.csv, {message}" in data.about.notes[0]
    found = {
        int(source["row"]): (data.about.classes[label], image.tobytes())
        for split in (data.train, data.test)
        for source, label, image in zip(split.sources, split.labels, split.images, strict=True)
    }
    images, labels = splits["train"]
    wanted = {at + 1: (str(labels[at]), images[at].tobytes()) for at in range(60) if at + 1 != bad}
    assert found == wanted


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: [*rows[:-1], rows[-1][:300]], "line 61: a ragged row.*truncated"),
        (lambda rows: cell(cell(rows, 7, 5, ["x"]), 9, 5, []), "line 8: column 6 holds 'x'"),
        (lambda rows: cell(cell(rows, 7, 0, [""]), 9, 0, [""]), "over 3%.*line 8: the label"),
        (
            lambda rows: [[*row, "class" if n == 0 else "1"] for n, row in enumerate(rows)],
            "ambiguous",
        ),
        (lambda rows: [[*row[:-1], str(n % 3)] for n, row in enumerate(rows[1:])], "ambiguous"),
        (lambda rows: [rows[0], *(["3", *row[1:]] for row in rows[1:])], "a single class"),
        (lambda rows: [row[:-9] for row in rows], "not a label and a square image"),
        (lambda rows: rows[:1], "no images"),
    ],
)
def test_a_bad_csv_is_refused_with_the_place_and_cause(tmp_path, splits, spoil, message):
    path = write(
        tmp_path / "d.csv", as_text(spoil([["label", *PIXELS], *rows_of(*splits["train"])]))
    )
    with pytest.raises(InputError, match=rf"d\.csv.*{message}"):
        load_dataset(str(path))


def claiming(count):
    return lambda content: gzip.compress(content[:4] + struct.pack(">I", count) + content[8:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: gzip.compress(content)[:-50], "truncated"),
        (lambda content: b"<!DOCTYPE html><html>Forbidden", "a web page"),
        (lambda content: content, "Not a gzipped file"),
        (lambda content: b"", "empty"),
        (claiming(4_000_000), "claims 4,000,000 items"),
        (claiming(2_000_000_000), "the limit is 5,000,000"),
        (lambda content: claiming(59)(content[:-784]), "59 images but 60 labels"),
    ],
)
def test_bad_idx_is_refused_with_the_cause(tmp_path, splits, spoil, message):
    images, labels = splits["train"]
    write(tmp_path / "d" / "train-labels-idx1-ubyte", idx_bytes(labels))
    (tmp_path / "d" / "train-images-idx3-ubyte.gz").write_bytes(spoil(idx_bytes(images)))
    with pytest.raises(InputError, match=f"train-images.*{message}"):
        load_dataset(str(tmp_path / "d"))


def test_npz_is_never_unpickled_nor_believed_about_its_size(tmp_path):
    np.savez(tmp_path / "pickle.npz", x_train=np.array([{}, {}]), y_train=[0, 1])
    with pytest.raises(InputError, match="pickled"):
        load_dataset(str(tmp_path / "pickle.npz"))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (4_000_000, 28, 28)}
    )
    with zipfile.ZipFile(tmp_path / "liar.npz", "w") as archive:
        archive.writestr("x_train.npy", header.getvalue())
        archive.writestr("y_train.npy", header.getvalue())
    with pytest.raises(InputError, match="more than the file holds"):
        load_dataset(str(tmp_path / "liar.npz"))


def test_bad_folders_are_refused_with_the_cause(tmp_path):
    (folder := tmp_path / "d").mkdir()
    with pytest.raises(InputError, match="the folder is empty"):
        load_dataset(str(folder))
    write(folder / "cat" / "1.png", "not a picture")
    with pytest.raises(InputError, match="a single class"):
        load_dataset(str(folder))
    write(folder / "dog" / "2.png", "not a picture")
    with pytest.raises(InputError, match=r"1\.png: not a picture"):
        load_dataset(str(folder))


@pytest.mark.parametrize(("channel", "channels"), [(None, 1), (0, 3), (1, 3), (2, 3)])
def test_one_tinted_pixel_in_any_channel_makes_a_set_colour(tmp_path, mnist, channel, channels):
    images = mnist.train.images[:40, ..., None].repeat(3, 3)
    if channel is not None:
        images[-1, -1, -1, channel] = 200
    np.savez(tmp_path / "d.npz", x=images, y=np.arange(40) % 2)
    assert load_dataset(str(tmp_path / "d.npz")).about.input.channels == channels


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_a_silhouette_that_fills_most_of_a_clear_frame_keeps_its_shape(tmp_path, ink, ground):
    for name, turns in (("upright", 0), ("turned", 1)):
        (tmp_path / name).mkdir()
        for gap in range(1, 9):
            is_shape = np.ones((20, 20), bool)
            is_shape[:gap, :10] = False
            opacity = np.rot90(is_shape, turns) * 255
            pixels = np.dstack([np.full((20, 20), ink), opacity]).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / name / f"{gap}.png")
    data = load_dataset(str(tmp_path))
    images = np.concatenate([data.train.images, data.test.images])
    assert sorted((images == ground).sum((1, 2))) == sorted([*range(10, 90, 10)] * 2)
    assert set(np.unique(images)) == {ink, ground}

    as_stored_runs_have_it = read_picture(tmp_path / "upright" / "1.png", reading=WITH_ACCOUNT)
    assert (as_stored_runs_have_it.pixels == ink).all()


@pytest.mark.parametrize("side", [16, 28, 32, 64, 128])
@pytest.mark.parametrize("colour", [(230, 200, 40), (220, 220, 220), (192, 192, 192)])
@pytest.mark.parametrize("thickness", [80, 150], ids=["ring", "disc"])
def test_a_small_light_silhouette_is_laid_on_black(tmp_path, side, colour, thickness):
    shape = Image.new("RGBA", (300, 300))
    ImageDraw.Draw(shape).ellipse((0, 0, 299, 299), outline=colour, width=thickness)
    shape.resize((side, side), Image.Resampling.LANCZOS).save(tmp_path / "shape.png")

    assert read_picture(tmp_path / "shape.png").pixels[0, 0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("side", [28, 64])
@pytest.mark.parametrize(("ink", "ground"), [(255, 0), (0, 255)])
def test_a_silhouette_whose_rim_took_the_clear_grounds_colour_stands_out(
    tmp_path, side, ink, ground
):
    shape = Image.new("RGBA", (300, 300), (ground, ground, ground, 0))
    ImageDraw.Draw(shape).ellipse((0, 0, 299, 299), (ink, ink, ink))
    bands = [band.resize((side, side), Image.Resampling.BOX) for band in shape.split()]
    Image.merge("RGBA", bands).save(tmp_path / "shape.png")

    assert read_picture(tmp_path / "shape.png").pixels[0, 0].tolist() == [ground] * 3


@pytest.mark.parametrize("resampling", [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
@pytest.mark.parametrize("side", [32, 64])
def test_an_enlarged_silhouette_is_laid_on_black(tmp_path, side, resampling):
    shape = Image.new("RGBA", (side, side))
    ImageDraw.Draw(shape).ellipse((0, 0, side - 1, side - 1), (220, 220, 220))
    shape.resize((4 * side, 4 * side), resampling).save(tmp_path / "shape.png")

    assert read_picture(tmp_path / "shape.png").pixels[0, 0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("resampling", [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
def test_a_resized_silhouette_is_no_paper_but_a_page_with_a_thin_stroke_is(tmp_path, resampling):
    def corner_and_centre(colour, ink, stroke):
        disc = Image.new("RGBA", (300, 300))
        ImageDraw.Draw(disc).ellipse((0, 0, 299, 299), colour)
        ImageDraw.Draw(disc).line((100, 100, 100, 100 + stroke[1]), ink, stroke[0])
        disc.rotate(20, Image.Resampling.BICUBIC).resize((130, 130), resampling).save(file)
        pixels = read_picture(file).pixels
        return pixels[0, 0].tolist(), pixels[65, 65].tolist()

    file = tmp_path / "disc.png"
    red = (200, 30, 30)
    paper = (240, 240, 220)
    assert corner_and_centre(red, red, stroke=(1, 1)) == ([255, 255, 255], [*red])
    assert corner_and_centre(paper, (0, 0, 0), stroke=(3, 6)) == ([*paper], [*paper])
    assert corner_and_centre(paper, (210, 210, 190), stroke=(20, 99)) == ([*paper], [*paper])
