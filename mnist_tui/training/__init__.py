"""Models, the training loop and evaluation. This package owns torch, and knows no screen."""

import os

# OpenMP reads this when torch loads. By default its threads spin for milliseconds while they
# wait, which is ruinous when another program holds one of the cores.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
