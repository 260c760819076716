"""What a judge is asked, and the scores that pass."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from jurat.spec.validation import Filled, Invalid, Name, Settings

MAX_SAMPLES = 9


class Criterion(Settings):
    id: Name
    question: Filled
    scale: dict[int, Filled] = Field(default_factory=lambda: {0: "no", 1: "yes"}, min_length=2)
    min_score: int | None = None


class Rubric(Settings):
    dimensions: Annotated[list[Criterion], Field(min_length=1)]
    min_score: int | None = None
    require_evidence: bool = False
    samples: int = 1
    output_schema: dict[str, Any] | None = None
    judge: str | None = None  # Assay writes it; the check's own `judge` decides

    @classmethod
    def read(cls, written: object) -> "Rubric":
        """A mapping, or one sentence that the answer must satisfy."""
        if isinstance(written, str):
            scale = {0: "the answer does not satisfy this", 1: "the answer satisfies this"}
            written = {"dimensions": [{"id": "criterion", "question": written, "scale": scale}]}
        return cls.model_validate(written)

    @field_validator("samples")
    @classmethod
    def _clamped(cls, samples: int) -> int:
        return min(max(samples, 1), MAX_SAMPLES)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for index, criterion in enumerate(self.dimensions):
            if any(earlier.id == criterion.id for earlier in self.dimensions[:index]):
                raise Invalid(f'"{criterion.id}" is used twice. Rename one.', "dimensions", index, "id")
            if min(criterion.scale) < 0:
                raise Invalid("levels start at 0 or above. Renumber them.", "dimensions", index, "scale")
            if self.needed(criterion) > max(criterion.scale):
                message = f"it is above the scale's top, {max(criterion.scale)}, so nothing could pass. Lower it."
                raise Invalid(message, "dimensions", index, "min_score")
        if self.output_schema is not None and "scores" not in (self.output_schema.get("properties") or ()):
            raise Invalid("the schema needs a `scores` property, since the verdict is read there.", "output_schema")
        return self

    def needed(self, criterion: Criterion) -> int:
        return next(s for s in (criterion.min_score, self.min_score, max(criterion.scale)) if s is not None)
