"""Fitting what was built into the pipeline as it stands. What a person has edited is never replaced unasked."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from hashlib import sha256
from itertools import count
from pathlib import PurePath
from typing import Any

from jurat import jsonio
from jurat.builder import limits
from jurat.builder.commission import Json
from jurat.builder.crafting import Crafted
from jurat.builder.intents import Intent, slug
from jurat.builder.site import Bound, Site
from jurat.requirements import Requirement, cited
from jurat.signing import canonical

_BOUND = "dataset"  # the id of the suite of a bound dataset
_SMOKE = {
    "id": "smoke",
    "checks": [
        {
            "name": "answers",
            "uses": "length_bound",
            "with": {"min": 1},
            "required": False,
            "tests": [{"expect": "pass", "answer": "Hello."}, {"expect": "fail", "answer": ""}],
        }
    ],
}


class Assembly:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.pipeline: Json = deepcopy(site.frame)
        self._suites: list[Json] = [each for each in self.pipeline.get("suites", ()) if not _is_smoke(each)]
        self._thresholds: Json = self.pipeline.get("thresholds") or {}
        self.files: dict[str, str] = {}
        self.dropped: list[str] = []
        self._records = {name: dict(record) for name, record in site.records.items()}
        self.statuses = {each.id: self._status(each) for each in site.requirements}
        self.to_build = [each for each in site.requirements if self.statuses[each.id] == "built"]
        self._taken = self._names_in_use()

    def _names_in_use(self) -> set[str]:
        """Those of checks and files, less what only the parts that are about to be replaced use."""
        site, going = self._site, [self._records.get(each.id, {}) for each in self.to_build]
        parts = [part for record in going for part in self._parts(record)]
        staying = [
            check for suite in self._suites if suite not in parts for check in _checks_of(suite) if check not in parts
        ]
        own = {path for record in going for path in record.get("files", ()) if path in site.source.files}
        paths = [path for path in (*site.source.files, *site.commission.taken) if path not in own]
        paths += [each for check in staying for key in ("uses", "rubric") if isinstance(each := check.get(key), str)]
        return {
            each.casefold()
            for each in (*(PurePath(path).stem for path in paths), *(str(check.get("name")) for check in staying))
        }

    def _is_cited(self, name: str) -> bool:
        references = (each.get("requirement_ref") for suite in self._suites for each in (suite, *_checks_of(suite)))
        return name.casefold() in [cited(str(each)).casefold() for each in references if each]

    def _status(self, requirement: Requirement) -> str:
        """built, kept or, if it has changed under a person's edits, stale."""
        given, record = self._site.commission, self._records.get(requirement.id, {})
        if requirement.id in given.rebuild:
            return "built"
        if "digest" not in record:
            return "kept" if self._is_cited(requirement.id) else "built"
        is_edited = record["digest"] != self._digest(record)
        if requirement.id in given.keep or not self._has_changed(requirement):
            return (
                "built"
                if record.get("offline") and not (given.offline or is_edited or requirement.id in given.keep)
                else "kept"
            )
        return "stale" if is_edited and (self._parts(record) or self._is_cited(requirement.id)) else "built"

    def _has_changed(self, requirement: Requirement) -> bool:
        record = self._records.get(requirement.id, {})
        return (record.get("text"), record.get("basis")) != (requirement.text, self._site.basis)

    def _parts(self, record: Json) -> list[Json]:
        """Its own suite, or its checks in the suite of a dataset."""
        suites = [each for each in self._suites if each["id"] == record.get("suite")]
        if not record.get("bound"):
            return suites
        return [check for suite in suites for check in suite.get("checks", ()) if check.get("name") in _names(record)]

    def _digest(self, record: Json) -> str:
        texts = {**self._site.source.files, **self.files}
        files = [texts.get(path, "").replace("\r\n", "\n") for path in record.get("files", ())]
        rates = [self._thresholds.get(name) for name in _names(record)]
        return sha256(canonical(jsonio.clean([self._parts(record), files, rates]))).hexdigest()[:16]

    def name_for(self, intent: Intent) -> str:
        stem = f"{slug(intent.requirement.id, 16)}_{intent.id}"
        self._taken.add(name := next(each for each in _numbered(stem, "_") if each not in self._taken))
        return name

    def put(
        self, requirement: Requirement, crafted: Sequence[Crafted], missed: list[Json], bound: Bound | None
    ) -> None:
        made, old = [each for each in crafted if each.check], self._records.get(requirement.id, {})
        has_changed = self._has_changed(requirement)
        is_unwanted = has_changed and (
            requirement.id in self._site.commission.rebuild or old.get("basis") != self._site.basis
        )
        if not made and self._parts(old) and not is_unwanted:  # a failed attempt costs nothing that works
            self.statuses[requirement.id] = "stale" if has_changed else "kept"
            old["untested"] = missed
            return
        place = self._take_out(old)
        record: Json = {"id": requirement.id, "text": requirement.text} | ({"untested": missed} if missed else {})
        self._records[requirement.id] = record
        if made:
            record |= (
                self._into_dataset(requirement, made, bound) if bound else self._as_suite(requirement, made, place)
            )
            record |= {"checks": list(map(_noted, made)), "files": [path for each in made for path in each.files]}
            self.files |= {path: text for each in made for path, text in each.files.items()}
            if rate := limits.pass_rate(requirement.text):
                self._thresholds |= {
                    each.name: rate for each in made if len(made) == 1 or each.intent.template == "latency_bound"
                }
            record |= {"basis": self._site.basis, "digest": self._digest(record)}
            record |= {"offline": True} if self._site.commission.offline else {}

    def _as_suite(self, requirement: Requirement, made: Sequence[Crafted], place: int) -> Json:
        name = next(
            each for each in _numbered(requirement.id, "-") if each not in [str(suite["id"]) for suite in self._suites]
        )
        checks = [_with(each, {"only": f"{each.name}-*"} if len(made) > 1 else {}) for each in made]
        # A service may rightly refuse an empty input, and most requirements say nothing of one.
        cases = [
            {"id": f"{each.name}-{kind}", "tags": [kind], "input": given}
            | ({"required": False} if kind == "empty" else {})
            for each in made
            for kind, given in each.cases.items()
        ]
        self._suites.insert(place, {"id": name, "requirement_ref": requirement.id, "checks": checks, "cases": cases})
        return {"suite": name}

    def _into_dataset(self, requirement: Requirement, made: Sequence[Crafted], bound: Bound) -> Json:
        """All share one suite, so that each row is put to the target once."""
        ours = [record.get("suite") for record in self._records.values() if record.get("bound")]
        ours += [record.get("suite") for record in self._site.records.values() if record.get("bound")]
        suite = next((each for each in self._suites if each["id"] in ours), None)
        if suite is None:
            name = next(each for each in _numbered(_BOUND, "-") if each not in [other["id"] for other in self._suites])
            self._suites.append(suite := {"id": name, **bound.suite, "checks": []})
        if suite.get("dataset") != self._site.dataset:  # a person's other settings of it stay
            suite.pop("columns", None)
            suite |= bound.suite
        suite["checks"] = [
            *suite.get("checks", ()),
            *(_with(each, {"requirement_ref": requirement.id}) for each in made),
        ]
        return {"suite": suite["id"], "bound": True}

    def _take_out(self, record: Json) -> int:
        """Gives the place that its suite had."""
        parts = self._parts(record)
        place = next((index for index, suite in enumerate(self._suites) if suite in parts), len(self._suites))
        self._suites = [each for each in self._suites if each not in parts]
        for suite in self._suites if record.get("bound") else ():
            if suite["id"] == record["suite"]:
                suite["checks"] = [each for each in suite.get("checks", ()) if each not in parts]
        for name in _names(record) if parts else ():
            self._thresholds.pop(name, None)
        self.dropped += record.get("files", ())
        return place

    def drop_the_departed(self) -> dict[str, str]:
        """For each requirement that is gone, whether its checks are `removed` or, being edited, `left`."""
        outcomes = {}
        for name, record in self._records.items():
            if name not in self.statuses and record["text"]:
                if "digest" in record and self._parts(record):
                    outcomes[name] = "removed" if record["digest"] == self._digest(record) else "left"
                if outcomes.get(name) == "removed":
                    self._take_out(record)
                self._records[name] = {"id": name, "text": ""}  # so that its id is not given to another
        return outcomes

    def finish(self, bound: Bound | None) -> None:
        site, suites = (
            self._site,
            [each for each in self._suites if each.get("checks") or each.get("cases") or "by_row" in each],
        )
        if not suites and site.commission.offline:
            cases = [{"id": "smoke", "input": site.grounding.variants("Hello.", {})["nominal"]}] if not bound else []
            suites = [_SMOKE | (bound.suite if bound else {"cases": cases})]
        for each in site.requirements:
            record = self._records.setdefault(each.id, {"id": each.id})
            if self.statuses[each.id] == "kept":
                record |= {"text": each.text} | ({"basis": site.basis} if "digest" in record else {})
        is_judged = any("rubric" in check for suite in suites for check in _checks_of(suite)) and bool(self.files)
        if site.commission.judge or (is_judged and site.judge):
            self.pipeline["judges"] = (self.pipeline.get("judges") or {}) | {site.judge_name: site.judge}
        if self._thresholds or "thresholds" in self.pipeline:
            self.pipeline["thresholds"] = self._thresholds
        meta = self.pipeline.pop("build_meta", None) or {}
        self.pipeline["suites"] = suites
        failures = [
            {
                "intent_id": check["name"],
                "assertion": check["assertion"],
                "attempts": len(each["errors"]),
                "errors": each["errors"],
            }
            for record in self._records.values()
            for check in record.get("checks", ())
            for each in check.get("setbacks", ())
            if each["stage"] == "generated"
        ]
        meta |= {"codegen_failures": failures} if failures or "codegen_failures" in meta else {}  # as Assay has them
        settings = {key: value for key, value in site.settings.items() if value}
        self.pipeline["build_meta"] = meta | settings | {"requirements": list(self._records.values())}

    def record_of(self, requirement: Requirement) -> Json:
        return self._records[requirement.id]


def _is_smoke(suite: Json) -> bool:
    """As an offline build leaves it, with nothing added."""
    cases = [case.get("id") for case in suite.get("cases", ())]
    plain = suite.keys() <= {"id", "checks", "cases", "dataset", "columns"}
    return plain and suite.get("checks") == _SMOKE["checks"] and cases in ([], ["smoke"])


def _checks_of(suite: Json) -> list[Json]:
    return [check for holder in (suite, *suite.get("cases", ())) for check in holder.get("checks", ())]


def _names(record: Json) -> list[str]:
    return [each["name"] for each in record.get("checks", ())]


def _numbered(stem: str, joint: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}{joint}{number}" for number in count(2))


def _with(made: Crafted, more: Json) -> Json:
    check: Any = made.check
    return {"name": made.name, **more} | check  # type: ignore[no-any-return]


def _noted(made: Crafted) -> Json:
    found: Json = {"name": made.name, "assertion": made.intent.assertion, "how": made.how, "why": made.intent.why}
    return found | ({"setbacks": made.setbacks} if made.setbacks else {})
