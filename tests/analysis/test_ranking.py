"""What a sweep says when its best two combinations are level, or nearly."""

import pytest

from mnist_tui.runs.events import Epoch
from mnist_tui.settings.definition import Settings
from mnist_tui.sweeps.plan import Combination
from mnist_tui.sweeps.ranking import verdict


def scoring(lr, accuracies):
    results = [Epoch(1, 0, 0, 0, 0, 0, 0, 0, validation_accuracy=each) for each in accuracies]
    return Combination({"lr": lr}, Settings(lr=lr), results)


@pytest.mark.parametrize(
    ("first", "second", "opening"),
    [
        ([0.9], [0.9], "lr=1 and lr=2 tie on validation accuracy."),
        ([0.1, 0.2], [0.15, 0.15], "lr=1 and lr=2 tie on validation accuracy."),
        ([0.90002], [0.9], "lr=1 leads lr=2 by less than 0.01 points."),
    ],
)
def test_no_combination_is_said_to_lead_by_nothing(first, second, opening):
    assert verdict([scoring(1, first), scoring(2, second)]).startswith(opening)
