"""Adapters build a request and read a reply. Importing a module registers the ones in it."""

from jurat.adapters import (  # noqa: F401
    anthropic,
    command,
    embeddings,
    mcp,
    mock,
    ollama,
    openai_responses,
    python,
    recorded,
    rest,
    vendors,
)
from jurat.adapters.base import ADAPTERS, Target

__all__ = ["ADAPTERS", "Target"]
