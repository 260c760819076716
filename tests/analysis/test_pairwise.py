import json
import re
from itertools import combinations

import pytest

import jurat
from tests.support.pipelines import SHARED, needs_data, write_pipeline
from tests.support.provider import refuses

LLMBAR = SHARED / "data/llmbar"
JUDGES = ("GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "PaLM2", "Falcon")
ANY = {"name": "answers", "uses": "regex_match", "with": {"pattern": "."}}


def shown(call):
    return [re.search(rf"<answer_{x}-(\w+)>\n(.*)\n</answer_{x}-\1>", call.text, re.S)[2] for x in "AB"]


def chooses(letter):
    return json.dumps({"reason": "it is better", "better": letter})


def longer(call):
    a, b = shown(call)
    return chooses("A" if len(a) >= len(b) else "B")


def answers(client, folder, rows, provider, **top):
    targets = {name: {"adapter": "recorded", "field": name} for name in rows[0] if name not in ("input", "label")}
    top = {"judges": {"judge": provider.judge()}} | top
    return client.run(write_pipeline(folder, None, [ANY], rows, targets=targets, **top))["id"]


def ranked(client, source, **terms):
    run = client.wait(client.start_pairwise(source, **terms)["id"])
    return run, client.leaderboard(run["id"])


@pytest.fixture
def llmbar(provider):
    """Its rows. Each judge's recorded choices are replayed."""
    for judge in JUDGES:
        rows, said = json.loads((LLMBAR / f"{judge}.result.json").read_text()), {}
        for row in rows:
            for swap, order in (("False", "12"), ("True", "21")):
                winner = row["results"][0][f"swap = {swap}"]["winner"]
                said[tuple(row[f"output_{n}"] for n in order)] = chooses("AB"[order.index(winner)]) if winner else ""
        provider.models[judge] = lambda call, said=said: said[tuple(shown(call))]
    return [{key: row[key] for key in ("input", "output_1", "output_2", "label")} for row in rows]


@needs_data("llmbar")
def test_llmbars_six_judges_get_their_published_figures(cluster, provider, llmbar):
    with jurat.Client(cluster.url) as client:
        source = answers(
            client, cluster.folder, llmbar, provider, judges={each: provider.judge(each) for each in JUDGES}
        )
        for judge in JUDGES:
            _, found = ranked(client, source, judge=judge, label_field="label")
            theirs = json.loads((LLMBAR / f"{judge}.statistics.json").read_text())
            counts = [
                int(theirs[key].split("/")[0]) for key in ("correct_False", "correct_True", "correct_both", "equal")
            ]
            labels, bias = found["labels"], found["position_bias"]
            # They count two empty replies as agreeing. Here an error is never a choice.
            assert labels["unscored"] == (2 if judge == "PaLM2" else 0)
            ours = [labels[f"right_{key}"] for key in ("as_given", "swapped", "in_both")]
            assert [*ours, bias["consistent"] + labels["unscored"]] == counts
            assert bias["kappa"] == pytest.approx(theirs["kappa_agreement"], abs=0.01 if judge == "PaLM2" else 5e-5)
        assert "favours the answer shown first" in found["sentences"][1]


@needs_data("llmbar")
def test_short_circuited_panels_of_llmbars_judges_agree_with_full_ones_for_fewer_calls(
    client, provider, llmbar, tmp_path
):
    source = answers(client, tmp_path, llmbar, provider, judges={each: provider.judge(each) for each in JUDGES})
    savings = []
    for seats in [*list(combinations(JUDGES, 3))[::4], JUDGES[:5], JUDGES]:
        verdicts, calls = [], []
        for short in (False, True):
            provider.calls.clear()
            run, _ = ranked(client, source, panels={"jury": {"judges": seats, "short_circuit": short}})
            verdicts.append([[check["status"] for check in each["checks"]] for each in client.results(run["id"])])
            calls.append(len(provider.calls))
        assert verdicts[0] == verdicts[1]
        [card] = run["targets"].values()
        assert sum(each["votes_spared"] for each in card["panels"]) == calls[0] - calls[1]
        savings.append(1 - calls[1] / calls[0])
    print(savings)
    assert min(savings) >= 0.2


def test_targets_are_ranked_and_every_report_says_so(site, provider):
    provider.models["judge"] = longer
    rows = [{"input": f"q{n}", "s": "a", "m": "bb" * (1 + 3 * (n % 10 == 0)), "l": "cccc"} for n in range(60)]
    targets = {name: {"adapter": "recorded", "field": name} for name in "sml"}
    write_pipeline(site.folder, None, [ANY], rows, targets=targets)
    site.jurat("run")
    judge = ["--with-judge", f"j={json.dumps(provider.judge())}", "--criterion", "Which is {fuller}?"]
    assert site.json("rank", 1, *judge, "--dry-run")["calls"] == 360
    out = site.jurat("rank", 1, *judge).stdout
    assert (len(provider.calls), "Which is {fuller}?" in provider.calls[0].body["messages"][0]["content"]) == (
        360,
        True,
    )
    found = site.json("compare", 2)
    assert [(each["target"], each["rank_95"]) for each in found["targets"]] == [
        ("l", [1, 1]),
        ("m", [2, 2]),
        ("s", [3, 3]),
    ]
    assert [found["pairs"][2][key] for key in ("wins", "ties", "losses", "win_rate", "verdict")] == [
        6,
        0,
        54,
        0.1,
        "worse",
    ]
    for text in (out, *(site.jurat("export", 2, "--format", kind).stdout for kind in ("md", "html", "json"))):
        assert "The judge prefers l to every other target." in text
    assert site.json("report", 2)["state"] == "pending"
    assert (
        "pairwise"
        in site.jurat(
            "override", 2, "row-1", "pass", "--target", "s vs m", "--reason", "x", "--by", "a", exits=2
        ).stderr
    )


def test_a_judge_that_goes_by_position_gives_only_ties(client, provider, tmp_path):
    provider.models["judge"] = chooses("b")
    rows = [{"input": f"q{n}", "x": "one", "y": "one" if n < 5 else "two"} for n in range(45)]
    _, found = ranked(client, answers(client, tmp_path, rows, provider))
    assert (found["pairs"][0]["ties"], len(provider.calls)) == (45, 80)
    assert (found["position_bias"]["flip_rate"], found["position_bias"]["picks_first"]) == (1, 0)
    assert [each["rating"] for each in found["targets"]] == [1000, 1000]
    assert "does not clearly prefer" in found["sentences"][0]


def test_an_error_is_no_tie_and_is_retried(client, provider, tmp_path):
    provider.models["judge"] = lambda call: "nonsense" if "q1" in call.text and shown(call)[0] == "a" else longer(call)
    rows = [{"input": f"q{n}", "x": "a", "y": "bb" if n else None} for n in range(20)]
    run, found = ranked(client, answers(client, tmp_path, rows, provider))
    assert [found["pairs"][0][key] for key in ("losses", "ties", "unscored", "verdict")] == [8, 0, 12, "inconclusive"]
    assert [each["rank_95"] for each in found["targets"]] == [[1, 2], [1, 2]]
    provider.models["judge"], calls = longer, len(provider.calls)
    client.wait(client.resume(run["id"])["id"])
    assert (client.leaderboard(run["id"])["pairs"][0]["losses"], len(provider.calls) - calls) == (19, 11)


def test_targets_that_no_judged_pair_links_are_not_ranked(client, provider, tmp_path):
    provider.models["judge"] = lambda call: refuses(400) if "zzz" in shown(call) else longer(call)
    rows = [{"input": f"q{n}", "x": "a", "y": "bb", "z": "zzz"} for n in range(5)]
    _, found = ranked(client, answers(client, tmp_path, rows, provider), against="x")
    assert ([each["second"] for each in found["pairs"]], found["targets"]) == (["x", "x"], None)
    assert found["sentences"][0].startswith("There is no ranking")


def test_a_sampled_run_with_repeats_keeps_its_cases(client, provider, tmp_path):
    provider.models["judge"] = longer
    rows = [{"input": f"q{n}", "x": f"x{n}", "y": f"yy{n}"} for n in range(50)]
    answers(client, tmp_path, rows, provider, suite={"repeats": 2})
    source = client.run(tmp_path / "jurat.yaml", limit=4)["id"]
    run, found = ranked(client, source)
    for trial in client.results(run["id"]):
        assert json.loads(trial["output"]) == {"x": f"x{trial['input'][1:]}", "y": f"yy{trial['input'][1:]}"}
    assert (found["pairs"][0]["losses"], found["pairs"][0]["verdict"]) == (8, "inconclusive")


def test_a_runner_cannot_borrow_the_operators_judge(team, provider, tmp_path):
    provider.models["judge"] = longer
    source, bot = answers(team.operator, tmp_path, [{"input": "q", "x": "a", "y": "bb"}], provider), team.bot()
    with pytest.raises(jurat.Forbidden, match="not allowed"):
        bot.start_pairwise(source)
    team.allow("endpoint", provider.url.removesuffix("/v1"))
    first, again = (bot.start_pairwise(source, idempotency_key="k")["id"] for _ in range(2))
    assert (first, bot.wait(again)["state"], len(provider.calls)) == (again, "complete", 2)


def test_what_cannot_be_ranked_is_refused_before_any_call(client, provider, tmp_path):
    source = answers(client, tmp_path, [{"input": "q", "x": "a", "y": "bb"}], provider, judges={})
    judges = {"j": provider.judge()}
    for terms, message in (
        ({}, "no judges"),
        ({"judges": judges, "targets": "x"}, "two targets or more"),
        ({"judges": judges, "label_field": "best"}, "No row has the field"),
        ({"judges": judges, "label_field": "input"}, "No row has the field"),
        ({"judges": {"j": {"provider": "nope"}}}, "nope"),
    ):
        with pytest.raises(jurat.InputError, match=message):
            client.start_pairwise(source, **terms)
    assert not provider.calls
