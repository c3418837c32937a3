import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from torchvision.datasets import FashionMNIST

from mnist_tui.data.built_in import fashion
from mnist_tui.data.built_in.recognition import FASHION
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.errors import InputError


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """A server on loopback. Set its `answer` to a function of the request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.answer(self)

        def reply(self, body, status=200, length=None):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("MNIST_TUI_MIRROR", f"http://127.0.0.1:{server.server_port}/data")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fashion, "SYSTEM_FOLDER", tmp_path / "not installed")
    yield server
    server.shutdown()
    server.server_close()


def test_class_names_and_files_are_torchvisions():
    assert list(FASHION.classes) == FashionMNIST.classes
    assert set(fashion.UNPACKED_MD5) == {name for name, _ in FashionMNIST.resources}


def test_a_download_reports_progress_and_happens_once(fashion_folder, mirror):
    mirror.answer = lambda request: request.reply(
        (fashion_folder / request.path.split("/")[-1]).read_bytes()
    )
    reports = []
    data = load_dataset("fashion-mnist", lambda task, done: reports.append((task, done)))
    assert (data.about.title, len(data.train)) == ("Fashion-MNIST", 60_000)
    assert any(task.startswith("Downloading") and 0 < done < 1 for task, done in reports)
    mirror.answer = lambda request: request.reply(b"", 403)
    assert load_dataset("fashion-mnist").about == data.about


def test_files_with_torchvisions_checksums_are_accepted(mirror, monkeypatch):
    listed = [(name, hashlib.md5(b"packed").hexdigest()) for name in fashion.UNPACKED_MD5]
    monkeypatch.setattr(FashionMNIST, "resources", listed)
    mirror.answer = lambda request: request.reply(b"packed")
    assert [file.read_bytes() for file in fashion.locate(lambda *_: None).iterdir()] == [
        b"packed"
    ] * 4


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda request: request.reply(b"no", 403), "403"),
        (lambda request: request.reply(b"<html>Sign in</html>"), "a web page"),
        (lambda request: request.reply(b"\x1f\x8b", length=9999), "the connection was cut"),
        (
            lambda request: (request.reply(b"\x1f\x8b", length=9999), threading.Event().wait(2)),
            "stalled",
        ),
        (lambda request: request.reply(gzip.compress(b"other")), "checksum"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(
    mirror, home, monkeypatch, answer, message
):
    monkeypatch.setattr(fashion, "TIMEOUT_SECONDS", 0.5)
    mirror.answer = answer
    with pytest.raises(InputError, match=f"{message}.*by hand, put .* in {home}"):
        load_dataset("fashion-mnist")
    assert not [path for path in home.rglob("*") if path.is_file()]
