"""What a build is asked for."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from jurat.spec import REQUIREMENTS

BUILDER = "builder model"
Json = dict[str, Any]


class Commission(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    requirements: str = Field(description="The document's text.")
    requirements_path: str = Field(REQUIREMENTS, description="Where it stands, from the pipeline's folder.")
    name: str | None = Field(None, min_length=1, max_length=200, description="The pipeline's `project` key.")
    target: Json | None = Field(
        None, description="As in a pipeline. Without an `adapter`, it changes the previous one."
    )
    interface: str | None = Field(None, description="A file that describes the target, if it does not `import` one.")
    request: str | None = Field(None, description="Which of its requests or tools.")
    dataset: str | None = Field(None, description="The path of rows to bind, in place of written cases.")
    judge: Json | None = Field(None, description="As in a pipeline. By default, the builder model.")
    builder: Json | None = Field(None, description="The model that builds. By default the server's, else the judge.")
    offline: bool = Field(False, description="Go by keywords, and call no model.")
    files: dict[str, str] = Field(default_factory=dict, description="Path to text, for all that is named.")
    previous: Json | None = Field(None, description="The pipeline as it stands, for a rebuild.")
    rebuild: list[str] = Field(default_factory=list, description="Requirements to build again, edited or not.")
    keep: list[str] = Field(default_factory=list, description="Reworded requirements whose checks are still right.")
    taken: list[str] = Field(default_factory=list, description="Other paths that must not be written.")
