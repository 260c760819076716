"""Jurat: evaluate LLM products at volume, with honest intervals."""

from typing import TYPE_CHECKING, Any

from jurat.errors import Conflict, DatasetError, InputError, JuratError, NotFound, PipelineError, Unavailable

if TYPE_CHECKING:
    from jurat.client import Client

__version__ = "0.1.0"
__all__ = [
    "Client",
    "Conflict",
    "DatasetError",
    "InputError",
    "JuratError",
    "NotFound",
    "PipelineError",
    "Unavailable",
    "__version__",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `jurat --help` does not pay for an HTTP client.
    if name == "Client":
        from jurat.client import Client

        return Client
    raise AttributeError(f"module 'jurat' has no attribute {name!r}")
