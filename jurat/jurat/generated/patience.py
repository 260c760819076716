"""When to stop trying a check on one target's answers."""

from dataclasses import dataclass
from time import monotonic

# It is given up once this many rows in a row are stopped, before any verdict and after one,
FIRST_STRIKES, LATER_STRIKES = 4, 20
WASTED_SECONDS = 20.0  # and they have taken this long between them
TRY_AGAIN_AFTER = 2
_LONGEST_STOP = 7  # any more of a batch's time was spent in the queue


@dataclass
class Patience:
    given_up: str | None = None
    strikes: int = 0
    _most_strikes: int = FIRST_STRIKES
    _wasted: float = 0
    _next_try: float = 0

    def finished(self) -> None:
        self.given_up, self.strikes, self._most_strikes, self._wasted = None, 0, LATER_STRIKES, 0

    def stopped(self, cause: str, seconds: float) -> None:
        self.strikes += 1
        self._wasted += min(seconds, _LONGEST_STOP)
        if self.strikes >= self._most_strikes and self._wasted >= WASTED_SECONDS:
            self.given_up = f"the check was given up, since on row after row {cause}"
            self._next_try = monotonic() + TRY_AGAIN_AFTER

    def allows_a_row(self) -> bool:
        """After giving up it still allows one now and then, in case it was only the rows that came first."""
        if self.given_up is None:
            return True
        if monotonic() < self._next_try:
            return False
        self._next_try = monotonic() + _LONGEST_STOP + TRY_AGAIN_AFTER
        return True
