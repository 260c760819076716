"""Intervals."""

from math import sqrt


def wilson_ci(passes: int, n: int, z: float = 1.96) -> tuple[float, float]:
    """The Wilson score interval of a pass rate, or (0, 0) when nothing was scored."""
    if n == 0:
        return 0.0, 0.0
    rate = passes / n
    centre = rate + z * z / (2 * n)
    margin = z * sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
