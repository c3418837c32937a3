"""Models as people write them."""

import json
import shlex
import shutil
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.special import softmax

from mnist_tui.errors import InputError
from mnist_tui.models.building import build_model
from mnist_tui.models.own_loading import OwnOptions
from mnist_tui.runs import checkpoint
from mnist_tui.training import launch
from tests.support import json_lines, outcome, predicted, resume, run_command, train

TEMPLATE = """\
import torch
from pathlib import Path
from torch import nn
from torch.nn import functional as F
{top}
class Net(nn.Module):
    def __init__(self{parameters}):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(784, 16), nn.BatchNorm1d(16), nn.ReLU())
        self.head = nn.Linear(16, 10)
        {setup}

    def forward(self, x):
        z = self.head(self.body(x))
        return {output}
    {more}
"""


@pytest.fixture
def own(small, tmp_path):
    def own(**parts):
        usual = {"top": "", "parameters": "", "setup": "pass", "output": "z", "more": ""}
        (tmp_path / "net.py").write_text(TEMPLATE.format(**usual | parts))
        return small.changed({"model": f"{tmp_path}/net.py:Net", "epochs": 2})

    return own


@pytest.mark.parametrize(
    ("parts", "loss", "note"),
    [
        ({"output": "z.softmax(1)"}, "cross-entropy", "ends in softmax"),
        ({"output": "nn.Softmax(-1)(z)"}, "cross-entropy", "ends in softmax"),
        ({"output": "z if self.training else F.softmax(z, dim=1)"}, "cross-entropy", "softmax"),
        ({"output": "z.softmax(1) if self.training else z"}, "cross-entropy", "softmax"),
        ({"output": "z.softmax(1).log_softmax(1)"}, "cross-entropy", "ends in softmax"),
        ({"output": "z.sigmoid().view(-1, 10)"}, "sigmoid", "ends in sigmoid"),
        ({"output": "z.cuda() if self.training else z"}, "sigmoid", ""),
        ({"output": "torch.sigmoid(z)"}, "sigmoid", "ends in sigmoid"),
        ({"output": "F.log_softmax(z, 1)"}, "sigmoid", "ends in log_softmax"),
        ({"output": "(z, x) if self.training else z"}, "cross-entropy", ""),
        ({"output": "[x, z.softmax(1)]"}, "cross-entropy", "softmax"),
        ({"output": "{'features': x, 'logits': z}"}, "cross-entropy", ""),
        ({"setup": "self.to('cuda')", "output": "z.to(torch.device('cuda:0'))"}, "sigmoid", ""),
        ({"setup": "self.cuda()", "output": "z + torch.zeros(10, device='mps')"}, "sigmoid", ""),
    ],
)
def test_a_variant_gives_the_numbers_of_the_plain_model(own, parts, loss, note):
    plain = train(own().changed({"loss": loss}))
    variant = train(own(**parts).changed({"loss": loss}))
    assert outcome(variant.folder) == outcome(plain.folder)
    assert [note in each for each in variant.info.notes] == [True] * bool(note)


def test_a_softmax_written_by_hand_is_undone_by_its_logarithm(own):
    plain = outcome(train(own()).folder)
    by_hand = train(own(output="z.exp() / z.exp().sum(1, keepdim=True)"))
    assert outcome(by_hand.folder)["losses"] == pytest.approx(plain["losses"], abs=1e-3)


def test_squared_error_keeps_a_final_sigmoid(own):
    run = train(own(output="z.sigmoid()").changed({"loss": "squared-error"}))
    assert run.info.notes == () and 0 < run.logits(2).min() < run.logits(2).max() < 1


def test_a_model_with_a_softmax_and_a_precision_of_its_own_exports(own, capsys, tmp_path, mnist):
    try:
        settings = own(
            top="torch.backends.cudnn.conv.fp32_precision = 'ieee'", output="z.softmax(1)"
        )
        run = train(settings)
        words = "export", "latest", tmp_path / "m.onnx", "--model", settings.model
        assert run.state == "finished" and run_command(capsys, *words)[0] == 0
    finally:
        torch.backends.cudnn.allow_tf32 = True
    pixels = mnist.test.images[:300, None].astype(np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"pixels": pixels})
    assert found == pytest.approx(softmax(run.logits(2), 1), abs=1e-4)


@pytest.mark.parametrize(
    "parts",
    [
        {"setup": "self.body.eval()"},
        {"more": "def train(self, mode=True): super().train(mode).body.eval(); return self"},
    ],
)
def test_a_frozen_batch_norm_stays_frozen(own, parts):
    weights = checkpoint.read(train(own(**parts)).folder).part("model")
    assert not weights["body.2.running_mean"].any() and weights["body.2.num_batches_tracked"] == 0


@pytest.mark.parametrize(
    "freeze", ["", "; self.body.requires_grad_(False)", "; torch.manual_seed(4)"]
)
def test_init_spares_preloaded_weights(own, tmp_path, freeze):
    torch.save({"weight": torch.full((16, 784), 0.5), "bias": torch.ones(16)}, tmp_path / "w.pt")
    load = "self.body[1].load_state_dict(torch.load(Path(__file__).with_name('w.pt')))"
    net = build_model(own(setup=load + freeze).changed({"init": "zeros"}), 10).inner
    assert (net.body[1].weight == 0.5).all() and net.body[1].bias.all()
    assert not net.head.weight.any()


@pytest.mark.parametrize(
    ("parameters", "values", "expected"),
    [
        (", hidden=128, dropout=0.5", {}, (128, 0.5)),
        (", hidden=128, dropout=0.5", {"hidden": "7", "dropout": 0}, (7, 0)),
        (", hidden=(9, 9), dropout=0.5", {"hidden": "7", "dropout": 0.1}, ((7,), 0.1)),
        (", hidden=None, dropout=0.5", {"hidden": "7,8"}, ([7, 8], 0.5)),
    ],
)
def test_a_constructor_gets_the_settings_that_were_chosen(own, parameters, values, expected):
    settings = own(parameters=parameters, setup="self.given = hidden, dropout").changed(values)
    assert build_model(settings, 10).inner.given == expected


def test_several_widths_are_refused_where_one_is_wanted(own):
    with pytest.raises(InputError, match="takes a single width"):
        build_model(own(parameters=", hidden=128").changed({"hidden": "7,8"}), 10)


def test_init_applies_to_a_model_that_seeds_itself(own):
    net = build_model(own(top="torch.manual_seed(42)").changed({"init": "zeros"}), 10).inner
    assert not net.head.weight.any()


def test_an_edit_to_a_file_that_the_model_reads_is_refused(own, tmp_path):
    (tmp_path / "gain.txt").write_text("3")
    gain = "self.gain = int(Path(__file__).with_name('gain.txt').read_text())"
    folder = train(own(setup=gain, output="self.gain * z"), 20).folder
    (tmp_path / "gain.txt").write_text("2")
    with pytest.raises(InputError, match="a file that it reads has changed"):
        resume(folder)


def test_format_1_stopped_in_an_epoch_notices_an_edit_and_keeps_its_old_ways(own, monkeypatch):
    settings = own(setup="self.body.eval()", output="z.softmax(1)")
    with monkeypatch.context() as patch:
        patch.setattr(launch, "OwnOptions", partial(OwnOptions, is_adapted=False))
        whole, folder = train(settings), train(settings, 20).folder
    info = json.loads(folder.info_file.read_text())
    folder.info_file.write_text(json.dumps(info | {"format": 1, "code": {}, "adapts_model": False}))
    shutil.rmtree(folder.kept_file(0).parent)
    own(setup="self.body.eval()", output="z.tanh().softmax(1)")
    with pytest.raises(InputError, match="its code has changed"):
        resume(folder)
    own(setup="self.body.eval()", output="z.softmax(1)")
    assert outcome(resume(folder).folder) == outcome(whole.folder)
    assert checkpoint.read(folder).part("model")["body.2.num_batches_tracked"] == 32


@pytest.mark.parametrize("edit", ["net.py", "layers/bend.py", "deleted"])
def test_edited_code_is_refused_with_a_command_that_uses_the_stored_copy(
    own, tmp_path, capsys, mnist, edit
):
    (tmp_path / "layers").mkdir()
    (tmp_path / "layers" / "bend.py").write_text("def bend(z): return z.tanh()")
    (tmp_path / "gain.txt").write_text("3")
    top = "import sys; sys.path.insert(0, str(Path(__file__).parent))\nfrom layers.bend import bend"
    gain = "self.gain = int(Path(__file__).with_name('gain.txt').read_text())"
    settings = own(top=top, setup=gain, output="self.gain * bend(z.tanh())")
    whole, stopped = train(settings), train(settings, 20)
    if edit == "deleted":
        (tmp_path / "net.py").unlink()
    else:
        (tmp_path / edit).write_text((tmp_path / edit).read_text().replace("tanh", "relu"))

    status, _, err = run_command(capsys, "resume", stopped.name, "--model", settings.model)
    assert status == 2 and (edit if edit != "deleted" else "No such file") in err
    command = shlex.split(err.rpartition("mnist-tui ")[2])
    assert run_command(capsys, *command)[0] == 0 and outcome(stopped.folder) == outcome(
        whole.folder
    )
    scores, _ = predicted(capsys, stopped.name, mnist.test.images[:9], *command[-2:])
    assert scores == pytest.approx(softmax(whole.logits(2)[:9], 1), abs=1e-5)
    if edit != "deleted":
        out = run_command(capsys, "compare", whole.name, train(settings).name, "--json")[1]
        assert list(json_lines(out)[0]["differences"]) == ["model_code"]
