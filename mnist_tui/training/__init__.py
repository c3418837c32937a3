"""Models, the training loop and evaluation. This package owns torch, and knows no screen."""

import os

# OpenMP reads this when torch loads. Its threads spin while they wait for each other, by default
# for so long that two CNNs sharing two cores can each run thirty times slower. Spinning less than
# this slows a run that has the machine to itself.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
