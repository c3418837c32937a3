"""Which images and labels a run had."""

import hashlib

import numpy as np

from mnist_tui.data.dataset import Split


def fingerprint(split: Split) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(split.images).ravel().data)
    digest.update(split.labels.tobytes())
    return digest.hexdigest()[:16]
