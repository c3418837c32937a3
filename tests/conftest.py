import errno
import gc
import os
import shutil
import signal
from pathlib import Path

os.environ["TEXTUAL_COLOR_SYSTEM"] = "truecolor"  # read when Textual is imported
os.environ["MNIST_TUI_MIRROR"] = "http://127.0.0.1:9/"  # no test may reach a real mirror
os.environ["HF_ENDPOINT"] = "http://127.0.0.1:9"
os.environ["HF_HUB_CACHE"] = str(Path(__file__).parent / "no-cache")  # nor this machine's copies
os.environ.pop("HF_HUB_ETAG_TIMEOUT", None)  # nor its patience, which may overflow a socket's
os.environ["GOMP_SPINCOUNT"] = "5000"  # as the command line sets it
os.environ.pop("NO_COLOR", None)
# `auto` then chooses float32 and two threads on any machine, and in every process that a test
# starts. The tests of other choices force them.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
os.environ["OMP_NUM_THREADS"] = "2"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's would spin while other tests hold the cores

import hypothesis
import numpy as np
import pytest

from mnist_tui.data.built_in.fashion import SYSTEM_FOLDER
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.definition import Settings
from tests.support import OWN_MODEL

hypothesis.settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")

# Under `nohup … &` these are ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

STORED_RUN = Path(__file__).parent / "fixtures" / "format-1"


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all of PyTorch's objects


def pytest_sessionfinish():
    gc.unfreeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MNIST_TUI_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def no_tour(monkeypatch):
    """Or which image is in view would depend on how long a run took."""
    monkeypatch.setattr("mnist_tui.ui.panes.inspector.TOUR_SECONDS", 3600)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def mnist(shared_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNIST_TUI_HOME", str(shared_home))
        return load_dataset("mnist")


@pytest.fixture
def cached_mnist(mnist, shared_home, home):
    """Spares a test that trains on all of MNIST from unpacking it again."""
    home.mkdir(exist_ok=True)
    (home / "cache").symlink_to(shared_home / "cache")


@pytest.fixture
def fashion_folder():
    if not SYSTEM_FOLDER.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist package")
    return SYSTEM_FOLDER


@pytest.fixture(scope="session")
def small_file(mnist, tmp_path_factory):
    """1,000 training and 300 test digits."""
    path = tmp_path_factory.mktemp("data") / "small.npz"
    np.savez(
        path,
        x_train=mnist.train.images[:1000],
        y_train=mnist.train.labels[:1000],
        x_test=mnist.test.images[:300],
        y_test=mnist.test.labels[:300],
    )
    return path


@pytest.fixture
def splits(mnist):
    return {
        "train": (mnist.train.images[:60], mnist.train.labels[:60]),
        "test": (mnist.test.images[:20], mnist.test.labels[:20]),
    }


@pytest.fixture
def small(small_file):
    """Settings that train in a blink: 16 steps an epoch."""
    return Settings(
        dataset=str(small_file), hidden=(32,), lr=0.1, epochs=3, device="cpu", threads=1
    )


@pytest.fixture
def released_run(home, small_file, tmp_path):
    """Call it with the name of a fixture that was trained on `small_file`."""

    def unpack(name):
        shutil.copy(small_file, tmp_path)
        (tmp_path / "net.py").write_text(OWN_MODEL)
        folder = RunFolder(shutil.copytree(STORED_RUN.with_name(name), home / "runs" / name))
        folder.info_file.write_text(folder.info_file.read_text().replace("$HERE", str(tmp_path)))
        return folder

    return unpack


@pytest.fixture
def full_disk(monkeypatch):
    """Call it with True, and files are cut off half written until it is called with False."""
    write, state = Path.write_bytes, {"full": False}

    def write_bytes(path, content):
        if state["full"]:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    return lambda full: state.update(full=full)


@pytest.fixture
def stored_run(home, cached_mnist):
    """A run that was stored in format 1, edited while paused, and stopped in its third epoch."""
    return RunFolder(shutil.copytree(STORED_RUN, home / "runs" / "stored"))
