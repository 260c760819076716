"""The kinds of value that requests share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from jurat.hosts import origin
from jurat.jsonio import as_text
from jurat.spec.credentials import check_url
from jurat_models import paging

MAX_ID = 10**15 - 1  # within what JSON's readers hold exactly
MAX_LABELS = 20


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def _person(name: str) -> str:
    if not name.isprintable() or not name.strip():
        raise ValueError("must be a name, with no control or invisible characters.")
    return name.strip()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank. Say why.")
    return text.strip()


def _receiver(url: str) -> str:
    # Its query and user may hold secrets, since it is stored encrypted.
    return check_url(origin(url)) and url


def _as_texts(labels: dict[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in sorted(labels.items())}


Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Dollars = Annotated[float, Field(gt=0, lt=1e9)]
Word = Annotated[str, Field(min_length=1, max_length=200)]
Person = Annotated[Word, AfterValidator(_person)]
Reason = Annotated[str, Field(min_length=1, max_length=4000), AfterValidator(_not_blank)]
ReceiverUrl = Annotated[str, Field(pattern=r"^https?://[!-~]+$", max_length=2000), AfterValidator(_receiver)]
TrialId = Annotated[str, Field(pattern=r"^[0-9]{1,6}-[0-9]{1,18}$")]
RunState = Literal["queued", "running", "paused", "complete", "cancelled", "error"]
ReportState = Literal["pending", "ready_for_review", "done"]
_LABEL_NAME = r"[A-Za-z0-9_][A-Za-z0-9_./-]{0,62}"
Labels = Annotated[
    dict[Annotated[str, Field(pattern=f"^{_LABEL_NAME}$")], Annotated[str, Field(max_length=200)] | Id | bool],
    Field(max_length=MAX_LABELS, json_schema_extra={"additionalProperties": False}),
    AfterValidator(_as_texts),
]


class Limited(Request):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class Paged(Limited):
    cursor: Id | None = Field(None, description="The last page's `next`.")

    @property
    def page(self) -> paging.Page:
        return paging.Page(self.limit, self.cursor)


class InProject(Paged):
    project: Word | None = None


class Labelled(InProject):
    label: list[Annotated[str, Field(pattern=f"^{_LABEL_NAME}=")]] = Field(
        [], max_length=MAX_LABELS, description="NAME=VALUE"
    )

    @property
    def labels(self) -> list[tuple[str, str]]:
        return [each.partition("=")[::2] for each in self.label]


class Acted(Request):
    by: Person | None = Field(None, description="Who acts, in open mode. A credential names its own account.")
