"""Telling a real difference from noise."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

LEVEL = 0.05


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% interval for an accuracy. It stays sensible near 100%."""
    z = NormalDist().inv_cdf(1 - LEVEL / 2)
    centre = (right + z**2 / 2) / (total + z**2)
    reach = z * math.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided chance of so uneven a split, were each disagreement a coin toss."""
    tosses = fixed + broken
    log_first = math.lgamma(tosses + 1) - tosses * math.log(2)
    tail = math.fsum(
        math.exp(log_first - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1))
        for heads in range(min(fixed, broken) + 1)
    )
    return min(1.0, 2 * tail)


def welch(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided chance of so large a gap between two means, were it only seed noise."""
    from scipy.special import stdtr  # late: it is slow to load

    errors = [variance(each) / len(each) for each in (first, second)]
    gap = abs(fmean(first) - fmean(second))
    if not sum(errors):
        return 1.0 if gap == 0 else 0.0
    freedom = sum(errors) ** 2 / sum(
        error**2 / (len(each) - 1) for error, each in zip(errors, (first, second), strict=True)
    )
    return float(2 * stdtr(freedom, -gap / math.sqrt(sum(errors))))


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
