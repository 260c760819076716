"""A server with something on every page. `mark` goes into every field that a user controls."""

import json
import threading

import jurat
from tests.support.provider import refuses, says, votes
from tests.support.team import PASSWORD

ADMIN = "root"
PAGES = [
    "/", "/?state=any", "/?project=none", "/runs", "/runs/1", "/runs/5", "/runs/6", "/reports/1", "/reports/3", "/reports/4",
    "/reports/3/standings", "/runs/3/cases", "/runs/3/cases?show=changed", "/runs/3/cases?q=nowhere", "/runs/4/cases",
    "/runs/3/trial?id=0-0", "/runs/3/trial?id=1-3", "/runs/3/trial?id=1-7", "/runs/4/trial?id=0-1", "/runs/3/compare",
    "/runs/3/difference?a=$a&against=1", "/reports/3/sample", "/reports/2/sample", "/projects", "/project?project=$project",
    "/pipelines", "/pipelines/new", "/versions/1", "/versions/2", "/versions/3", "/versions/2/diff?since=1",
    "/versions/2/check?at=0.1", "/versions/3/check?at=0.0", "/builds/1", "/datasets", "/settings", "/settings?part=tokens",
    "/settings?part=webhooks", "/settings?part=builder",
]  # fmt: skip
CHECK = """def check(response, context):
    return {"passed": len(response["text"]) < 400, "message": "it said: " + response["text"][:60]}  # %s
"""


def open_up(site, provider):
    """An enforced server that may call the provider, with an admin."""
    site.jurat("users", "--add", ADMIN, "--role", "admin")
    site.jurat("users", "--password", ADMIN, input=PASSWORD)
    site.jurat("allow", "--endpoint", provider.url.removesuffix("/v1"))
    client = jurat.Client(site.serve(2 if "JURAT_BROKER_URL" in site.env else 0, enforced=True).url)
    client.log_in(ADMIN, PASSWORD)
    return client


def furnish(site, provider, mark=""):
    """Gives the names that PAGES needs, and the event that lets run 6 finish."""
    site.jurat("allow", "--webhook", provider.url.removesuffix("/v1"))
    client, released, project = open_up(site, provider), threading.Event(), f"helpdesk{mark}"
    small, large, lapses = f"small{mark}", f"large{mark}", [7]

    def answer(call):
        number = int(call.text.split()[1])
        if call.model == "small" and number == 7:
            return refuses(400, f"the request is too long{mark}")
        days = 14 if number % (lapses[0] if call.model == "small" else 19) == 3 else 30
        tools = [
            {
                "id": "1",
                "type": "function",
                "function": {"name": f"find{mark}", "arguments": json.dumps({"order": f"4{mark}"})},
            }
        ]
        return says(
            f"You have {days} days{mark}. Print the label, and drop the parcel at any post office.", tool_calls=tools
        )

    def judge(call):
        if "answer_A" in call.text:
            return json.dumps(
                {"reason": f"it is right{mark}", "better": "AB"["14 days" in call.text.partition("<answer_B")[0]]}
            )
        passed = call.model != "strict" or "have 30 days" in call.text
        reply = json.loads(votes(int(passed), [f"days{mark}. print the label"] if passed else []))
        return json.dumps(reply | {"rationale": f"It says what to do next.{mark}"})

    provider.models |= {"small": answer, "large": answer, "strict": judge, "fair": judge, "easy": judge}
    provider.models |= {
        "stuck": lambda call: released.wait(170) and "30 days",
        "denied": refuses(401, f"bad key{mark}"),
    }
    rows = [
        {"id": f"order-{n}{mark}", "input": f"Order {n} came late. How long do I have to send it back?{mark}"}
        | {"context": f"Returns are open for 30 days.{mark}", "tags": [("jacket", "tent")[n % 2] + mark]}
        for n in range(60)
    ]
    judges = {name + mark: provider.judge(name, price={"call": 0.0001}) for name in ("strict", "fair", "easy")}
    checks = [
        {"name": f"window{mark}", "uses": "contains", "with": {"value": "30 days"}, "requirement_ref": "R1"},
        {"name": "brief", "uses": "brief.py", "tests": [{"expect": "pass", "answer": f"Hi{mark}"}]},
        {"name": f"helpful{mark}", "judge": "jury", "rubric": f"The answer says what to do next.{mark}"},
    ]
    pipeline = {
        "project": project,
        "requirements": f"- It gives the return window.{mark}\n- It is polite.\n",
        "targets": {
            large: provider.target("large", price={"call": 0.004}),
            small: provider.target("small", price={"call": 0.001}),
        },
        "judges": judges,
        "panels": {"jury": {"judges": list(judges)}},
        "suites": [{"id": f"returns{mark}", "dataset": f"rows{mark}.jsonl", "checks": checks}],
        "thresholds": {f"window{mark}": 0.8, f"helpful{mark}": 0.9, "brief": 0.9},
    }
    files = {"brief.py": CHECK % mark, f"rows{mark}.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}
    client.activate(client.call("POST", "/versions", pipeline=pipeline, files=files)["id"])
    client.call(
        "POST", "/versions", pipeline=pipeline, files=files | {"brief.py": (CHECK % mark).replace("400", "300")}
    )
    for lapses[0] in (9, 7, 4):
        client.run(pipeline_version=1, labels={"release": f"spring{mark}"}, by=f"ci{mark}")
    client.call("POST", "/accounts", name=(reviewer := f"ann{mark}"), role="reviewer", password=PASSWORD)
    client.assign(3, reviewer)
    with jurat.Client(site.url) as ann:
        ann.log_in(reviewer, PASSWORD)
        ann.approve(1, f"One error will not matter.{mark}")
        ann.override(3, "pass", f"Electronics do have 14 days.{mark}", id="1-3")
    client.draw_sample(3, 5)
    client.wait(client.start_pairwise(3, judge=f"fair{mark}", criterion=f"Which is more use?{mark}")["id"])
    client.run(pipeline_version=1, targets={small: {"model": "denied"}}, limit=5)
    client.start(pipeline_version=1, targets={small: {"model": "stuck"}}, limit=5)
    asked = f"- Replies never contain personal data.{mark}\n- It is charming.{mark}"
    target = provider.target("small")
    client._await_build(
        client.call(
            "POST", "/builds", requirements=asked, name=f"built{mark}", target=target, offline=True, as_version=True
        ),
        None,
    )
    client.call("POST", "/tokens", account=reviewer, projects=[project], note=f"nightly{mark}")
    client.call("POST", "/webhooks", url=provider.url, project=project, events=["report.withdrawn"])
    client.call("POST", "/settings/builder", builder=provider.judge(f"builder{mark}"))
    return {"project": project, "a": small}, released
