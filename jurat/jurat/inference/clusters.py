"""How many independent results a set of clustered ones is worth."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from msgspec import Struct

from jurat.stats import Z, t_quantile

_DOUBT = 1  # imagined results that assume the worst, so that a few failures cannot show clusters to be harmless
_FEW = 10


def is_lopsided(clusters: int, worth: float) -> bool:
    """Whether a few large clusters hold most results. `worth` is how many equal ones would be as good."""
    return worth < clusters / 2


class Spread(Struct, array_like=True):
    """Sums over clusters of each one's size and total. Whole numbers, so that a cluster can be taken out again."""

    clusters: int = 0
    sizes: int = 0  # squared
    products: int = 0
    totals: int = 0  # squared

    @classmethod
    def of(cls, results: Iterable[tuple[Hashable, int]]) -> "Spread":
        """From each result's cluster and value."""
        sums: defaultdict[Hashable, list[int]] = defaultdict(lambda: [0, 0])
        for cluster, value in results:
            each = sums[cluster]
            each[0] += 1
            each[1] += value
        spread = cls()
        for size, total in sums.values():
            spread.add(size, total, 1)
        return spread

    def add(self, size: int, total: int, sign: int) -> None:
        self.clusters += sign * bool(size)
        self.sizes += sign * size * size
        self.products += sign * size * total
        self.totals += sign * total * total

    def effective_size(self, n: int, total: int, squares: int, span: float | None) -> float:
        """n over the design effect. `span` is the width of the results' scale, if it has one."""
        if self.sizes <= n:
            return n
        fewest = n * n / self.sizes  # if a cluster's results were all alike
        scatter = (n * squares - total * total) / n
        doubt = _DOUBT * (scatter / n if span is None else span**2)
        if fewest <= 2 or not doubt or (fewest < _FEW and is_lopsided(self.clusters, fewest)):
            return fewest
        between = (self.totals * n * n - 2 * total * self.products * n + total * total * self.sizes) / (n * n)
        between *= fewest / (fewest - 1) * (t_quantile(fewest - 1) / Z) ** 2
        effect = (between + doubt * n / fewest) / (scatter + doubt)
        return min(n, max(fewest, n / effect))
