"""Whether a piece of work is making calls, or only waiting for its turn."""

from contextvars import ContextVar
from time import monotonic


class Activity:
    """Entered around each call."""

    def __init__(self) -> None:
        self._in_flight = 0
        self._last = monotonic()

    def __enter__(self) -> None:
        self._in_flight += 1

    def __exit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._last = monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0 if self._in_flight else monotonic() - self._last


activity = ContextVar("activity", default=Activity())  # noqa: B039 (nothing reads the default)
