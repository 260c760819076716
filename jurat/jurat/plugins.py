"""What a plugin builds on."""

from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.chat import Chat
from jurat.adapters.openai_compat import OpenAICompat
from jurat.calls.faults import Fault, Kind
from jurat.checks.base import Check, Graded
from jurat.reports import register_format
from jurat.results import Answer, Usage, Verdict, verdict

__all__ = [
    "Answer",
    "Ask",
    "Chat",
    "Check",
    "Connection",
    "Fault",
    "Graded",
    "Kind",
    "Link",
    "OpenAICompat",
    "Request",
    "Target",
    "Usage",
    "Verdict",
    "register_format",
    "verdict",
]
