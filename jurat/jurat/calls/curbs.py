"""An operator's cap on an endpoint, or halt of it, which holds over any pipeline's limits."""

from fnmatch import fnmatchcase

from msgspec import Struct

from jurat import hosts
from jurat.adapters.base import Target


class Curb(Struct, frozen=True):
    id: int
    pattern: str
    model: str | None = None  # a glob
    halted: str | None = None  # why
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    def covers(self, spec: Target) -> bool:
        named = self.model is None or fnmatchcase(spec.model or "", self.model)
        return named and hosts.matches(self.pattern, spec.destination() or "", widely=True)
