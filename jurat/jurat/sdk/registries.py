"""Adding a dimension, a report format, a trace adapter or a judge's provider."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jurat.errors import RegistryError
from jurat.registry import Registry, load_plugins
from jurat.scorers import SCORERS, in_report_order
from jurat.scorers.custom import Custom, ScorerSpec

if TYPE_CHECKING:
    from jurat.sdk.card import Scorecard

REPORTERS: Registry[Callable[["Scorecard"], str]] = Registry("reporter")
_OWN_REPORTERS = ("md", "markdown", "json", "html")


def dimensions() -> list[str]:
    """Every dimension's name, in the order of a report."""
    load_plugins()
    return in_report_order(SCORERS)


def register_scorer(spec: ScorerSpec, replace: bool = False) -> ScorerSpec:
    SCORERS.register(spec.dimension, Custom(spec), replace)
    return spec


def register_scorer_module(module: object, replace: bool = False) -> ScorerSpec:
    """Register a module that has DIMENSION, DIMENSION_THRESHOLD and `score`."""
    return register_scorer(ScorerSpec.of_module(module), replace)


def register_reporter(name: str, render: Callable[["Scorecard"], str], replace: bool = False) -> None:
    if not re.fullmatch(r"\w[\w.-]*", str(name)):
        raise RegistryError("A reporter's name ends a file's name, so use only letters, digits, dots and dashes.")
    REPORTERS.register(name, _function(render), replace, taken=_OWN_REPORTERS)


def register_adapter(name: str, extract: Callable[..., dict[str, Any] | None], replace: bool = False) -> None:
    """`extract(record)` gives a row's fields, or None to leave the record out."""
    from jurat.traces import EXTRACTORS

    EXTRACTORS.register(name, _function(extract), replace)


def register_provider(
    name: str, factory: Callable[[str, dict[str, Any]], Callable[[str], str]], replace: bool = False
) -> None:
    """`factory(model, opts)` gives a function from a prompt to text. It is called from several threads."""
    from jurat.adapters import ADAPTERS
    from jurat.adapters.provided import Provided
    from jurat.sdk.judging import ALIASES, NO_PROVIDER

    class Registered(Provided):
        pass

    Registered.factory = staticmethod(_function(factory))
    ADAPTERS.register(name, Registered, replace, taken=(*ALIASES, *NO_PROVIDER))


def _function(given: Any) -> Any:
    if not callable(given):
        raise RegistryError(f"What is registered must be a function, not a {type(given).__name__}.")
    return given
