"""Adapters build a request and read a reply. Retries, limits and errors are shared, in `jurat.calls`."""

from jurat.adapters.base import Provider
from jurat.adapters.openai_compat import OpenAICompat

PROVIDERS: dict[str, type[Provider]] = {"openai_compat": OpenAICompat}
