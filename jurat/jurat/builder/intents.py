"""What to test: each thing that a requirement demands, and the way to check it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

from jurat.builder import tasks
from jurat.builder.asking import GaveUp, Model, text_in, unpacked
from jurat.builder.commission import Json
from jurat.concurrency import side_by_side
from jurat.errors import clip, suggest
from jurat.requirements import Requirement, cited

MOST_EACH = 4


@dataclass
class Intent:
    requirement: Requirement
    id: str
    assertion: str
    how: str
    why: str
    template: str = ""
    params: Json = field(default_factory=dict)
    by_keyword: bool = False  # and so its examples follow from its settings


def slug(text: str, length: int = 32) -> str:
    """Safe as a file's name, a glob and a dimension."""
    plain = normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "_".join(re.findall("[a-z0-9]+", plain))[:length].strip("_")


async def derive(
    model: Model, batch: Sequence[Requirement], background: Json, suggest_for: Callable[[Requirement], list[Intent]]
) -> list[Intent]:
    """Each requirement gets at least one."""
    found: dict[str, list[Intent]] = {}

    async def accept(reply: Json) -> None:
        good, faults = _read(reply.get("intents"), batch)
        found.update(good)
        if faults := faults + [f"{each.id} has no intent" for each in batch if each.id not in found]:
            raise ValueError("; ".join(faults))

    listed = [{"id": each.id, "section": each.section, "text": each.text} for each in batch]
    try:
        await model.get(tasks.intents([each.id for each in batch]), {"requirements": listed, **background}, accept, 1)
    except GaveUp as failure:
        missed = [each for each in batch if each.id not in found]
        wholes = await side_by_side([_whole(model, each, suggest_for(each), failure) for each in missed])
        found |= {each.id: intents for each, intents in zip(missed, wholes, strict=True)}
    return [intent for each in batch for intent in found[each.id]]


async def _whole(model: Model, requirement: Requirement, suggested: list[Intent], failure: GaveUp) -> list[Intent]:
    """The requirement as its own assertion. It goes to a judge, unless the model picks a `suggested` template."""
    why = f"the model gave no usable intent ({clip(str(failure), 150)})"

    async def accept(reply: Json) -> list[Intent]:
        chosen = [each for each in suggested if each.template == reply.get("way")]
        return [replace(each, why=f"{why}, then chose this, which was offered since {each.why}") for each in chosen]

    if offered := list(dict.fromkeys(each.template for each in suggested if each.template)):
        with suppress(GaveUp):
            if chosen := await model.get(tasks.route(offered), {"requirement": requirement.text}, accept, 0):
                return chosen
    return [Intent(requirement, "met", clip(" ".join(requirement.text.split()), 600), "judge", why)]


def _read(written: Any, batch: Sequence[Requirement]) -> tuple[dict[str, list[Intent]], list[str]]:
    if not isinstance(written, list):
        raise ValueError("`intents` must be a list")
    found: dict[str, list[Intent]] = {}
    faults = []
    for index, each in enumerate(written[: 10 * len(batch)]):
        try:
            intent = _intent(each if isinstance(each, dict) else {}, batch)
        except ValueError as error:
            faults.append(f"intents[{index}]: {error}")
            continue
        others = found.setdefault(intent.requirement.id, [])
        if not any((intent.assertion, intent.params) == (other.assertion, other.params) for other in others):
            others.append(intent)
    return found, faults


def _intent(written: Json, batch: Sequence[Requirement]) -> Intent:
    assertion, how = " ".join(text_in(written, "assertion").split()), written.get("how")
    if how not in tasks.HOWS:
        raise ValueError(f"`how` must be one of {', '.join(tasks.HOWS)}")
    requirement = _cited(str(written.get("requirement_ref") or ""), assertion, batch)
    name, why = slug(str(written.get("id") or "")) or "check", " ".join(str(written.get("rationale") or "").split())
    intent = Intent(requirement, name, clip(assertion, 600), str(how), clip(why, 400) or "the model gave no reason")
    if how == "template":
        if (template := str(written.get("template"))) not in tasks.templates():
            raise ValueError(f'there is no template "{template}". {suggest(template, tasks.templates())}')
        intent.template, intent.params = template, unpacked(written.get("params"), "params")
    return intent


def _cited(reference: str, assertion: str, batch: Sequence[Requirement]) -> Requirement:
    """A wrong reference is repaired by its number, or else by the words that the assertion shares with just one."""

    def numbers(text: str) -> list[str]:
        return [each.lstrip("0") for each in re.findall(r"\d+", text)]

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{4,}", text.casefold())) - {"must", "should", "shall", "answer", "that", "with"}

    shared = {each.id: len(words(each.text) & words(assertion)) for each in batch}
    for fitting in (
        [each for each in batch if each.id.casefold() == cited(reference).casefold()],
        [each for each in batch if numbers(each.id) == numbers(cited(reference))],
        [each for each in batch if shared[each.id] == max(2, *shared.values())],
    ):
        if len(fitting) == 1:
            return fitting[0]
    raise ValueError(
        f'there is no requirement "{clip(reference, 40)}". Cite one of {", ".join(each.id for each in batch)}'
    )
