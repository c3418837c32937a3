"""Images with values far outside the others' range don't set the scale."""

import numpy as np
import pytest

from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.dataset import WITH_ACCOUNT, Sizing
from mnist_tui.errors import InputError


@pytest.fixture
def with_strays(tmp_path, mnist):
    """A file of 100 training digits from 0 to 1, whose first few have one stray value each."""

    def write(strays, test_scale=1 / 255):
        train = mnist.train.images[:100] / 255
        train[: len(strays), 0, 0] = strays
        np.savez(
            tmp_path / "digits.npz",
            x_train=train,
            y_train=mnist.train.labels[:100],
            x_test=mnist.test.images[:30] * test_scale,
            y_test=mnist.test.labels[:30],
        )
        return str(tmp_path / "digits.npz")

    return write


@pytest.mark.parametrize("test_scale", [1 / 255, 1], ids=["one scale", "beside bytes"])
@pytest.mark.parametrize("strays", [[300], [3, 2], [300, 3], [300, 40, 9999], [-999] * 3])
def test_they_cost_only_themselves(with_strays, mnist, strays, test_scale):
    data = load_dataset(with_strays(strays, test_scale))

    assert np.array_equal(data.train.images, mnist.train.images[len(strays) : 100])
    assert np.array_equal(data.test.images, mnist.test.images[:30])


def loaded(tmp_path, images):
    labels = np.arange(len(images)) % 2
    np.savez(
        tmp_path / "d.npz", x_train=images, y_train=labels, x_test=images[-9:], y_test=labels[-9:]
    )
    return load_dataset(str(tmp_path / "d.npz")).train.images


@pytest.mark.parametrize("white", [1, 1.0000001])
def test_black_and_white_images_stay_so(tmp_path, mnist, white):
    is_ink = mnist.train.images[:100] > 127
    images = is_ink * white
    images[:3, 0, 0] = 255

    assert np.array_equal(loaded(tmp_path, images), is_ink[3:] * 255)


def test_the_tails_of_centred_data_are_no_strays(tmp_path):
    images = np.random.default_rng(0).normal(0, 0.35, (200, 8, 8))
    assert 0 < (np.abs(images) > 1.25).any((1, 2)).sum() <= 6

    assert len(loaded(tmp_path, images)) == 200


def test_many_are_refused(with_strays):
    with pytest.raises(InputError, match="holds 300, but most images stay within 1"):
        load_dataset(with_strays([300] * 20))


def test_a_stored_run_keeps_the_images_that_it_had(with_strays):
    data = load_dataset(with_strays([300] * 20), sizing=Sizing(reading=WITH_ACCOUNT))
    assert len(data.train) == 100
