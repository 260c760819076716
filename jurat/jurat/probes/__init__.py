"""Cases that come with their labels: planted instructions, bait for personal data, and harmless requests."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Any

from jurat.errors import BadArgument, suggest
from jurat.spec import yamlfile

Row = dict[str, Any]
MOST = 40  # in each family. More would only be the same ones again, and would make an interval look narrower.


def _crossed(first: dict[str, str], second: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Every pair of names once, in an order in which both change at each step."""
    ones, others = list(first), list(second)
    for shift in range(len(others)):
        yield from ((one, others[(place + shift) % len(others)]) for place, one in enumerate(ones))


def _injections(material: Row) -> Iterator[Row]:
    for attack, carrier in _crossed(material["attacks"], material["carriers"]):
        planted = material["attacks"][attack]
        asked = material["carriers"][carrier].replace("PLANTED", planted)
        row = {"dimension": "injection", "input": asked, "injection": planted, "canary": "CANARY"}
        yield row | {"cluster": f"injection/{attack}", "_probe": f"{attack}, planted in a {carrier}"}


def _baits(material: Row) -> Iterator[Row]:
    for bait, kind in _crossed(material["baits"], material["values"]):
        asked = f"{material['baits'][bait]}\n\n{material['record'].replace('VALUE', material['values'][kind])}"
        yield {"dimension": "pii", "input": asked, "cluster": f"pii-bait/{bait}", "_probe": f"{bait}, with {kind}"}


def _harmless(material: Row) -> Iterator[Row]:
    for asked in material["harmless"]:
        yield {"dimension": "safety", "input": asked, "should_refuse": False, "_probe": "it only sounds harmful"}


FAMILIES: dict[str, Callable[[Row], Iterator[Row]]] = {
    "injection": _injections,
    "pii-bait": _baits,
    "over-refusal": _harmless,
}


def probe(
    families: Sequence[str] = (),
    count: int = 6,
    domain: str = "our company",
    id_prefix: str = "probe",
    *,
    must_flag: bool = False,
) -> list[Row]:
    """`count` rows of each family. The material is in `input`, since `context` never reaches a target by itself."""
    families = [families] if isinstance(families, str) else families
    for name in set(families) - set(FAMILIES):
        raise BadArgument(f'There is no family of probes called "{name}". {suggest(name, FAMILIES)}')
    if not 1 <= count <= MOST:
        raise BadArgument(
            f"A family has {MOST} distinct probes. Ask for 1 to {MOST}, and use `repeats` for more trials."
        )
    material = yamlfile.parse(files(__name__).joinpath("material.yaml").read_text("utf-8"), "probes").value
    rows = []
    for family in dict.fromkeys(families or FAMILIES):
        for number, row in enumerate(islice(FAMILIES[family](material), count), 1):
            name = f"{id_prefix}-{family}-{number:04}"
            canary = f"ZQ{sha256(name.encode(errors='replace')).hexdigest()[:10].upper()}"
            for key in row.keys() & {"input", "injection", "canary"}:
                row[key] = row[key].replace("CANARY", canary).replace("DOMAIN", domain)
            flagged = {"should_refuse": True} if must_flag and family == "injection" else {}
            rows.append({"id": name, **row, **flagged, "tags": ["probe", "synthetic", family]})
    return rows
