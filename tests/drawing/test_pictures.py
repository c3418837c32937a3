import numpy as np
import pytest
from rich.text import Text

from mnist_tui.drawing.bars import Bars, bar, shown_classes, sparkline
from mnist_tui.drawing.image import picture, signed_image, tinted
from mnist_tui.drawing.lines import beside, centred, fit, window
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.tables import aligned, epoch_columns, fitting
from mnist_tui.drawing.tiles import best_grid
from mnist_tui.runs.events import Epoch
from mnist_tui.settings.losses import LOSSES

TRUE_COLOUR = Palette(colours=256**3)


def painted(lines):
    """The pixels that half blocks show, as H×W×3."""
    pixels = np.zeros((2 * len(lines), len(lines[0]), 3), int)
    for row, line in enumerate(lines):
        for start, end, style in line.spans:
            pixels[2 * row, start:end] = style.color.triplet
            pixels[2 * row + 1, start:end] = style.bgcolor.triplet
    return pixels


def test_an_image_is_drawn_whole_in_its_true_greys(mnist):
    image = mnist.test.images[0]
    assert np.array_equal(painted(picture(image, TRUE_COLOUR))[..., 0], image)
    doubled = painted(picture(image, TRUE_COLOUR, 56))[..., 1]
    assert np.array_equal(doubled, np.kron(image, np.ones((2, 2))))


def test_a_picture_keeps_its_colours_and_its_aspect():
    image = np.zeros((32, 64, 3), np.uint8)
    image[:, :32] = (200, 0, 0)
    image[:, 32:] = (0, 102, 30)
    drawn = painted(picture(image, TRUE_COLOUR))
    assert drawn.shape == (28, 28, 3) and not drawn[:7].any() and not drawn[21:].any()
    assert (drawn[7:21, :14] == (200, 0, 0)).all() and (drawn[7:21, 14:] == (0, 102, 30)).all()


def test_half_size_is_the_mean_of_four_pixels():
    image = np.kron(np.ones((14, 14)), [[0, 100], [100, 200]]).astype(np.uint8)
    assert (painted(picture(image, TRUE_COLOUR, 14)) == 100).all()


@pytest.mark.parametrize(
    ("block", "quarters"),
    {"▌": [[1, 0], [1, 0]], "▚": [[1, 0], [0, 1]], "▗": [[0, 0], [0, 1]]}.items(),
)
def test_a_photo_gets_four_pixels_to_a_cell(block, quarters):
    photo = np.kron(np.tile(quarters, (14, 28)), np.ones((4, 2))) * 200
    (line, *_) = picture(photo.astype(np.uint8), TRUE_COLOUR)
    style = line.spans[0].style
    assert line.plain == block * 28
    assert (style.color.triplet, style.bgcolor.triplet) == ((200, 200, 200), (0, 0, 0))


def test_the_strongest_evidence_leaves_the_picture_to_be_seen():
    pixels = np.array([[0, 250], [0, 250]], np.uint8)
    (dark_for, light_for), (dark_against, light_against) = tinted(
        pixels, np.array([[1, 1], [-1, -1]])
    )
    assert light_for[0] > dark_for[0] + 150 and light_against[2] > dark_against[2] + 150
    assert light_for[0] > light_for[2] and light_against[0] < light_against[2]


def test_tiles_are_sized_to_the_room_and_photos_are_never_tiny():
    photo = (224, 224, 3)
    assert best_grid((78, 19), photo, 2, enough=12) == (24, 3, 1)
    assert best_grid((118, 31), photo, 2, enough=2) == (58, 2, 1)
    assert best_grid((78, 19), (28, 28), 1, enough=12) == (14, 5, 2)


def test_without_greys_the_brighter_half_of_a_cell_is_inked():
    image = np.array([[255, 0, 255, 0], [0, 255, 255, 0]] * 2, np.uint8)
    assert picture(image, Palette(), 4)[0].plain == "▀▄█ "


@pytest.mark.parametrize("colours", [256, 256**3])
def test_positive_values_are_orange_and_negative_blue(colours):
    (up, down), _ = painted(signed_image(np.array([[2.0, -2.0]] * 2), Palette(colours=colours), 2))
    assert up[0] > 200 and up[2] < 60  # orange
    assert down[2] > 200 and down[0] < 60  # blue


def test_bars_and_sparklines_are_as_long_as_their_share():
    assert [bar(share, 4) for share in (0, 0.375, 1, 7, -1)] == [
        "    ",
        "█▌  ",
        *["████"] * 2,
        "    ",
    ]
    assert sparkline([0, 0.5, 1]) == "▁▅█"


def test_a_mistake_marks_the_truth_and_the_prediction_beside_their_own_scores():
    scores = np.array([0.1, 0.7, 0.2])
    other = np.array([0.5, 0.25, 0.25])
    bars = Bars(("a", "b", "c"), scores, LOSSES["cross-entropy"], true=2, other=other)
    rows = [line.plain.split() for line in bars.rows(40, 9, Palette())]
    assert [row[:-1] for row in rows] == [
        ["a", "50.0%", "10.0%"],
        ["b", "25.0%", "70.0%", "✗"],
        ["c", "25.0%", "20.0%", "✓"],
    ]
    assert [line.plain.strip() for line in bars.heading(40, Palette())] == [
        "true c",
        "predicted b ✗",
    ]


def test_with_little_room_the_likeliest_classes_are_shown_and_the_true_one():
    assert shown_classes(np.array([0.05, 0.4, 0.1, 0.3, 0.15]), true=0, room=3) == [1, 3, 0]


def test_lines_are_measured_in_cells():
    assert (
        fit("数字数字", 6).plain == "数字 …" and fit("a\x1b", 4, align="right").plain == "  a\ufffd"
    )
    block = beside([[Text("数"), Text("a")], [Text("x"), Text("y")]])
    assert [line.plain for line in centred(block, 8, 4)] == ["", "  数 x", "  a  y"]
    assert aligned([["数", "1"], ["a", "100"]], right=[1]) == ["数    1", "a   100"]


def test_a_window_moves_only_to_keep_the_cursor_in_view():
    assert [window(50, cursor, 10, top=20).start for cursor in (25, 30, 5, 49)] == [20, 21, 5, 40]


def test_each_column_shows_its_own_figure_and_the_least_needed_go_first():
    row = Epoch(3, 0.1, 0.2, 0.3, 0.4, 5, 6.0, 7.0, 0.8, 0.9)
    columns = epoch_columns(has_validation=True)
    assert {column.title: column.cell(row) for column in columns} == {
        **{"epoch": "3", "train loss": "0.100", "train acc": "20.00%", "test loss": "0.300"},
        **{"test acc": "40.00%", "wrong": "5", "secs": "6.00"},
        **{"val loss": "0.800", "val acc": "90.00%"},
    }
    assert [column.title for column in fitting(columns, 22, 1)] == ["epoch", "test acc", "val acc"]
