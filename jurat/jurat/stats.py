"""Intervals and tests."""

from collections.abc import Sequence
from math import comb, erfc, inf, sqrt

ALPHA, Z = 0.05, 1.96


def figure(value: float | None) -> float | None:
    """As it is reported."""
    return None if value is None else float(f"{value:.6g}")


def t_quantile(freedom: float) -> float:
    """What stands for Z where the variance is estimated."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - ALPHA / 2))


def wilson_ci(passes: float, n: float, z: float = Z) -> tuple[float, float]:
    """The Wilson score interval of a pass rate, or (0, 0) when nothing was scored."""
    if not 0 <= passes <= n:
        raise ValueError("`passes` must be from 0 to `n`.")
    if n == 0:
        return 0.0, 0.0
    rate = passes / n
    centre = rate + z * z / (2 * n)
    margin = z * sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)


Scale = tuple[float | None, float | None]  # the least and the most that a score can be
UNIT = 10**12


def moments(score: float) -> tuple[int, int, int]:
    """What a score adds to a count, a sum and a sum of squares. Whole numbers, so that it can be taken out again."""
    units = round(score * UNIT)
    return 1, units, units * units


def span_of(scale: Scale) -> float | None:
    return None if scale[0] is None or scale[1] is None else scale[1] - scale[0]


def mean_ci(sums: Sequence[int], scale: Scale, worth: float | None = None) -> tuple[float, tuple[float, float] | None]:
    """The mean of the scores whose `moments` add up to `sums`, and its 95% interval if there can be one.

    Clustered ones are `worth` fewer independent ones.
    """
    (count, total, squares), (low, high) = sums, scale
    n = worth or count
    mean, spread = total / count / UNIT, n * (count * squares - total * total) / count**2 / UNIT**2
    if low is not None and high is not None:
        # As Agresti and Coull do for a rate: a few imagined scores at each end, so that agreement is not certainty.
        extra, size = Z * Z / 2, n + Z * Z
        centre = (n * mean + extra * (low + high)) / size
        spread += n * (mean - centre) ** 2 + extra * ((low - centre) ** 2 + (high - centre) ** 2)
        margin = Z * sqrt(spread) / size
    elif n >= 2:
        centre, margin = mean, t_quantile(n - 1) * sqrt(spread / (n - 1) / n)
    else:
        return mean, None
    return mean, (
        max(centre - margin, -inf if low is None else low),
        min(centre + margin, inf if high is None else high),
    )


def all_of(k: int, trials: int, chosen: int) -> float:
    """The chance that k of the trials, drawn without replacement, are all among the chosen ones."""
    return comb(chosen, k) / comb(trials, k)


def mcnemar_p(gained: int, lost: int) -> float:
    """Two-sided: exact under 25 flips, else chi-square with the continuity correction."""
    flips = gained + lost
    if flips < 25:
        return min(1.0, 2 * sum(comb(flips, each) for each in range(min(gained, lost) + 1)) / (1 << flips))
    return erfc(max(0, abs(gained - lost) - 1) / sqrt(2 * flips))
