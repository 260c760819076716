"""Whether a piece of work is making calls, or only waiting for its turn."""

from contextvars import ContextVar
from time import monotonic


class Activity:
    """Entered around each call."""

    def __init__(self) -> None:
        self.in_flight = 0
        self.closed = False  # its calls in flight may finish, but no more may start
        self._last = monotonic()

    def __enter__(self) -> None:
        self.in_flight += 1

    def __exit__(self, *_: object) -> None:
        self.in_flight -= 1
        self._last = monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0 if self.in_flight else monotonic() - self._last


activity = ContextVar("activity", default=Activity())  # noqa: B039 (nothing reads the default)
