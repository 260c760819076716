"""Coverage by requirement, in words."""

from collections.abc import Iterator
from typing import Any

from jurat.errors import clip

Figures = dict[str, Any]
HEADINGS = ("Requirement", "Text", "Trials passed", "Unscored")


def rows(summary: Figures) -> list[tuple[str, ...]]:
    """A row for each requirement and target. One that nothing tests has just one."""
    if not (coverage := summary.get("coverage")):
        return []
    cards = {target: {each["id"]: each for each in card["requirements"]} for target, card in summary["targets"].items()}
    texts = {each["id"]: " ".join(each["text"].split()) for each in coverage["requirements"] or ()}
    found: list[tuple[str, ...]] = []
    for name in {**texts, **next(iter(cards.values()))}:
        text = clip(texts.get(name, "-"), 80)
        found += [
            (
                f"{name}, {target}" if len(cards) > 1 else name,
                text,
                "{passed:,}/{total:,}".format(**each),
                f"{each['unscored']:,}",
            )
            for target, card in cards.items()
            if (each := card.get(name))
        ] or [(name, text, "untested", "-")]
    return found


def remarks(summary: Figures) -> Iterator[str]:
    if not (coverage := summary.get("coverage")):
        return
    if coverage["requirements"] is None:
        yield "The list of requirements is missing, so there is no telling which are untested. Add requirements.md."
    for key, said in (
        ("untested", "No required check in this run tests {}."),
        ("reworded", "Reworded since their checks were built: {}. Run `jurat generate`."),
        ("unlisted", "Cited by checks, but not among the requirements: {}."),
    ):
        if coverage[key]:
            yield said.format(clip(", ".join(coverage[key]), 300))


def title(summary: Figures) -> str:
    coverage = summary.get("coverage") or {}
    total = len(coverage.get("requirements") or ())
    return "Coverage by requirement" + (f": {total - len(coverage['untested'])} of {total} tested" if total else "")
