"""The check registry. Importing a module registers the checks in it."""

from jurat.checks import measurements, numeric, pii, structured, text
from jurat.checks.base import CHECKS, Check

__all__ = ["CHECKS", "Check", "measurements", "numeric", "pii", "structured", "text"]
