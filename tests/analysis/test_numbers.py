import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.curve import Curve
from mnist_tui.analysis.derivation import derive
from mnist_tui.analysis.evaluation import sample_losses, scores
from mnist_tui.analysis.significance import mcnemar, welch, wilson_interval
from mnist_tui.runs.hints import hint
from mnist_tui.runs.history import open_history
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES
from mnist_tui.training.losses import mean_loss
from tests.support import train


def test_the_derivation_reaches_the_reference_loss():
    derivation = derive(np.array([0.2, 0.1, -0.1]), 0, Settings())
    columns = derivation.columns
    assert derivation.loss == pytest.approx(0.9729189, abs=1e-6)
    assert columns["log p"][0] == pytest.approx(-0.9729189, abs=1e-6)
    assert columns["softmax"] == pytest.approx(columns["exp"] / derivation.totals["exp"])
    assert derivation.steps[-1].endswith("0.9729")


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        (((0.1, 0.2, 0.9), (1.1, 0.1, 0.2), (0.2, 2.1, 0.1)), 0.4966),
        (((0.8, 0.2, 0.3), (0.2, 0.3, 0.5), (0.2, 0.2, 0.5)), 1.2389),
    ],
)
def test_a_batch_has_the_reference_loss(logits, expected):
    losses = sample_losses(np.array(logits), np.array([2, 0, 1]), Settings())
    assert losses.mean() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("cross-entropy", 2000), ("sigmoid", 1000), ("squared-error", (1000**2 + 1001**2) / 2)],
)
def test_the_derivation_is_stable_for_huge_logits(loss, expected):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        derivation = derive(np.array([1000.0, -1000.0]), 1, Settings(loss=loss))
    assert derivation.loss == pytest.approx(expected)
    assert all(np.isfinite(column).all() for column in derivation.columns.values())


@pytest.mark.parametrize("loss", LOSSES)
def test_what_is_shown_is_what_pytorch_trains_on(loss):
    settings = Settings(loss=loss, label_smoothing=0.1)
    logits, labels = torch.linspace(-3, 4, 35).view(5, 7).sin() * 3, torch.arange(5)
    expected = mean_loss(logits, labels, settings).item()
    assert sample_losses(logits.numpy(), labels.numpy(), settings).mean() == pytest.approx(expected)
    kind, arguments = LOSSES[loss].scoring_layer
    in_torch = getattr(torch.nn, kind)(*arguments)(logits).numpy()
    assert scores(logits.numpy(), settings) == pytest.approx(in_torch, abs=1e-6)


def test_the_matrix_agrees_with_scikit_learn_and_the_epoch_table(stored_run):
    run = open_history(stored_run)
    for row in run.epochs:
        predicted = np.load(stored_run.logits_file(row.epoch)).argmax(1)
        confusion = Confusion.of(run.evaluation(row.epoch))
        assert np.array_equal(confusion.counts, metrics.confusion_matrix(run.labels, predicted))
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            run.labels, predicted, average=None
        )
        assert [confusion.precision(label) for label in range(10)] == pytest.approx(precision)
        assert [confusion.recall(label) for label in range(10)] == pytest.approx(recall)
        assert confusion.errors.sum() == row.mistakes
        assert metrics.accuracy_score(run.labels, predicted) == row.test_accuracy
        assert confusion.worst_pairs(1)[0][2] == confusion.errors.max()


@pytest.mark.parametrize(("fixed", "broken"), [(0, 1), (5, 5), (31, 26), (12, 40), (4000, 4200)])
def test_mcnemar_is_the_exact_binomial_test(fixed, broken):
    assert mcnemar(fixed, broken) == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)


def test_intervals_and_the_seed_test_agree_with_scipy():
    expected = stats.binomtest(9912, 10_000).proportion_ci(method="wilson")
    assert wilson_interval(9912, 10_000) == pytest.approx(tuple(expected))
    a, b = [0.91, 0.92, 0.915], [0.90, 0.88, 0.905, 0.89]
    assert welch(a, b) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)


def test_a_long_curve_keeps_its_spikes_in_a_few_points():
    losses = np.ones(300_000)
    losses[123_456] = 5000
    curve = Curve()
    for part in np.array_split(losses, 777):
        curve.extend(part.tolist())
    steps, values = curve.outline(300_000 / 200)
    assert len(steps) <= 201 and values.max() == pytest.approx(1 + 4999 / 1500, rel=0.1)
    assert steps[values.argmax()] == pytest.approx(123_456, abs=1500)


def test_a_long_curve_keeps_its_level():
    curve = Curve()
    for part in np.array_split(np.tile([3.0, 1.0], 20_000), 40):
        curve.extend(part.tolist())
    assert curve.outline(200)[1] == pytest.approx(2, abs=0.02)


def test_the_smoothed_line_is_not_biased_toward_the_first_point_or_the_last():
    curve = Curve()
    curve.extend([100.0] + [0.0, 2.0] * 100)
    assert curve.outline(1)[1][30:] == pytest.approx(1, abs=0.15)


def test_hints_come_from_a_runs_own_numbers(small):
    assert "Stalled at chance" in hint(train(small.changed({"init": "zeros"})))
    overfitted = train(small.changed({"train_size": 100, "epochs": 30}))
    assert "Overfitting" in hint(overfitted)
    assert hint(train(overfitted.settings, steps=4)) == ""  # two epochs in
