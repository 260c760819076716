"""How far a run's judges can be trusted, in words."""

from collections.abc import Iterator, Mapping

from jurat.analysis.calibration import FEWEST_LABELS, FEWEST_OF_EACH
from jurat.errors import counted
from jurat.judges.jury import FEWEST_RESULTS
from jurat.reports.figures import Figures, Table, between, percent, some

HEADINGS = ("Dimension", "Labels", "Accuracy", "Kappa", "Sensitivity", "Specificity", "Judge is")
_STATUSES = {"calibrated": "calibrated", "below_bar": "under the bar", "too_few_labels": "not known", "mock": "a mock"}
_MOST_ROWS = 60


def row(name: str, found: Figures) -> tuple[str, ...]:
    """Under HEADINGS."""
    accuracy, *others = (
        "-" if found[k] is None else percent(found[k]) for k in ("accuracy", "sensitivity", "specificity")
    )
    kappa = "-" if found["cohens_kappa"] is None else f"{found['cohens_kappa']:.2f}"
    return name, f"{found['n']:,}", accuracy, kappa, *others, _STATUSES[found["status"]]


def sentence(name: str, found: Figures, run: int | None = None) -> str:
    status, counts = found["status"], found["confusion"]
    if status == "mock":
        return f"A mock judged {name}, so labels say nothing. Calibrate a real judge."
    if status == "too_few_labels":
        return (
            f"The judge of {name} has {counted(found['n'], 'label')}, {counts['fp'] + counts['tn']:,} of them "
            f"failures. Calibrating it takes {FEWEST_LABELS}, with {FEWEST_OF_EACH} or more of each kind."
        )
    where = f" in run {found['run']}" if found.get("run") not in (None, run) else ""
    record = f"it agreed with people on {percent(found['accuracy'])} of {found['n']:,} labels{where}"
    places = 2 if abs(found["cohens_kappa"] - found["bar"]) >= 0.01 else 4
    record += f" (kappa {found['cohens_kappa']:.{places}f}; the bar is {found['bar']:g})"
    if status == "calibrated":
        return f"The judge of {name} is calibrated: {record}."
    lean = counts["fp"] - counts["fn"]
    fault = "under the bar"
    if lean**2 > 4 * (counts["fp"] + counts["fn"]):  # more than chance would give
        fault = f"too {'lenient' if lean > 0 else 'strict'} to trust"
    return f"The judge of {name} is {fault}: {record}. Sharpen the rubric, or try another judge."


def of_the_sample(progress: Figures) -> Iterator[str]:
    if progress["held_back"]:
        yield (
            f"{counted(progress['held_back'], 'label')} cannot count until the items before them are labelled. "
            f"The first of those is item {progress['first_unlabelled']}."
        )


def _records(summary: Figures) -> Mapping[str, Figures]:
    return {each["dimension"]: each for card in summary["targets"].values() for each in card.get("calibration", ())}


def _corrections(summary: Figures) -> Iterator[tuple[str, Figures, Figures]]:
    for target, card in summary["targets"].items():
        dimensions = {each["name"]: each for each in card["dimensions"]}
        for each in card.get("calibration", ()):
            if each["corrected"]:
                whose = f"{target}: " if len(summary["targets"]) > 1 else ""
                yield whose + each["dimension"], each["corrected"], dimensions[each["dimension"]]


def _panels(summary: Figures) -> list[tuple[str, Figures]]:
    cards = summary["targets"]
    return [
        (f"{target}: " * (len(cards) > 1) + each["dimension"], each)
        for target, card in cards.items()
        for each in card.get("panels", ())
    ]


def remarks(summary: Figures) -> Iterator[str]:
    records = _records(summary)
    if unknown := [name for name, each in records.items() if each["status"] == "uncalibrated"]:
        how = f"label {summary['id']}" if summary["id"] else "calibrate --dataset FILE"
        yield f"The judge of {some(unknown, 10)} has not been calibrated against people's labels. See `jurat {how}`."
    yield from (sentence(name, each, summary["id"]) for name, each in records.items() if name not in unknown)
    for name, found, dimension in _corrections(summary):
        needed, lost = dimension["threshold"], dimension["evaluation_errors"]
        share = lost / dimension["attempted"]  # which could go either way
        low, high = found["ci_95"][0] * (1 - share), found["ci_95"][1] * (1 - share) + share
        that = f"With {counted(lost, 'result')} unscored, that" if lost else "That"
        side = "meets" if low >= needed else "misses" if high < needed else "may or may not meet"
        yield (
            f"{name}: people would pass about {percent(found['rate'])} ({between(found['ci_95'])}), where the judge "
            f"passed {percent(found['judged_rate'])}. {that} {side} the threshold."
        )
    yield from _of_panels([each for _, each in _panels(summary)], records)


def _of_panels(panels: list[Figures], records: Mapping[str, Figures]) -> Iterator[str]:
    if spared := sum(each["votes_spared"] for each in panels):
        share = spared / (spared + sum(each["votes"] for each in panels))
        yield f"Asking only as many judges as a majority needs saved {counted(spared, 'vote')} ({percent(share)})."
    for name, seats in {each["dimension"]: each["seats"] for each in panels}.items():
        if worth := records.get(name, {}).get("independent_votes"):
            advice = " They make the same mistakes, so one might do as well." * (worth < 1.5)
            yield f"By their mistakes, the {seats} judges of {name} are worth {worth:.1f} independent votes.{advice}"
    if any(each["full_panel_results"] < FEWEST_RESULTS for each in panels):
        yield f"To know a panel's worth, all its judges must be asked on {FEWEST_RESULTS} results or more."
    if any(
        each["independent_votes"] and not records.get(each["dimension"], {}).get("independent_votes") for each in panels
    ):
        yield "Without labels a panel's worth is a low estimate, since judges who are right agree too."


def tables(summary: Figures) -> list[Table]:
    labelled = [row(name, each) for name, each in _records(summary).items() if each["status"] != "uncalibrated"]
    corrected = [
        (name, percent(each["judged_rate"]), percent(each["rate"]), between(each["ci_95"]), f"{each['labels']:,}")
        for name, each, _ in _corrections(summary)
    ]
    panels = [_panel(name, each) for name, each in _panels(summary)[:_MOST_ROWS]]
    return [
        ("Calibration", HEADINGS, labelled),
        ("Rates corrected by labels", ("Dimension", "Judged", "Corrected", "95% interval", "Labels"), corrected),
        ("Panels", ("Panel of", "Judges", "All asked", "Unanimous", "Least alike", "Worth", "Votes saved"), panels),
    ]


def _panel(name: str, panel: Figures) -> tuple[str, ...]:
    apart = min(panel["pairs"], key=lambda each: each["agreement"], default=None)
    return (
        name,
        str(panel["seats"]),
        f"{panel['full_panel_results']:,}",
        "-" if panel["unanimous"] is None else percent(panel["unanimous"]),
        f"{' and '.join(apart['judges'])}, {percent(apart['agreement'])}" if apart else "-",
        "-" if panel["independent_votes"] is None else f"{panel['independent_votes']:.1f} votes",
        f"{panel['votes_spared']:,}",
    )
