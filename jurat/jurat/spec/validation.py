"""Models that refuse unknown keys, and their errors in plain words."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from jurat.datasets.cells import typed
from jurat.errors import suggest
from jurat.jsonio import is_number
from jurat.spec.yamlfile import Location, Respelt


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Invalid(ValueError):
    """A fault at a place inside the value that is being validated."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


def _as_text(value: object) -> object:
    if isinstance(value, Respelt):
        raise ValueError(f"this number would be read as {value!r}. Put quotes around it.")
    return str(value) if is_number(value) else value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number.")
    return value


def _share(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("must be from 0 to 1: write 90% as 0.9.")
    return value


Text = Annotated[str, BeforeValidator(_as_text)]
Filled = Annotated[str, StringConstraints(min_length=1), BeforeValidator(_as_text)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200), BeforeValidator(_as_text)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
FROM_A_CELL = BeforeValidator(partial(typed, "list"))
Texts = Annotated[list[Filled], Field(min_length=1), FROM_A_CELL]
Rate = Annotated[float, BeforeValidator(_not_boolean), AfterValidator(_share)]

_PLAIN = {
    "missing": "this key is required. Add it.",
    "model_type": "must be a mapping of keys to values.",
    "dict_type": "must be a mapping of keys to values.",
    "list_type": "must be a list.",
    "string_type": "must be text.",
    "string_too_short": "must not be empty.",
}


def explain(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[Location, str]]:
    """Where each fault is, and what to do. Values are left out, since one might be a secret."""
    for fault in error.errors():
        location, cause = fault["loc"], fault.get("ctx", {}).get("error")
        if isinstance(cause, ValueError) and not isinstance(cause, ValidationError):
            yield (*location, *getattr(cause, "location", ())), str(cause)
        elif fault["type"] == "extra_forbidden":
            keys = _keys(model, location[:-1])
            hint = suggest(str(location[-1]), keys) if keys else "Remove it."
            yield location, f"unknown key. {hint}"
        else:
            said = fault["msg"].replace("Input should", "must").replace(" after validation", "")
            yield location, _PLAIN.get(fault["type"], f"{said}.")


def _keys(model: type[BaseModel], location: Location) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if isinstance(part, str) and part in fields and (inner := _model_in(fields[part].annotation)):
            return _keys(inner, location[index + 1 :])
    return list(fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
