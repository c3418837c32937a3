"""Laying out images on a plane, so that those with like features lie close: t-SNE."""

import numpy as np

from mnist_tui.data.arrays import Floats

PERPLEXITY = 15  # about how many neighbours each point cares for
SPREAD = 3  # the deviation that an earlier layout is given, to start the next one from


def laid_out(features: Floats, earlier: Floats | None = None) -> Floats:
    """N×2 places from 0 to 1. Starting from an `earlier` layout, each point moves little."""
    from scipy.linalg import orthogonal_procrustes  # late: these are slow to load
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    count = len(features)
    features = features.astype(float)
    deviation = features.std(0).max()
    if count < 4 or not deviation:  # as when a network makes the same of every image
        return np.full((count, 2), 0.5)
    # The first two features vary the most. A little noise parts images that are the same.
    start = np.resize(features.T, (2, count)).T if earlier is None else earlier
    start = start - start.mean(0)
    start = start / (start.std() or 1) + np.random.default_rng(0).normal(0, 0.01, start.shape)

    layout = TSNE(
        perplexity=min(PERPLEXITY, (count - 1) / 3),
        init=SPREAD * start,
        early_exaggeration=4,
        learning_rate=max(10, count / 8),
        angle=0.9,
        min_grad_norm=1e9,  # which ends each of its two phases after 50 steps: more gain nothing
    )
    with threadpool_limits(1):  # training may have the other cores
        places = layout.fit_transform(features / deviation)
    places -= places.mean(0)
    turn, _ = orthogonal_procrustes(places, start)  # t-SNE is free to turn; the eye is not
    places = places @ turn
    return np.asarray((places - places.min(0)) / (np.ptp(places, axis=0) + 1e-9))
