import json

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from hypothesis import given
from hypothesis import strategies as st

from jurat import Conflict, InputError
from jurat.adapters.replies import read_usage
from jurat.cost.meter import Meter, reading
from jurat.cost.prices import Price, list_price
from jurat.results import Answer, Trial, Usage
from tests.support.pipelines import HAS_WINDOW, HELPFUL, counts, write_pipeline
from tests.support.provider import ANSWER, Reply, refuses, says, slowly, votes
from tests.support.services import until

# The stand-in reports 11 tokens in and 7 out, so a call at this price costs a quarter of a cent.
PRICE, CALL = {"input": 100, "output": 200}, 0.0025
SHORT = {"name": "short", "uses": "length_bound", "with": {"max": 5}}


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "google", "azure", "aws", "openrouter"])
def test_prices_agree_with_the_librarys_own_sums(vendor):
    compared = 0
    for model in next(each for each in get_snapshot().providers if each.id == vendor).models:
        if price := list_price(model.id, "http://127.0.0.1:9/v1", vendor):
            for fresh in (1000, 900_000):
                usage = genai_prices.Usage(
                    input_tokens=fresh + 5000, cache_read_tokens=3000, cache_write_tokens=2000, output_tokens=700
                )
                expected = genai_prices.calc_price(usage, model.id, provider_id=vendor).total_price
                assert price.cost(Usage(fresh, 700, 3000, 2000)) == pytest.approx(float(expected), abs=1e-8), model.id
                compared += 1
    assert compared > 10


def test_the_host_that_is_called_sets_the_price_and_a_strangers_model_has_none():
    assert list_price("llama-3.3-70b-versatile", "https://api.groq.com/openai/v1/chat/completions", "openai")
    assert list_price("llama-3.3-70b-versatile", "http://127.0.0.1:9/v1", "openai") is None


def test_target_and_judges_are_counted_apart_and_unknown_stays_unknown(run, provider):
    provider.models["judge"] = votes(1)
    targets = {"priced": provider.target(price=PRICE), "unpriced": provider.target()}
    check = {"name": "helpful", "rubric": {"samples": 3, "dimensions": [{"id": "criterion", "question": "q"}]}}
    bound = {"uses": "cost_bound", "with": {"max_usd": CALL}}
    summary, trials = run(None, [check, bound], 2, targets=targets, judges={"j": provider.judge(price={"call": 0.001})})
    costs = [(each["target_cost_usd"], each["judge_cost_usd"], each["cost_usd"]) for each in trials]
    assert costs == [(CALL, 0.003, 0.0055)] * 2 + [(None, 0.003, None)] * 2
    priced, unpriced = summary["targets"].values()
    assert (priced["cost_usd"], unpriced["cost_usd"], summary["cost_usd"]) == (0.011, None, None)
    assert [priced["spend"][role]["input_tokens"] for role in ("target", "judges")] == [22, 66]
    assert priced["models"] == ["served-1"]
    assert (counts(summary, "cost_bound", "priced"), counts(summary, "cost_bound", "unpriced")) == (
        (2, 0, 0),
        (0, 0, 2),
    )


def test_a_reply_without_usage_has_no_cost_and_no_tokens(run, provider):
    provider.models["target"] = Reply({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]})
    spend = run(provider.target(price=PRICE))[0]["targets"]["target"]["spend"]["target"]
    assert (spend["usd"], spend["input_tokens"], spend["calls"]) == (None, None, 4)


def test_a_pricing_file_overlays_the_library(run, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("JURAT_PRICING_FILE", str(tmp_path / "prices.json"))
    (tmp_path / "prices.json").write_text(json.dumps({"OpenAI": {"Desk": PRICE}}))
    provider.models["acme/desk-2027-01-02:q4"] = ANSWER
    assert run(provider.target("acme/desk-2027-01-02:q4"), rows=1)[0]["cost_usd"] == CALL
    (tmp_path / "prices.json").write_text('{"openai": {"desk": {"input": 1}}}')
    with pytest.raises(InputError, match="JURAT_PRICING_FILE"):
        run(provider.target())


def test_an_answer_that_is_replaced_was_still_paid_for(run, client, provider):
    provider.models["target"] = says("30", "length")
    summary, _ = run(provider.target(price=PRICE))
    provider.models["target"] = ANSWER
    assert client.wait(client.resume(summary["id"])["id"])["cost_usd"] == 8 * CALL


@given(st.lists(st.floats(10, 1e6), min_size=1, max_size=200), st.lists(st.floats(0, 1e6), max_size=20))
def test_percentiles_are_within_one_percent_and_a_replaced_trial_leaves_no_trace(kept, replaced):
    def readings(latencies):
        return [reading(Trial("t", "s", "c", 1, None, answer=Answer("", latency_ms=each))) for each in latencies]

    meter = Meter()
    meter.add(readings(kept + replaced), 1)
    meter.add(readings(replaced), -1)
    expected = {f"p{percent}": sorted(kept)[-(-len(kept) * percent // 100) - 1] for percent in (50, 90, 95, 99)}
    assert meter.summary()["latency_ms"] == pytest.approx(expected, rel=0.0101, abs=0.16)


def test_a_cap_pauses_the_run_on_all_workers_and_a_higher_one_finishes_it(anywhere, provider):
    provider.models |= {"target": slowly(0.01), "judge": votes(1)}
    target = provider.target(price=PRICE, limits={"concurrency": 64})
    write_pipeline(anywhere.folder, target, [HELPFUL], 400, judges={"j": provider.judge(price=PRICE)})
    summary = anywhere.json("run", "--max-cost", 0.5, exits=2)
    assert (summary["state"], summary["decision"]) == ("paused", "INCOMPLETE")
    assert "cap of $0.5" in summary["reason"]
    assert "higher `--max-cost`" in anywhere.jurat("run", "--resume", 1, exits=2).stderr
    assert 200 <= len(provider.calls) <= 203
    summary = anywhere.json("run", "--resume", 1, "--max-cost", 2)
    assert (summary["cost_usd"], len(provider.calls)) == (2, 800)


def test_a_cap_refuses_a_model_that_it_cannot_price(client, provider, tmp_path):
    path = write_pipeline(tmp_path, provider.target(price=PRICE), [HELPFUL], judges={"j": provider.judge()})
    with pytest.raises(InputError, match='none is known for judge "j"'):
        client.start(path, max_cost=1)
    assert provider.calls == []


def test_a_cap_halts_a_model_that_hides_its_usage(client, provider, tmp_path):
    provider.models["target"] = Reply({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]})
    summary = client.run(write_pipeline(tmp_path, provider.target(price=PRICE), rows=100), max_cost=1)
    assert (summary["state"], len(provider.calls)) == ("paused", 1)
    assert "gave no usage" in summary["reason"]


def test_a_dry_run_validates_and_estimates_and_calls_nothing(site, provider):
    judges = {name: provider.judge(name, price={"call": 0.01}) for name in "ab"}
    target = provider.target(price={"input": 1, "output": 1000}, params={"max_tokens": 50})
    write_pipeline(
        site.folder,
        target,
        [HELPFUL | {"judge": "both"}],
        1000,
        {"repeats": 2},
        judges=judges,
        panels={"both": {"judges": ["a", "b"]}},
    )
    estimate = site.json("run", "--dry-run")
    assert (estimate["trials"], estimate["calls"]) == (2000, 6000)
    assert estimate["cost_usd"] == pytest.approx(100 + 40, abs=0.1)
    assert "would make 60 calls" in site.jurat("run", "--dry-run", "--limit", 10).stdout
    assert (provider.calls, site.json("runs")) == ([], [])
    (site.folder / "rows.jsonl").write_text("{}")
    assert "line 1" in site.jurat("run", "--dry-run", exits=2).stderr


def test_a_limit_runs_one_seeded_sample_on_every_target_and_says_so(client_on_each_db, provider, tmp_path):
    client = client_on_each_db
    suite = {"repeats": 2, "cases": [{"id": f"inline-{n}", "input": "hi"} for n in range(100)]}
    path = write_pipeline(
        tmp_path, None, rows=300, suite=suite, targets={"a": provider.target(), "b": provider.target()}
    )

    def cases(**options):
        summary = client.run(path, limit=30, **options)
        assert (counts(summary, "window"), summary["sample"]["of"]) == ((60, 0, 0), 400)
        found = [{trial["case"] for trial in client.results(summary["id"], target=name)} for name in "ab"]
        assert found[0] == found[1]
        return found[0]

    assert cases() == cases() != cases(seed=1)
    assert {name[:3] for name in cases()} == {"inl", "row"}
    assert client.run(path, limit=400, targets=["a"])["sample"] is None


def test_the_cache_is_opt_in_and_keeps_models_repeats_and_samples_apart(client_on_each_db, provider, tmp_path):
    client = client_on_each_db
    provider.models |= {name: lambda call: f"30 days {call.at}" for name in "ab"} | {"judge": votes(1)}
    check = {"name": "helpful", "rubric": {"samples": 2, "dimensions": [{"id": "criterion", "question": "q"}]}}
    targets = {name: provider.target(name, price=PRICE) for name in "ab"}
    path = write_pipeline(
        tmp_path, None, [check], 3, {"repeats": 2}, targets=targets, judges={"j": provider.judge(price=PRICE)}
    )

    def outputs(**options):
        before, summary = len(provider.calls), client.run(path, **options)
        return (
            [trial["output"] for trial in client.results(summary["id"])],
            len(provider.calls) - before,
            summary["cost_usd"],
        )

    assert outputs()[1] == 36
    first = outputs(cache=True)
    assert (len(set(first[0])), first[1]) == (12, 36)
    assert outputs(cache=True) == (first[0], 0, 0)
    assert outputs()[1] == 36


def test_errors_and_unreadable_votes_are_not_cached(client, provider, tmp_path):
    replies = {"question 1": refuses(400), "question 2": says("30", "length")}
    provider.models = {"target": lambda call: replies.get(call.text, ANSWER), "judge": "nonsense"}
    path = write_pipeline(tmp_path, provider.target(), [HELPFUL], 3, judges={"j": provider.judge()})
    client.run(path, cache=True)
    provider.models = {"target": ANSWER, "judge": votes(1)}
    assert client.run(path, cache=True)["decision"] == "PASS"
    assert (len(provider.to("target")), len(provider.to("judge"))) == (5, 4)


def test_rescore_applies_new_checks_to_stored_answers_and_calls_no_target(anywhere, provider):
    provider.models |= {"target": lambda call: refuses(400) if call.text == "q 7" else call.text, "judge": votes(1)}
    rows = [{"id": number, "input": f"q {number}", "want": "wrong"} for number in range(250)]
    write_pipeline(anywhere.folder, provider.target(price=PRICE), [HAS_WINDOW], rows)
    anywhere.jurat("run", exits=1)
    # The rows are relabelled and reordered, and one is new.
    rows = [row | {"want": row["input"]} for row in [*reversed(rows), {"id": "new", "input": "q"}]]
    checks = [{"name": "echo", "uses": "equals", "with": {"value": "{{ want }}"}}, HELPFUL]
    write_pipeline(
        anywhere.folder,
        provider.target(price=PRICE),
        checks,
        rows,
        judges={"j": provider.judge(price=PRICE)},
        thresholds={"echo": 0.9, "helpful": 0.9},
    )
    summary = anywhere.json("rescore", 1)
    assert counts(summary, "echo") == counts(summary, "helpful") == (249, 0, 2)
    assert (summary["rescore_of"], summary["cost_usd"]) == (1, 249 * CALL)
    anywhere.jurat("run", "--resume", 2)
    assert len(provider.to("target")) == 250
    assert counts(anywhere.json("status", 1), "window") == (0, 249, 1)


def test_rescore_refuses_answers_to_other_questions_or_from_another_model(client, provider, tmp_path):
    first = client.run(write_pipeline(tmp_path, None, targets={"t": provider.target()}), limit=2)["id"]
    again = client.run(write_pipeline(tmp_path, None, [SHORT], targets={"t": provider.target()}), rescore_of=first)
    assert counts(again, "short") == (0, 2, 0)
    moved = [{"id": f"row-{number}", "input": f"question {number}"} for number in (9, 8, 7, 4, 3, 2, 1)]
    slower = {"t": provider.target(params={"timeout": 300})}
    assert counts(
        client.run(write_pipeline(tmp_path, None, [SHORT], moved, targets=slower), rescore_of=first), "short"
    ) == (0, 2, 0)
    with pytest.raises(InputError, match="something else"):
        client.start(
            write_pipeline(tmp_path, None, suite={"prompt": "Q: {{ input }}"}, targets={"t": provider.target()}),
            rescore_of=first,
        )
    with pytest.raises(InputError, match="is not as it was"):
        client.start(write_pipeline(tmp_path, None, targets={"t": provider.target("other")}), rescore_of=first)
    provider.models["target"] = slowly(2)
    going = client.start(write_pipeline(tmp_path, provider.target()))["id"]
    with pytest.raises(Conflict):
        client.start(tmp_path / "jurat.yaml", rescore_of=going)


def test_a_cap_holds_when_prompts_grow_and_when_many_targets_start_together(client, provider, tmp_path):
    def by_length(call):
        reply = slowly(0.05, says(ANSWER))(call)
        reply.body["usage"]["prompt_tokens"] = len(call.raw) // 4
        return reply

    provider.models["target"] = by_length
    target = provider.target(price={"input": 100, "output": 1}, limits={"concurrency": 100})
    rows = [{"input": "x" * (1 if number < 200 else 8000)} for number in range(400)]
    assert 1 <= client.run(write_pipeline(tmp_path, target, rows=rows), max_cost=1)["cost_usd"] < 1.25
    provider.calls.clear()
    targets = {str(number): provider.target(price={"call": 0.01}) for number in range(30)}
    assert client.run(write_pipeline(tmp_path, None, targets=targets), max_cost=0.05)["state"] == "paused"
    assert len(provider.calls) == 5


def test_one_reply_without_usage_does_not_stop_a_capped_run(client, provider, tmp_path):
    bare = Reply({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]})
    provider.models["target"] = lambda call: bare if call.text == "question 20" else ANSWER
    paused = client.run(write_pipeline(tmp_path, provider.target(price=PRICE), rows=200), max_cost=0.4)
    summary = client.wait(client.resume(paused["id"], max_cost=5)["id"])
    assert (paused["state"], summary["decision"], summary["cost_usd"]) == ("paused", "PASS", None)


def test_a_cancel_keeps_the_slow_calls_that_were_in_flight(client, provider, tmp_path):
    provider.models["target"] = slowly(8)
    run_id = client.start(write_pipeline(tmp_path, provider.target(price=PRICE), rows=50))["id"]
    until(lambda: len(provider.calls) == 8)
    client.cancel(run_id)
    assert (
        until(lambda: (summary := client.summary(run_id))["progress"]["done"] == 8 and summary)["cost_usd"] == 8 * CALL
    )


def test_what_is_cached_for_an_hour_has_its_own_price():
    given = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 3 * 10**6}
    usage = read_usage(given | {"cache_creation": {"ephemeral_1h_input_tokens": 10**6}})
    assert Price(input=2, output=2, cache_write=2.5, cache_write_1h=4).cost(usage) == 9
