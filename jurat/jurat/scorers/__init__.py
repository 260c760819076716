"""Scorers: the checks whose settings come from the row. Importing a module registers the ones in it."""

from jurat.scorers import actions, budgets, injection, judged, text, tools
from jurat.scorers.base import SCORERS, Scorer, in_report_order

__all__ = ["SCORERS", "Scorer", "actions", "budgets", "in_report_order", "injection", "judged", "text", "tools"]
