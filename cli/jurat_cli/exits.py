"""Exit statuses, and text that is safe to print."""

from typing import Any

PASSED, NOT_PASSED, COULD_NOT_RUN = 0, 1, 2


def status_of(summary: dict[str, Any]) -> int:
    if summary["state"] in ("paused", "error"):
        return COULD_NOT_RUN
    return PASSED if summary["decision"] == "PASS" else NOT_PASSED


def printable(text: str, keep: str = "") -> str:
    """Without the control characters by which an answer could drive the terminal."""
    return "".join(c if c.isprintable() or c in keep else " " if c.isspace() else "\ufffd" for c in text)
