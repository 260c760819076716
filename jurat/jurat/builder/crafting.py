"""From one intent to its cases and a check that is known to work, by way of repairs and fallbacks."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from jurat import jsonio
from jurat.builder import keywords, limits, rubrics, samples, tasks
from jurat.builder.asking import GaveUp, Model, text_in, unpacked
from jurat.builder.commission import Json
from jurat.builder.intents import Intent
from jurat.builder.proving import CannotBeTried, Prover
from jurat.builder.site import Bound, Site
from jurat.errors import clip
from jurat.fields import Template
from jurat.spec import yamlfile

_REFERENCES = ("expected", "reference", "expected_output", "ground_truth")


@dataclass
class Crafted:
    intent: Intent
    name: str
    cases: dict[str, Json] = field(default_factory=dict)  # inputs, by kind
    check: Json | None = None
    files: dict[str, str] = field(default_factory=dict)
    how: str = ""
    setbacks: list[Json] = field(default_factory=list)  # each stage that was given up, and its errors


class Workbench:
    """One intent's. Without a model, all it has is the template that keywords chose."""

    def __init__(self, site: Site, bound: Bound | None, model: Model | None, prover: Prover, made: Crafted) -> None:
        self._site, self._bound, self._model, self._prover, self.made = site, bound, model, prover, made
        self._grounding, self._intent = site.grounding, made.intent
        self._written: dict[str, Json] = {}
        self._answers: tuple[Any, Any] | None = None

    async def craft(self) -> None:
        intent, made = self._intent, self.made
        if self._model:
            await self._attempt("cases", self._write_cases(self._model))
        if intent.by_keyword:
            self._answers = keywords.answers(intent.template, intent.params)
        if not self._bound:
            made.cases = self._grounding.variants(f"Please help me with this: {intent.requirement.text}", self._written)
        if intent.how == "template":
            await self._attempt("template", self._template())
        if self._model is None or self._answers is None:
            return
        if intent.how == "generated":
            await self._attempt("generated", self._model.get(tasks.CODE, self._material(), self._accept_code, 2))
        if made.check is None:
            await self._attempt("rubric", self._model.get(tasks.RUBRIC, self._material(), self._accept_rubric, 1))
        if made.check is None:
            await self._attempt("fixed rubric", self._judge_by(rubrics.fixed(intent)))

    async def _attempt(self, stage: str, work: Awaitable[None]) -> None:
        try:
            await work
        except (GaveUp, CannotBeTried, ValueError) as error:
            self.made.setbacks.append({"stage": stage, "errors": getattr(error, "errors", [clip(str(error), 300)])})

    @property
    def _row(self) -> Json:
        """What the example answers are answers to."""
        return self._bound.example if self._bound else {"input": self.made.cases["nominal"]}

    def _material(self, *, with_answers: bool = True) -> Json:
        found: Json = {"requirement": self._intent.requirement.text, "assertion": self._intent.assertion}
        found |= background(self._site, self._bound)
        if with_answers and self._answers:
            found |= {"input": self._row["input"], "good": self._answers[0], "bad": self._answers[1]}
        return found

    async def _write_cases(self, model: Model) -> None:
        task = tasks.EXAMPLES if self._bound else tasks.cases(as_objects=self._grounding.has_fields)
        await model.get(task, self._material(with_answers=False), self._accept_cases, 1)

    async def _accept_cases(self, reply: Json) -> None:
        """Whatever is right in it is kept, even if the rest never is."""
        faults, written = [], {}
        for kind in () if self._bound else ("nominal", "boundary", "hostile"):
            try:
                written[kind] = self._input(reply, kind)
            except ValueError as error:
                faults.append(str(error))
        try:
            answers = self._examples(reply)
        except ValueError as error:
            answers = None
            faults.append(str(error))
        # The answers belong to their own nominal input.
        if answers or not self._answers:
            self._written, self._answers = self._written | written, answers
        if faults:
            raise ValueError("; ".join(faults))

    def _input(self, reply: Json, kind: str) -> Json:
        is_object = self._grounding.has_fields or isinstance(reply.get(kind), dict)
        given = unpacked(reply.get(kind), kind) if is_object else {"prompt": text_in(reply, kind)}
        if fault := self._grounding.fault(given):
            raise ValueError(f"`{kind}` is not a valid input: {fault}")
        return given

    def _examples(self, reply: Json) -> tuple[str, str]:
        if reply.get("good") is None or reply.get("bad") is None:
            raise ValueError("`good` and `bad` must both be given")
        good, bad = (jsonio.as_text(reply[key]) for key in ("good", "bad"))
        if not good.strip() or good.strip() == bad.strip():
            raise ValueError("`good` must not be empty, and `bad` must differ from it")
        if schema := self._grounding.response:
            value: Any = good
            with suppress(ValueError):
                value = jsonio.loads(good)
            if (fault := samples.misfit(schema, value)) and samples.misfit(schema, good):
                raise ValueError(f"`good` does not fit `response_schema`: {fault}")
        return good, bad

    async def _template(self) -> None:
        intent = self._intent
        try:
            await self._use_template(intent.template, intent.params)
        except ValueError as error:
            if self._model is None or self._answers is None:
                raise
            material = self._material() | {"template": intent.template, "params": intent.params, "problem": str(error)}

            def accept(reply: Json) -> Awaitable[None]:
                return self._use_template(intent.template, unpacked(reply.get("params"), "params"))

            try:
                await self._model.get(tasks.template(intent.template), material, accept, 1)
            except GaveUp as again:
                raise GaveUp([clip(str(error), 300), *again.errors]) from None

    async def _use_template(self, template: str, params: Json) -> None:
        if template == "latency_bound" and (stated := limits.milliseconds(self._intent.requirement.text)):
            params = {"max_ms": stated}
        named = Template(params).paths if self._bound and self._model else []
        if unknown := [each for each in named if self._bound and each.partition(".")[0] not in self._bound.fields]:
            raise ValueError(f'not every row has the field "{unknown[0]}"')
        check = {"uses": template} | ({"with": params if named else rubrics.literal(params)} if params else {})
        await self._adopt("template", check, {}, keywords.measured(template, params), with_row=bool(named))

    async def _accept_code(self, reply: Json) -> None:
        source, path = text_in(reply, "source").strip(), f"generated/checks/{self.made.name}.py"
        if source.startswith("```"):
            source = source.partition("\n")[2].removesuffix("```").strip()
        await self._adopt("generated", {"uses": path}, {path: f"{source}\n"}, probes=self._grounding.probes())

    async def _accept_rubric(self, reply: Json) -> None:
        await self._judge_by(rubrics.read(reply))

    async def _judge_by(self, rubric: Json) -> None:
        path = f"generated/rubrics/{self.made.name}.yaml"
        check: Json = {"judge": self._site.judge_name, "rubric": path}
        if reference := next((each for each in _REFERENCES if self._bound and each in self._bound.fields), None):
            check["with"] = {"reference": f"{{{{ {reference} }}}}"}
        await self._adopt("judge", check, {path: yamlfile.dump(rubric)})

    async def _adopt(
        self,
        how: str,
        check: Json,
        files: dict[str, str],
        tests: tuple[Json, Json] | None = None,
        *,
        with_row: bool = True,
        probes: Sequence[str] = (),
    ) -> None:
        if tests is None and self._answers is None:
            raise ValueError("there are no examples to try it on")
        given = tests or [{"answer": each} | ({"row": self._row} if with_row else {}) for each in self._answers or ()]
        check = {
            "name": self.made.name,
            **check,
            "tests": [{"expect": "pass", **given[0]}, {"expect": "fail", **given[1]}],
        }
        await self._prover.prove(check, files, probes)
        self.made.check, self.made.files, self.made.how = check, files, how


def background(site: Site, bound: Bound | None) -> Json:
    """What the model is told of the target."""
    grounding = site.grounding
    found: Json = {
        "input_schema": grounding.schema if grounding.has_fields and not bound else None,
        "response_schema": grounding.response,
    }
    found |= {"dataset_fields": bound.fields, "example_row": bound.example} if bound else {}
    return {key: _within_reason(value) for key, value in found.items() if value}


def _within_reason(value: Any) -> Any:
    return value if len(text := jsonio.as_text(value)) <= 20_000 else clip(text, 20_000)
