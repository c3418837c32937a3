"""A sweep on a Dask cluster, on loopback, whose worker has another version of the package."""

import numpy as np
from distributed import LocalCluster

import mnist_tui
from tests.support import lines, photos, run_command


def test_a_worker_with_another_version_is_refused_before_anything_trains(capsys, tmp_path):
    images, labels = photos(40)
    np.savez(tmp_path / "photos.npz", x_train=images, y_train=labels)
    (tmp_path / "older.py").write_text("import mnist_tui\nmnist_tui.__version__ = '0.0.1'\n")
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path),
        preload=[str(tmp_path / "older.py")],
    ) as cluster:
        status, _, said = run_command(
            capsys,
            *("sweep", "--dataset", tmp_path / "photos.npz", "--model", "linear"),
            *("--epochs", 1, "--seeds", 1, "--cluster", cluster.scheduler_address),
        )
    assert status == 2
    assert f"needs mnist-tui {mnist_tui.__version__}, and has 0.0.1" in said
    assert lines(capsys, "runs") == []
