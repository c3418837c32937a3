"""A user's model gets the input that it wants, and must answer for each image alone."""

import re

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from scipy.special import expit, softmax
from torch import nn

import mnist_tui
from mnist_tui.runs.hints import hint
from tests.support import outcome, photos, train

TEMPLATE = """\
import torch
from torch import nn
from torch.nn import functional as F

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear({inputs}, {outputs})
        self.extra = {extra}

    def forward(self, x):
        x = {flat}
        return {output}
"""
USUAL = {
    "inputs": 784,
    "outputs": 10,
    "extra": None,
    "flat": "x.flatten(1)",
    "output": "self.dense(x)",
}


@pytest.fixture
def run_of(small, tmp_path):
    def run_of(values=None, **parts):
        file = tmp_path / f"net{len(list(tmp_path.glob('net*')))}.py"
        file.write_text(TEMPLATE.format(**USUAL | parts))
        settings = {"model": f"{file}:Net", "epochs": 2, "lr": 0.02} | (values or {})
        history = train(small.changed(settings))
        return mnist_tui.open_run(history.name, model=history.settings.model)

    return run_of


def numbers(run):
    return outcome(run.history.folder)


def notes(run):
    return " ".join(run.history.info.notes)


@pytest.mark.parametrize(
    ("parts", "note"),
    [
        ({"flat": "x"}, "takes N×784"),
        ({"flat": "x.transpose(1, 2).permute(0, 2, 1).flatten(1)"}, "takes N×28×28"),
        ({"output": "F.log_softmax(self.dense(x), dim=0)"}, "log_softmax across the batch"),
        ({"output": "F.softmax(self.dense(x), dim=0)"}, "ends in softmax"),
        ({"output": "self.dense(x).squeeze()"}, ""),
        ({"flat": "x.squeeze().flatten(1)"}, ""),
        ({"output": "self.dense(x + 0 * torch.randn_like(x))"}, ""),
        ({"output": "self.dense(torch.eye(len(x)) @ x)"}, ""),
    ],
)
def test_a_variant_trains_and_predicts_as_the_plain_model(run_of, mnist, parts, note):
    lone_last_batch = {"batch_size": 37}
    plain = run_of(lone_last_batch)
    variant = run_of(lone_last_batch, **parts)
    assert numbers(variant)["losses"] == pytest.approx(numbers(plain)["losses"], abs=1e-5)
    assert note in notes(variant)
    expected = softmax(plain.history.logits(2)[:1], 1)
    assert variant.predict(mnist.test.images[:1]) == pytest.approx(expected, abs=1e-5)


def test_dropout_that_was_left_on_is_switched_off_in_eval_mode(run_of):
    right = run_of(output="self.dense(F.dropout(x, 0.5, self.training))")
    careless = run_of(output="self.dense(F.dropout(x, 0.5))")
    assert numbers(careless) == numbers(right)
    assert re.search(r"random in eval mode \(from dropout at net1.py, line 13\)", notes(careless))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"output": "self.dense(x + torch.randn_like(x))"}, r"random .*randn_like at .*line 13"),
        ({"flat": "x.flatten(1) - x.mean()"}, r"other images .*mean at net0.py, line 12"),
        ({"output": "self.dense(x.softmax(0))"}, "softmax .* give it dim=1"),
        (
            {
                "extra": "nn.BatchNorm1d(784, track_running_stats=False)",
                "output": "self.dense(self.extra(x))",
            },
            "batch_norm .* track_running_stats",
        ),
        (
            {"extra": "nn.GRU(28, 28)", "flat": "self.extra(x[:, 0])[0].flatten(1)"},
            "gru .* batch_first=True",
        ),
        ({"output": "self.dense(x + 1e-9 * torch.randn_like(x))"}, "depend on chance"),
        (
            {
                "extra": "nn.Parameter(torch.zeros(1))",
                "flat": "(x + self.extra * x.mean(0)).flatten(1)",
            },
            "other images",
        ),
        ({"output": "self.dense(nn.Linear(784, 784)(x))"}, "Make layers in __init__"),
        ({"flat": "x.view(64, -1)"}, r"use x.size\(0\)"),
        ({"flat": "x.view(784, -1).t()"}, "depends on the other images"),
    ],
)
def test_an_answer_that_depends_on_chance_or_neighbours_is_refused(run_of, home, parts, cause):
    with pytest.raises(mnist_tui.InputError, match=cause):
        run_of(**parts)
    assert not list(home.glob("runs/*"))


def test_a_log_softmax_across_the_batch_is_found_behind_zero_weights(run_of, mnist):
    zeros = "[nn.init.zeros_(each) for each in self.dense.parameters()] and None"
    run = run_of(extra=zeros, output="self.dense(x).log_softmax(0)")
    assert run.predict(mnist.test.images[:1]).argmax() == mnist.test.labels[0]


def test_a_model_that_squeezes_takes_one_image_as_onnx(run_of, mnist, tmp_path):
    run = run_of(flat="x.squeeze().flatten(1)")
    run.export(tmp_path / "model.onnx")
    pixels = mnist.test.images[:1, None].astype(np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"pixels": pixels})
    assert found == pytest.approx(softmax(run.history.logits(2)[:1], 1), abs=1e-4)


def test_an_lstm_learns_in_bfloat16_on_any_cpu(run_of):
    lstm = {"extra": "nn.LSTM(28, 8, batch_first=True)", "flat": "self.extra(x)[0].flatten(1)"}
    exact, rounded = (
        numbers(run_of({"precision": precision, "lr": 0.3, "epochs": 1}, inputs=224, **lstm))
        for precision in ("float32", "bfloat16")
    )
    assert exact["losses"][-1] < exact["losses"][0] - 0.2
    assert rounded["losses"] == pytest.approx(exact["losses"], abs=0.02)


def test_a_mistake_is_named_and_not_the_shape_that_was_tried_first(run_of):
    with pytest.raises(mnist_tui.InputError, match=r"line 13: .*no attribute 'rleu'"):
        run_of(flat="x", output="self.dense(x).rleu()")


@pytest.mark.parametrize(
    ("inputs", "shape"), [(3 * 24 * 36, (3, 24, 36)), (784, (1, 28, 28)), (3072, (3, 32, 32))]
)
def test_a_model_gets_the_size_that_fits_it(run_of, tmp_path, inputs, shape):
    images, labels = photos(120)
    images[labels == 1] //= 2  # so that they differ in grey too
    np.savez(tmp_path / "photos.npz", x=images, y=labels)
    run = run_of({"dataset": tmp_path / "photos.npz", "lr": 0.002}, inputs=inputs, outputs=2)
    assert run.history.info.data.input.shape == shape
    assert run.predict(images[:6]).argmax(1).tolist() == labels[:6].tolist()


@pytest.mark.parametrize("loss", ["cross-entropy", "sigmoid"])
@pytest.mark.parametrize(
    "output",
    [
        "self.dense(x).sigmoid()",
        "self.dense(x).squeeze()",
        "self.dense(x).sigmoid()[:, 0]",
        "1 / (1 + (-self.dense(x)).exp())",
    ],
)
def test_one_output_is_trained_as_logistic_regression(run_of, tmp_path, mnist, output, loss):
    images = mnist.train.images[:100]
    is_odd = mnist.train.labels[:100] % 2
    np.savez(tmp_path / "two.npz", x_train=images, y_train=is_odd, x_test=images, y_test=is_odd)
    values = {"dataset": tmp_path / "two.npz", "batch_size": 100, "scaling": "unit", "loss": loss}
    run = run_of(values, outputs=1, output=output)

    torch.manual_seed(0)
    model = nn.Linear(784, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.02, 0.5)
    rows = torch.tensor(images).flatten(1) / 255
    for _ in range(2):
        optimizer.zero_grad()
        nn.BCELoss()(model(rows).sigmoid()[:, 0], torch.tensor(is_odd).float()).backward()
        optimizer.step()
    second = expit(model(rows[:1]).item())
    assert run.predict(images[:1])[0] == pytest.approx([1 - second, second], abs=1e-5)


def test_a_torchvision_constructor_gets_the_classes_and_three_channels(small, mnist):
    values = {"dataset": small.dataset, "preset": "quick", "train_size": 32, "threads": 1}
    run = mnist_tui.train(model=torchvision.models.shufflenet_v2_x0_5, **values)
    scaled = (torch.tensor(mnist.test.images[:4, None]) - run.scaling.mean) / run.scaling.deviation
    logits = run.model()(scaled.expand(-1, 3, -1, -1)).detach().numpy()
    assert logits == pytest.approx(run.history.logits(1)[:4], abs=1e-4)


def test_the_wrapper_that_is_shown_for_a_constructor_works(small, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(
        "from torch import nn\ndef Net(size, classes): return nn.Linear(size, classes)\n"
    )
    with pytest.raises(mnist_tui.InputError, match="Net needs size") as refusal:
        train(small.changed({"model": f"{file}:Net"}))
    wrapper, model = re.search("`(.*)`.* --model (.*)", str(refusal.value)).groups()
    file.write_text(file.read_text() + wrapper.replace("...", "784"))
    assert train(small.changed({"model": model, "lr": 0.02})).last.test_accuracy > 0.8


@pytest.mark.parametrize(
    ("output", "is_hinted"),
    [
        ("F.relu(self.dense(x))", True),
        ("self.dense(x).relu_().log_softmax(1)", True),
        ("nn.ReLU()(self.dense(x)).softmax(1)", True),
        ("self.dense(x.relu())", False),
    ],
)
def test_a_relu_on_the_logits_gets_a_hint(run_of, output, is_hinted):
    assert ("ReLU on the logits" in hint(run_of(output=output).history)) == is_hinted


def test_a_class_that_is_never_predicted_gets_a_hint(run_of):
    run = run_of(output="self.dense(x).masked_fill(torch.arange(10) == 4, -9)")
    assert hint(run.history).startswith("Class 4 is never predicted")
