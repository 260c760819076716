"""A progress line on stderr, once work has turned out to be long."""

import sys
from time import monotonic
from typing import Any, Self

_QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, doing: str, total: int | None, shown: bool) -> None:
        self._doing, self._total = doing, total
        self._from = monotonic() + _QUIET_SECONDS if shown and sys.stderr else float("inf")
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def at(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif monotonic() > self._from:
            from tqdm import tqdm

            watched = sys.stderr.isatty() or "ipykernel" in sys.modules
            pace = {"mininterval": 0.2 if watched else 10, "miniters": 0, "leave": False}
            self._bar = tqdm(desc=self._doing, total=self._total, initial=done, unit=" rows", **pace)  # type: ignore[call-overload]
