"""A run's recipe: its plan, bound to datasets and prices. It is checked once, and stored for workers."""

import os
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct, convert
from sqlalchemy import Connection, select

from jurat import jsonio
from jurat.adapters import Target, mock
from jurat.cost.prices import Price, from_pricing_file
from jurat.errors import InputError
from jurat.generated.sandbox import refuse_if_unjailed
from jurat.scorers.policy import suite_sha256
from jurat.spec.by_row import Census
from jurat.spec.cases import Case, SuitePlan
from jurat.spec.order import Fetch, Order, Shuffle
from jurat.spec.pairwise import Contest, plan_of
from jurat.spec.plan import Plan, target_label
from jurat.spec.rehearsal import count
from jurat.spec.source import Source
from jurat.spec.tracing import Traced, Tracing, traced
from jurat.stopping import Shape, survey
from jurat_models import datasets, rehearsals
from jurat_models.datasets import Dataset
from jurat_models.dialects import insert_if_new
from jurat_models.store import Store
from jurat_models.summaries import no_such_run
from jurat_models.tables import runs, setups, specs

if TYPE_CHECKING:
    from jurat.spec.shuffling import Shuffled


class Setup(Struct):
    globs: list[str]
    datasets: dict[str, Dataset]
    prices: dict[str, dict[str, Any] | None]
    picked: list[list[int]] | None = None
    folder: str | None = None  # the pipeline's, where the run was started on this machine
    cache: bool = False
    replay: bool = False
    censuses: list[Census] = []  # one for each suite
    cache_scope: str = ""  # the project, where projects must not learn of each other's requests
    traced: list[Traced] = []
    vetted: list[str] = []  # the endpoints that must stay on the operator's list
    knows_clusters: bool = False  # whether the censuses say if rows name any
    shuffle: Shuffle | None = None
    shapes: list[Shape] | None = None  # if it may stop early
    contest: Contest | None = None  # if it is pairwise


@dataclass
class Recipe:
    plan: Plan
    setup: Setup
    store: Store

    def __post_init__(self) -> None:
        self.plan.tracing = Tracing(self.setup.traced)
        if self.setup.censuses:
            self.plan.learn(self.setup.censuses)
        for suite in self.plan.suites:
            if suite.by_row and suite.by_row.recorded:
                suite.by_row.bench.all_rows = partial(self._scorable_rows, suite)

    def _scorable_rows(self, suite: SuitePlan) -> Iterator[dict[str, Any]]:
        for number, _, fields in datasets.all_rows(self.store, self.setup.datasets[str(suite.spec.dataset)].id):
            case = suite.case(fields, number)
            if case.examined and not case.examined.obstacle:
                yield case.examined.fields | {"id": case.id}

    @cached_property
    def order(self) -> Order:
        terms = self.plan, {path: each.rows for path, each in self.setup.datasets.items()}, self.setup.picked
        if self.setup.shuffle is None:
            return Order(*terms)
        from jurat.spec.shuffling import Shuffled

        return Shuffled(*terms, self.setup.shuffle)

    @property
    def watched(self) -> "Shuffled | None":
        """The order, if the run may stop early."""
        return None if self.setup.shapes is None else cast("Shuffled", self.order)

    def stop_early(self, seed: int) -> None:
        """Put the cases in a random order, so that a target can stop once its decision is settled."""
        from jurat.spec.shuffling import shuffle

        if self.provenance():
            raise InputError("A dataset's scorecard has a result for every row, so it cannot stop early. Use a limit.")
        cases = (case for _, _, case in self.order.each_case(self.fetch))
        lying = ((case.unit, case.suite.repeats, self.plan.places_of(case)) for case in cases)
        units, self.setup.shapes = survey(lying, self.plan.dimension_count)
        self.setup.shuffle = shuffle(units, seed)
        del self.order

    @cached_property
    def prices(self) -> dict[str, Price | None]:
        return as_prices(self.setup.prices)

    @property
    def fetch(self) -> Fetch:
        return datasets.fetcher(self.store, {path: each.id for path, each in self.setup.datasets.items()})

    def case_at(self, number: int) -> Case:
        """The case of the trial with this number. Raises ValueError if there is none."""
        [(_, case, _)] = self.order.trials(range(number, number + 1), self.fetch)
        return case

    @property
    def folder(self) -> Path:
        """Where commands and callables are looked for. A worker on another machine uses its own folder."""
        return Path(self.setup.folder) if self.setup.folder and Path(self.setup.folder).is_dir() else Path.cwd()

    def sample(self, cases: int, seed: int) -> dict[str, int] | None:
        """Keep only a seeded sample of the cases, and describe it."""
        of = self.order.cases
        if cases >= of:
            return None
        self._pick(self.order.draw(cases, seed))
        return {"cases": cases, "of": of, "seed": seed}

    def sample_like(self, other: "Recipe", seed: int) -> dict[str, int]:
        """Keep the cases that another run's sample had, wherever they now stand."""
        wanted = {(case.suite.id, case.id) for _, _, case in other.order.each_case(other.fetch)}
        of, picked = self.order.cases, [list[int]() for _ in self.plan.suites]
        for suite, place, case in self.order.each_case(self.fetch):
            if (case.suite.id, case.id) in wanted:
                picked[suite].append(place)
        if not any(picked):
            raise InputError("None of the sampled cases is in this pipeline. Keep their ids, or start a new run.")
        self._pick(picked)
        return {"cases": self.order.cases, "of": of, "seed": seed}

    def _pick(self, picked: list[list[int]]) -> None:
        self.setup.picked = picked
        del self.order
        # A dimension that the sample misses stays, with no rows, so that it is not passed over.
        self.setup.censuses = [Census(dict.fromkeys(whole.rows, 0)) for whole in self.setup.censuses]
        for suite, _, case in self.order.each_case(self.fetch):
            count(self.setup.censuses[suite], case)
        self.plan.learn(self.setup.censuses)

    def provenance(self) -> dict[str, Any] | None:
        """What a `Scorecard` says of its rows and terms, if the run is one: a dataset that names its dimensions."""
        suite, *others = self.plan.suites
        more = others or suite.inline or suite.steps or suite.spec.repeats > 1 or self.plan.pipeline.pass_policy
        if more or not (suite.by_row and suite.by_row.recorded) or len(self.plan.targets) > 1:
            return None
        bench, dimensions = suite.by_row.bench, self.plan.dimensions(self.order.picked)
        found = {
            "dataset": suite.spec.dataset,
            "dataset_sha256": datasets.sha256_of(self.store, self.setup.datasets[str(suite.spec.dataset)].id),
            "judge_model": bench.model,
            "judge_provider": bench.provider,
            "needs_baseline": (self.plan.pipeline.gating or {}).get("fail_on_regression") is True,
            "validation": bench.policy.validation,
            "policy_sha256": bench.policy.sha256(
                {d.name: d.threshold for d in dimensions if d.role in ("", "advisory")}
            ),
            "suite_sha256": suite_sha256(self.setup.censuses[0].suite_sum),
        }
        if survey := suite.spec.by_row and suite.spec.by_row.survey:
            found |= {"dataset": survey["log"], "dataset_sha256": survey["log_sha256"], "survey": survey}
        return found

    def refuse_to_run(self, max_cost: float | None) -> None:
        """Raise InputError if its checks cannot be jailed here, or its cap cannot be kept."""
        if self.plan.has_generated_checks and not self.store.has_broker:
            refuse_if_unjailed()
        if max_cost:
            self.refuse_unpriced()

    def refuse_unasked_mock(self) -> None:
        # `--judge-provider mock` is asked for by name, so it needs no switch.
        by_name = all(suite.by_row for suite in self.plan.suites)
        if self.plan.self_test and not by_name and os.environ.get(mock.SWITCH) != "1":
            raise InputError(f"The mock adapter is only for trying a pipeline out. Set {mock.SWITCH}=1 to allow it.")

    def refuse_unpriced(self) -> None:
        uncalled = {target_label(target.base) for target in self.plan.targets if self.setup.replay}
        for label, spec in self.plan.endpoints.items():
            if self.prices[label] is None and not spec.reports_cost() and label not in uncalled:
                raise no_price(label)


def prepare(
    store: Store, plan: Plan, dataset_ids: Mapping[str, int], *, remember: bool = False, doubted: Container[str] = ()
) -> Recipe:
    """Check every row against the plan, so that no call is paid for in vain, and fix the prices.

    The `doubted` endpoints' own prices do not count, or they could dodge a project's cap.
    """
    with store.read() as db:
        bound = {path: datasets.describe(db, dataset_ids[path]) for path in plan.datasets}
    censuses = (rehearsals.remembered if remember else rehearsals.rehearse)(store, plan, bound)
    setup = Setup(plan.globs, bound, priced(plan.endpoints, doubted), censuses=censuses, traced=traced(plan))
    setup.knows_clusters = True
    return Recipe(plan, setup, store)


def priced(endpoints: Mapping[str, Target], doubted: Container[str]) -> dict[str, dict[str, Any] | None]:
    prices = {label: _price(spec, label in doubted) for label, spec in endpoints.items()}
    return {label: price.model_dump(exclude_defaults=True) if price else None for label, price in prices.items()}


def as_prices(written: Mapping[str, dict[str, Any] | None]) -> dict[str, Price | None]:
    return {label: None if each is None else Price.model_validate(each) for label, each in written.items()}


def no_price(label: str) -> InputError:
    return InputError(
        f"A cap on cost needs every price, and none is known for {label}. "
        "Give it `price: {input: ..., output: ...}`, in dollars for a million tokens. "
        "Under a project's cap on an enforced server, only the operator can: in JURAT_PRICING_FILE."
    )


def _price(spec: Target, doubted: bool) -> Price | None:
    if spec.price and not doubted:
        return spec.price
    known = from_pricing_file([spec.adapter, getattr(spec, "vendor", "")], spec.model or "")
    return known or (Price(call=0) if spec.free else spec.list_price())


def keep_spec(db: Connection, source: Source) -> str:
    """Store a pipeline and its files, and give their hash."""
    spec = {"pipeline": source.document.value, "files": dict(sorted(source.files.items()))}
    spec_hash = sha256(jsonio.dumps(spec)).hexdigest()
    db.execute(insert_if_new(db, specs).values(spec | {"sha256": spec_hash}))
    return spec_hash


def load(store: Store, run_id: int) -> Recipe:
    query = select(specs.c.pipeline, specs.c.files, setups.c.setup).select_from(runs).join(specs).join(setups)
    with store.read() as db:
        row = db.execute(query.where(runs.c.id == run_id)).first()
    if row is None:
        raise no_such_run(run_id)
    setup = convert(row.setup, Setup)
    source = Source.sent(row.pipeline, f"the pipeline of run {run_id}", row.files)
    return Recipe(plan_of(source, setup.globs, setup.contest), setup, store)
