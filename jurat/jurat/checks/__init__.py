"""The check registry. Importing a module registers the checks in it."""

from jurat.checks import latency, numeric, pii, structured, text
from jurat.checks.base import CHECKS, Check

__all__ = ["CHECKS", "Check", "latency", "numeric", "pii", "structured", "text"]
