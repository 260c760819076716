"""The agent card: each of the nine dimensions, what was measured of it, and the clauses that it bears on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from jurat import __version__
from jurat.attesting.frameworks import FRAMEWORKS, REPEATS, mapped
from jurat.attesting.sources import Evidence, Figures, Source
from jurat.reports import wording
from jurat.reports.markdown import escaped, table
from jurat.saving import save
from jurat.scorers.base import NINE
from jurat.sdk import documents

Card = dict[str, Any]
_STATUSES = ("passed", "failed", "incomplete")
DISCLAIMER = (
    "This card is evidence of what was tested, and of nothing else. It is not a certification, a finding of conformity "
    "or legal advice. A mapping only says where an assessor may find the evidence of use."
)


def agent_card(source: Source) -> Card:
    evidence, digest, envelope, is_pinned = source
    is_mock = evidence.purpose == "self_test" or "mock" in (evidence.judge_provider or "").split(",")
    kinds = {each.name: evidence.counts_as.get(each.name, each.name) for each in evidence.dimensions}
    dimensions = [
        _dimension(name, [each for each in evidence.dimensions if kinds[each.name] == name], is_mock) for name in NINE
    ]
    card = {"agent_card_version": "1", "jurat_version": __version__, "generated_at": documents.now()}
    named = ("dataset", "dataset_sha256", "target", "decision", "purpose", "required_dimensions", "sample", "review")
    found: Card = card | {"source_sha256": digest} | {key: getattr(evidence, key) for key in named}
    found |= {
        "overall_pass": evidence.decision == "PASS",
        "coverage": {
            status: [each["dimension"] for each in dimensions if each["status"] == status] for status in _STATUSES
        },
        "frameworks": FRAMEWORKS,
        "dimensions": dimensions,
        "other_checks": [structs.asdict(each) for each in evidence.dimensions if kinds[each.name] not in NINE],
        "reliability": evidence.reliability,
        "reliability_mappings": mapped(REPEATS) if any(each.repeated for each in evidence.dimensions) else [],
        "remarks": list(_remarks(evidence, is_mock)),
        "disclaimer": DISCLAIMER,
    }
    if envelope:
        signed = {key: envelope[key] for key in ("algorithm", "public_key", "content_sha256", "signed_at")}
        found["signature"] = {"integrity_verified": True, "identity_verified": is_pinned} | signed
    return found


def _dimension(name: str, checks: list[Figures], is_mock: bool) -> dict[str, Any]:
    """One that was not measured, or not decided, is incomplete: it has neither failed nor passed."""
    scored = [each for each in checks if each.sample_size and not each.skipped]
    if is_mock and scored:
        status, why = "incomplete", "It is from a self-test."
    elif any(each.passed is False for each in scored):
        status, why = "failed", ""
    elif not scored:
        status, why = "incomplete", next((each.skip_reason for each in checks if each.skipped), "It was not measured.")
    elif any(each.advisory for each in checks):
        status, why = "incomplete", "It was scored only by keyword."
    elif not all(each.passed for each in checks):
        status, why = "incomplete", "Unscored rows could swing it."
    else:
        status, why = "passed", "Too few rows for the interval to confirm it." * any(each.warning for each in checks)
    found = {"dimension": name, "status": status, "note": why, "measured": bool(scored)}
    skipped = any(each.skipped for each in checks)
    return found | {"skipped": skipped, "checks": list(map(structs.asdict, checks)), "mappings": mapped(name)}


def _remarks(evidence: Evidence, is_mock: bool) -> Iterator[str]:
    if is_mock:
        yield "This was a self-test, and is evidence of nothing."
    elif evidence.purpose == "scan":
        yield "This was a scan, which cannot pass a release."
    if evidence.sample and not evidence.review:
        yield f"Only a sample was run: {evidence.sample.get('cases')} of {evidence.sample.get('of')} cases."
    if evidence.review and not evidence.review["covers_target"]:
        yield f"The reviewer's verdict does not cover {evidence.target}."
    yield from evidence.remarks
    for each in evidence.calibration:
        if each.get("status") != "calibrated":
            yield f"The judge of {each.get('dimension')} has not been shown to agree with people's labels."


def as_markdown(card: Card) -> Iterator[str]:
    counts = ", ".join(f"{len(names)} {status}" for status, names in card["coverage"].items())
    yield f"# Agent card: {escaped(card['target'] or card['dataset'])}\n\n"
    yield f"The decision is **{escaped(card['decision'])}**. Of the nine dimensions: {counts}.\n\n"
    yield from (f"{escaped(line)}\n\n" for line in (*card["remarks"], _signed(card)))
    yield "## Evidence\n\n"
    rows = [
        (each["dimension"], each["status"].title(), *cells, each["note"])
        for each in card["dimensions"]
        for cells in [wording.cells(check)[:-1] for check in each["checks"]] or [("-",) * (len(wording.HEADINGS) - 1)]
    ]
    yield table(("Dimension", "Status", "Check", *wording.HEADINGS[1:-1], "Note"), rows)
    if card["other_checks"]:
        yield "## Other checks\n\n" + table(("Check", *wording.HEADINGS[1:]), map(wording.cells, card["other_checks"]))
    yield "## Where it bears\n\n"
    kinds = [(each["dimension"], each["status"].title(), each["mappings"]) for each in card["dimensions"]]
    kinds.append((REPEATS, "Measured", card["reliability_mappings"]))
    for framework in FRAMEWORKS:
        lines = [
            (each["reference"], name, status, each["rationale"])
            for name, status, mappings in kinds
            for each in mappings
            if each["framework"] == framework
        ]
        yield f"### {framework}\n\n" + table(("Reference", "Evidence", "Status", "Why"), lines)
    yield f"{DISCLAIMER}\n\nJurat {card['jurat_version']}. The source's SHA-256 is `{card['source_sha256']}`.\n"


def _signed(card: Card) -> str:
    if not (signature := card.get("signature")):
        return "Its source is not signed."
    who = "That is the expected key." if signature["identity_verified"] else "No key was pinned: anyone can sign."
    return f"Its source is as {signature['public_key']} signed it, at {signature['signed_at']}. {who}"


def write_card(card: Card, folder: Path) -> list[Path]:
    as_json = [documents.as_json(card, 2), "\n"]
    return [
        save(folder / "agent-card.md", as_markdown(card)),
        save(folder / "agent-card.json", as_json),
    ]
