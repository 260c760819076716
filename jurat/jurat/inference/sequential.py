"""An interval that holds at every moment at once: Waudby-Smith and Ramdas's empirical-Bernstein sequence."""

from math import exp, log, log1p, sqrt

from msgspec import Struct


class Sequence(Struct, array_like=True):
    """For the mean of values from 0 to 1, which must come in a random order."""

    alpha: float
    count: int = 0
    total: float = 0
    scatter: float = 0
    stakes: float = 0
    staked: float = 0
    penalty: float = 0

    def add(self, value: float) -> None:
        self.count = t = self.count + 1
        mean, variance = (0.5 + self.total) / t, (0.25 + self.scatter) / t
        stake = min(0.5, sqrt(2 * log(2 / self.alpha) / (variance * t * log(1 + t))))
        self.stakes += stake
        self.staked += stake * value
        self.penalty += (value - mean) ** 2 * (-log1p(-stake) - stake)
        self.total += value
        self.scatter += (value - (0.5 + self.total) / (t + 1)) ** 2

    @property
    def interval(self) -> tuple[float, float]:
        if not self.count:
            return 0, 1
        margin = log(2 / self.alpha) + self.penalty
        return max(0, (self.staked - margin) / self.stakes), min(1, (self.staked + margin) / self.stakes)

    def p_value(self, mean: float) -> float:
        """Against this being the mean. It is valid however the moment was chosen."""
        return min(1, 2 * exp(min(0, self.penalty - abs(self.staked - mean * self.stakes))))
