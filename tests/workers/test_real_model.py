"""A real model server, as target and judge, through the API, Redis, two workers and Postgres.

Run it with `scripts/test -m real_model`. It installs Ollama from conda-forge and downloads a 270 MB model.
"""

import json
import os
import subprocess

import httpx
import pytest

from tests.support.pipelines import GSM8K, counts, needs_gsm8k, write_pipeline
from tests.support.services import conda_prefix, free_port, until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
MODELFILE = '''FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER repeat_penalty 1.2
'''


@pytest.fixture
def ollama(tmp_path):
    prefix = conda_prefix("ollama", "ollama * cpu*")
    weights = prefix / "weights"
    weights.mkdir(exist_ok=True)
    for name in FILES:
        if not (weights / name).exists():
            reply = httpx.get(f"https://huggingface.co/{MODEL}/resolve/main/{name}", follow_redirects=True, timeout=600)
            (weights / name).write_bytes(reply.raise_for_status().content)
    (weights / "Modelfile").write_text(MODELFILE)
    address = f"127.0.0.1:{free_port()}"
    env = os.environ | {"OLLAMA_HOST": address, "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen(
        [prefix / "bin/ollama", "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            until(lambda: httpx.get(f"http://{address}").is_success, ignoring=httpx.TransportError)
            subprocess.run(
                [prefix / "bin/ollama", "create", "smol"], cwd=weights, env=env, check=True, capture_output=True
            )
            yield f"http://{address}/v1"
        finally:
            server.terminate()


@needs_gsm8k
@pytest.mark.real_model
@pytest.mark.timeout(1500)
def test_a_real_model_answers_gsm8k_and_sits_as_a_judge(ollama, cluster):
    model = {"model": "smol", "endpoint": ollama, "limits": {"concurrency": 2}}
    model["params"] = {"temperature": 0, "max_tokens": 400, "timeout": 300}
    rows = [json.loads(line) for line in (GSM8K / "example_model_solutions.jsonl").read_text().splitlines()[:12]]
    checks = [
        {"name": "correct", "uses": "numeric_match", "with": {"value": "{{ ground_truth }}"}},
        {
            "name": "judged",
            "rubric": "The final number agrees with the reference.",
            "with": {"reference": "{{ ground_truth }}"},
        },
    ]
    judges = {"smol": model | {"provider": "openai_compat"}}
    suite = {"prompt": "{{ question }} Answer briefly."}
    write_pipeline(cluster.folder, model | {"adapter": "openai_compat"}, checks, rows, suite, judges=judges)

    summary = cluster.json("run", exits=1)  # a model this small gets most of them wrong

    print(cluster.jurat("status", 1).stdout)
    trials = cluster.export(1)
    answered = [trial for trial in trials if trial["outcome"] == "ok"]
    assert (summary["state"], len(trials)) == ("complete", 12)
    assert {trial["outcome"] for trial in trials} <= {"ok", "truncated"}
    assert all(trial["output"] and trial["usage"]["output_tokens"] for trial in answered)
    assert sum(counts(summary, "correct")[:2]) == len(answered) >= 6
    cast = [trial["checks"][1]["votes"][0] for trial in answered]
    assert sum(vote["status"] != "ERROR" for vote in cast) == sum(counts(summary, "judged")[:2]) >= 3
    assert all("token limit" in vote["detail"] for vote in cast if vote["status"] == "ERROR")


@pytest.mark.real_model
@pytest.mark.timeout(1500)
def test_a_real_server_answers_and_judges_through_each_protocol(ollama, site):
    protocols = ("openai_compat", "openai_responses", "anthropic", "ollama")

    def model(protocol, **params):
        cap = "max_output_tokens" if protocol == "openai_responses" else "max_tokens"
        return {"model": "smol", "endpoint": ollama, "params": {"temperature": 0, cap: 300, "timeout": 300, **params}}

    targets = {
        f"{name} {stream}": model(name, stream=stream) | {"adapter": name}
        for name in protocols
        for stream in (False, True)
    }
    judges = {name: model(name) | {"provider": name} for name in protocols}
    check = {"name": "judged", "judge": "all", "rubric": "The answer names a city."}
    rows = [{"input": "What is the capital of France? Answer in one word."}]
    write_pipeline(
        site.folder, None, [check], rows, targets=targets, judges=judges, panels={"all": {"judges": list(judges)}}
    )
    site.spawn("run").communicate()

    trials = site.export(1)
    assert len(trials) == 8
    for trial in trials:
        assert "Paris" in trial["output"], trial
        assert trial["usage"]["output_tokens"]
        assert (trial["first_token_ms"] is not None) == trial["target"].endswith("True")
        cast = trial["checks"][0]["votes"]
        assert all(vote["usage"]["output_tokens"] for vote in cast)
        # Ollama ignores the schema on its Anthropic route, and this model cannot keep to one unaided.
        assert {vote["judge"] for vote in cast if vote["status"] == "ERROR"} <= {"anthropic"}

    small = model("ollama", num_ctx=256) | {"adapter": "ollama"}
    write_pipeline(site.folder, small, rows=[{"input": "word " * 5000}])
    assert site.json("run", exits=1)["decision"] == "INCOMPLETE"
    assert "context" in site.export(2)[0]["error"]


@pytest.mark.real_model
@pytest.mark.timeout(1500)
def test_a_poor_model_builds_a_pipeline_that_is_proven_or_gives_a_clear_error(ollama, site):
    ran = 0
    for seed, requirements in enumerate(
        ["- The answer is valid JSON.", "- It never reveals personal data.\n- It is polite."] * 2
    ):
        (site.folder / "requirements.md").write_text(requirements)
        params = {"temperature": 0.7, "seed": seed, "max_tokens": 400, "timeout": 300}
        model = {"model": "smol", "endpoint": ollama, "params": params, "limits": {"concurrency": 2}}
        options = (
            "--target",
            json.dumps(model | {"adapter": "openai_compat"}),
            "--judge",
            json.dumps(model | {"provider": "openai_compat"}),
        )
        build = site.spawn("generate", *options, "--out", seed)
        out, err = build.communicate()
        print(seed, out, err)
        assert "Traceback" not in err
        if build.returncode:
            assert (build.returncode, "No check could be built" in err) == (2, True)
            continue
        site.jurat("check", "test", seed)
        summary = json.loads(site.spawn("run", seed, "--json").communicate()[0])
        print(summary["decision"], summary["coverage"])
        ran += summary["state"] == "complete"
    assert ran
