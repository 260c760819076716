"""The check registry. Importing a module registers the checks in it."""

from jurat.checks import (  # noqa: F401
    choice,
    citations,
    matching,
    measurements,
    numeric,
    overlap,
    pii,
    rubrics,
    similarity,
    structured,
    text,
)
from jurat.checks.base import CHECKS, Check

__all__ = ["CHECKS", "Check"]
