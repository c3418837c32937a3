"""Every kind of model, precision and way of starting a run, against plain PyTorch."""

import copy
import inspect
import json
from dataclasses import dataclass
from functools import cache
from itertools import product
from queue import SimpleQueue
from threading import Thread

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional as F

import mnist_tui
from mnist_tui.runs.events import Status
from mnist_tui.settings.definition import Settings
from mnist_tui.worker.protocol import Done, Quit, Start
from mnist_tui.worker.server import Server
from tests.support import lines

KINDS = ("built-in", "own", "pretrained")
PRECISIONS = ("float32", "bfloat16")
THREADS = (1, 2)
SEED = 5
RATE = 0.02
MOMENTUM = 0.5
EPOCHS = 2
SMALL_BATCH = 33  # two shards of it are uneven, and an epoch's last batch is too small to split
LARGE_BATCH = 288  # enough for bfloat16 and eight shards to pay
LEAST_SHARD = 16
LOSS_TOLERANCE = {"float32": 2e-5, "bfloat16": 0.01}
STATE_TOLERANCE = {"float32": 1e-3, "bfloat16": 0.15}  # as a share of how far training moved it


class Net(nn.Module):
    def __init__(self, shape=(1, 12, 56)):
        super().__init__()
        self.first = nn.Conv2d(shape[0], 8, 3)
        self.second = nn.Conv2d(8, 16, 3, bias=False)
        self.norm = nn.BatchNorm2d(16)
        self.dense = nn.Linear(16 * 2 * 13, 3)

    def forward(self, images):
        maps = self.norm(self.second(self.first(images).tanh())).tanh()
        return self.dense(F.avg_pool2d(maps, 4).flatten(1))


class CastingNet(Net):
    def forward(self, images):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(images)


def built_in_cnn():
    """`--model cnn --hidden 4,8 --activation tanh`, for images of 12×56."""
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 6, 2), nn.Tanh(), nn.Conv2d(4, 8, 3), nn.MaxPool2d(2)),
        *(nn.BatchNorm2d(8), nn.Tanh(), nn.Flatten()),
        *(nn.Linear(96, 128), nn.BatchNorm1d(128), nn.Tanh(), nn.Linear(128, 3)),
    )


def pretrained_head():
    return nn.Sequential(nn.Linear(512, 3))


MODELS = {
    "built-in": built_in_cnn,
    "own": Net,
    "casting": CastingNet,
    "pretrained": pretrained_head,
}


def stripes(count, seed):
    """Noise with a bright stripe, whose place is the label. Flat images spare ResNet-18 work."""
    images = np.random.default_rng(seed).integers(0, 200, (count, 12, 56), np.uint8)
    labels = np.arange(count) % 3
    for image, label in zip(images, labels, strict=True):
        image[4 * label : 4 * label + 4] += 50
    return images, labels


@cache
def random_resnet():
    from torchvision.models import resnet18

    torch.manual_seed(1)
    network = resnet18()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):  # so that it matters whether they are loaded
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.6, 1.6)
    network.fc = nn.Identity()
    return network.eval()


@cache
def resnet_features(count):
    pixels = torch.tensor(stripes(count, seed=0)[0])[:, None] / 255
    enlarged = F.interpolate(pixels, (24, 112), mode="bilinear")
    mean = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
    deviation = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
    with torch.no_grad():
        return random_resnet()((enlarged - mean) / deviation)


@dataclass(frozen=True)
class Reference:
    losses: list[float]
    first_state: dict[str, torch.Tensor]
    last_state: dict[str, torch.Tensor]


@cache
def plain_pytorch(kind, precision, shards=1, count=80, batch_size=SMALL_BATCH):
    pixels, labels = stripes(count, seed=0)
    labels = torch.tensor(labels)
    if kind == "pretrained":
        inputs = resnet_features(count)
    else:
        inputs = torch.tensor((pixels - pixels.mean()) / pixels.std()).float()[:, None]

    torch.manual_seed(SEED)
    model = MODELS[kind]()
    first_state = copy.deepcopy(model.state_dict())
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM)
    losses = []
    for epoch in range(EPOCHS):
        order = torch.tensor(np.random.default_rng([SEED, epoch]).permutation(count))
        for batch in order.split(batch_size):
            optimizer.zero_grad()
            batch_loss = 0.0
            parts = batch.tensor_split(max(1, min(shards, len(batch) // LEAST_SHARD)))
            for number, part in enumerate(parts):
                # Only the first shard moves batch norm's running statistics.
                statistics = dict(model.named_buffers())
                if number > 0:
                    statistics = copy.deepcopy(statistics)
                with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
                    logits = torch.func.functional_call(model, statistics, inputs[part])
                loss = F.cross_entropy(logits.float(), labels[part], reduction="sum") / len(batch)
                loss.backward()
                batch_loss += loss.item()
            optimizer.step()
            losses.append(batch_loss)
    return Reference(losses, first_state, model.state_dict())


def reference_for(kind, precision, threads):
    """Only a built-in model's batches are split."""
    return plain_pytorch(kind, precision, shards=threads if kind == "built-in" else 1)


def stored_losses(folder):
    records = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [loss for record in records if record["event"] == "steps" for loss in record["losses"]]


def stored_info(folder):
    return json.loads((folder / "run.json").read_text())


def assert_trained_as(folder, reference, precision):
    """Every batch's loss, the last weights and batch norm's running statistics."""
    losses = stored_losses(folder)
    assert losses == pytest.approx(reference.losses, abs=LOSS_TOLERANCE[precision]), folder.name
    stored = safetensors.torch.load_file(folder / "checkpoint.safetensors")
    for name, expected in reference.last_state.items():
        moved = (expected - reference.first_state[name]).double().norm().item()
        error = (stored[f"model/{name}"] - expected).double().norm().item()
        # A bias ahead of batch norm hardly moves, and then only by rounding.
        allowed = STATE_TOLERANCE[precision] * max(moved, 0.01)
        assert error <= allowed, f"{folder.name}: {name}"


def assert_matches_its_cell(folder, kind, precision, threads):
    assert_trained_as(folder, reference_for(kind, precision, threads), precision)
    if precision == "bfloat16":  # whose tolerance would also let a run in float32 through
        unrounded = reference_for(kind, "float32", threads).losses
        assert stored_losses(folder) != pytest.approx(unrounded, abs=LOSS_TOLERANCE["float32"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    for name, count in (("small", 80), ("large", LARGE_BATCH)):
        arrays = {}
        arrays["x_train"], arrays["y_train"] = stripes(count, seed=0)
        arrays["x_val"], arrays["y_val"] = stripes(6, seed=1)  # so that a sweep holds none out
        arrays["x_test"], arrays["y_test"] = stripes(6, seed=2)
        np.savez(folder / f"{name}.npz", **arrays)
    imports = "import torch\nfrom torch import nn\nfrom torch.nn import functional as F\n"
    classes = inspect.getsource(Net) + inspect.getsource(CastingNet)
    (folder / "net.py").write_text(imports + classes)
    safetensors.torch.save_file(random_resnet().state_dict(), folder / "resnet.safetensors")
    return folder


@pytest.fixture
def models(files):
    return {
        "built-in": "cnn",
        "own": f"{files / 'net.py'}:Net",
        "casting": f"{files / 'net.py'}:CastingNet",
        "pretrained": "resnet18",
    }


@pytest.fixture
def recipe(files):
    return {
        "preset": "tutorial",
        "dataset": str(files / "small.npz"),
        "weights": str(files / "resnet.safetensors"),
        "hidden": "4,8",
        "activation": "tanh",
        "lr": RATE,
        "momentum": MOMENTUM,
        "batch_size": SMALL_BATCH,
        "epochs": EPOCHS,
        "seed": SEED,
        "device": "cpu",
    }


@pytest.fixture(autouse=True)
def threads_put_back():
    """The worker sets them for what it takes to be a process of its own."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def as_flags(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def by_command(values, capsys):
    lines(capsys, "train", *as_flags(values))


def by_python(values, capsys):
    mnist_tui.train(**values)


def by_worker(values, capsys):
    inbox = SimpleQueue()
    replies = SimpleQueue()
    thread = Thread(target=Server(inbox, replies.put).serve, daemon=True)
    thread.start()
    inbox.put((1, Start(Settings().changed(values))))
    try:
        while True:
            reply = replies.get(timeout=60)
            if isinstance(reply, Done):
                assert not reply.problem
            if isinstance(reply, Status) and reply.state != "training":
                break
    finally:
        inbox.put((2, Quit()))
        thread.join(60)
    assert reply.state == "finished"


@pytest.mark.parametrize("train", [by_command, by_python, by_worker])
@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_learns_as_plain_pytorch_does(
    recipe, models, capsys, kind, precision, threads, train
):
    train(recipe | {"model": models[kind], "precision": precision, "threads": threads}, capsys)
    assert_matches_its_cell(mnist_tui.open_run("latest").folder, kind, precision, threads)


def test_each_run_of_a_sweep_learns_as_plain_pytorch_does(recipe, models, capsys):
    kinds = {models[kind]: kind for kind in KINDS}
    axes = [f"model={','.join(kinds)}", "precision=float32,bfloat16", "threads=1,2"]
    varied = [f"--vary={axis}" for axis in axes]
    printed = lines(capsys, "sweep", *as_flags(recipe), *varied, "--seeds=1", "--jobs=1")
    folders = {}
    for line in printed:
        if line["event"] == "run":
            settings = line["settings"]
            cell = kinds[settings["model"]], settings["precision"], settings["threads"]
            folders[cell] = mnist_tui.open_run(line["run"]).folder
    assert set(folders) == set(product(KINDS, PRECISIONS, THREADS))
    for cell, folder in folders.items():
        assert_matches_its_cell(folder, *cell)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_run_learns_as_plain_pytorch_does(recipe, models, kind, precision):
    first_epoch = recipe | {"epochs": 1}
    run = mnist_tui.train(**first_epoch, model=models[kind], precision=precision, threads=2)
    run.resume(epochs=EPOCHS)
    assert_matches_its_cell(run.folder, kind, precision, threads=2)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_callers_autocast_block_changes_nothing_and_is_left_on(recipe, models, kind, precision):
    with torch.autocast("cpu", torch.bfloat16):
        run = mnist_tui.train(**recipe, model=models[kind], precision=precision, threads=1)
        assert torch.is_autocast_enabled("cpu")
    assert_matches_its_cell(run.folder, kind, precision, threads=1)


@pytest.mark.parametrize("train", [by_command, by_python, by_worker])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_model_with_autocast_in_its_forward_learns(recipe, models, capsys, precision, train):
    train(recipe | {"model": models["casting"], "precision": precision, "threads": 1}, capsys)
    folder = mnist_tui.open_run("latest").folder
    assert_trained_as(folder, plain_pytorch("casting", precision), "bfloat16")


def test_a_model_with_autocast_in_its_forward_learns_inside_a_callers_block(recipe, models):
    with torch.autocast("cpu", torch.bfloat16):
        run = mnist_tui.train(**recipe, model=models["casting"], precision="float32", threads=1)
    assert_trained_as(run.folder, plain_pytorch("casting", "float32"), "bfloat16")


@pytest.fixture
def machine(monkeypatch):
    """Call it to say what the processor has."""

    def pretend(has_bfloat16, cores):
        module = "mnist_tui.training.hardware"
        monkeypatch.setattr(f"{module}.has_native_bfloat16", lambda device: has_bfloat16)
        monkeypatch.setattr(f"{module}.CORES", cores)

    return pretend


@pytest.mark.parametrize(("has_bfloat16", "precision"), [(False, "float32"), (True, "bfloat16")])
@pytest.mark.parametrize(
    ("kind", "cores", "threads", "shards"),
    [
        ("built-in", 1, 1, 1),
        ("built-in", 4, 1, 4),
        ("built-in", 64, 1, 8),
        ("own", 1, 1, 1),
        ("own", 4, 4, 1),
    ],
)
def test_auto_gives_large_batches_what_the_machine_has(
    recipe, models, files, machine, has_bfloat16, precision, kind, cores, threads, shards
):
    machine(has_bfloat16, cores)
    large = {"dataset": files / "large.npz", "batch_size": LARGE_BATCH}
    run = mnist_tui.train(**recipe | large, model=models[kind], precision="auto", threads="auto")
    chosen = stored_info(run.folder)["hardware"]
    assert chosen == {"device": "cpu", "precision": precision, "threads": threads, "shards": shards}
    reference = plain_pytorch(kind, precision, shards, count=LARGE_BATCH, batch_size=LARGE_BATCH)
    assert_trained_as(run.folder, reference, precision)


@pytest.mark.parametrize("kind", ["built-in", "own"])
def test_auto_keeps_small_batches_in_float32_on_one_thread(recipe, models, machine, kind):
    machine(has_bfloat16=True, cores=8)
    run = mnist_tui.train(**recipe, model=models[kind], precision="auto", threads="auto")
    chosen = stored_info(run.folder)["hardware"]
    assert chosen == {"device": "cpu", "precision": "float32", "threads": 1, "shards": 1}
    assert_matches_its_cell(run.folder, kind, "float32", threads=1)
