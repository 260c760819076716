"""Naming the model that builds, and the one that judges."""

from collections.abc import Mapping
from typing import Any

from jurat.adapters import Target
from jurat.adapters.mock import Mock
from jurat.errors import InputError, PipelineError, Refused
from jurat.sdk.judging import ALIASES
from jurat.spec import yamlfile
from jurat.spec.pipeline import read_judge

DEFAULT_MODEL = {"provider": "anthropic", "model": "claude-opus-4-8"}


def model_from(written: str, where: str) -> dict[str, Any]:
    """From PROVIDER:MODEL, or from a judge's mapping as a pipeline has it."""
    if written.lstrip().startswith("{"):
        return dict(yamlfile.parse(written, where).value)
    provider, _, model = written.strip().partition(":")
    if not model or provider == "local":
        example = "{provider: openai_compat, model: m, endpoint: 'http://127.0.0.1:11434/v1'}"
        raise InputError(f"{where} takes PROVIDER:MODEL, such as anthropic:claude-opus-4-8, or a mapping: {example}")
    return {"provider": ALIASES.get(provider, provider), "model": model}


def as_model(role: str, written: Mapping[str, Any]) -> Target:
    try:
        spec = read_judge(dict(written))
    except ValueError as error:
        raise PipelineError(f"{'.'.join(map(str, (role, *getattr(error, 'location', ()))))}: {error}") from None
    if spec.embeds or isinstance(spec, Mock):
        raise Refused(f"The {role} must be a real model. To build without one, use --offline.")
    return spec
