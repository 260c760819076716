"""The panel workload in Inspect AI: python inspect_panel.py ROWS.jsonl PORT CONCURRENCY"""

import sys
import tempfile
from pathlib import Path

from inspect_ai import Task
from inspect_ai import eval as evaluate
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import includes, model_graded_qa
from inspect_ai.solver import generate

rows, port, concurrency = str(Path(sys.argv[1]).resolve()), sys.argv[2], int(sys.argv[3])


def model(name):
    return get_model(
        f"openai-api/bench/{name}",
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key="unused",
        config=GenerateConfig(max_connections=concurrency),
    )


task = Task(
    dataset=json_dataset(rows, FieldSpec(input="input", target="expected")),
    solver=generate(),
    scorer=[includes(), model_graded_qa(model=[model(f"judge-letter-{x}") for x in "abc"])],
)
with tempfile.TemporaryDirectory() as logs:
    [log] = evaluate(
        task, model=model("target"), log_dir=logs, display="none", log_realtime=False, max_connections=concurrency
    )
print(log.status, [(s.name, s.metrics["accuracy"].value) for s in log.results.scores])
