"""What the command gives back: exit statuses, a clean stdout, and text that is safe to print."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

PASSED, NOT_PASSED, COULD_NOT_RUN = 0, 1, 2


def status_of(summary: dict[str, Any]) -> int:
    if summary["state"] in ("paused", "error"):
        return COULD_NOT_RUN
    ranked = summary["pairwise"] and summary["state"] == "complete"  # which gates nothing
    return PASSED if summary["decision"] == "PASS" or ranked else NOT_PASSED


def printable(text: str, keep: str = "") -> str:
    """Without the control characters by which an answer could drive the terminal."""
    return "".join(c if c.isprintable() or c in keep else " " if c.isspace() else "\ufffd" for c in text)


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Send to stderr what a Python target, or a process that it starts, prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
