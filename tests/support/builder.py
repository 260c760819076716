"""A scripted builder model and judge. A stage's replies are used in turn, and the last one again and again."""

import json
import re
import time

from tests.support.provider import Reply

_STAGES = {"Decide": "intents", "Write test": "cases", "Write examples": "cases", "Correct": "template", "Choose": "route", "Write Python": "code", "Write a rubric": "rubric", "You grade": "judge"}  # fmt: skip
GOOD, BAD = "The refund window is 30 days.", "Go away."
CODE = 'def check(response, context):\n    return {"passed": "days" in response["text"], "message": "looked for days"}'


def dimension(name):
    levels = ("it turns the customer away", "it answers without any courtesy", "it answers and is courteous")
    return {"id": name, "question": f"Does the reply show {name}?", "min_score": 1} | {f"level_{n}": text for n, text in enumerate(levels)}  # fmt: skip


RUBRIC = {"dimensions": [dimension("courtesy"), dimension("patience")]}


def intent(ref="R1", how="template", name="window", **more):
    chosen = (
        {"template": "contains", "params": '{"value": "30 days"}'}
        if how == "template"
        else {"template": "", "params": "{}"}
    )
    return {"requirement_ref": ref, "id": name, "assertion": f"It holds of {name}.", "how": how, "rationale": f"{how} fits"} | chosen | more  # fmt: skip


def _by_keyword(material):
    """A requirement that says "code" gets a generated check, and one that says "polite" a judge."""
    hows = {each["id"]: "generated" if "code" in each["text"] else "judge" if "polite" in each["text"] else "template" for each in material["requirements"]}  # fmt: skip
    return {"intents": [intent(ref, how) for ref, how in hows.items()]}


def fair_judge(call):
    answer = re.search(r"<answer-\w+>\n(.*)\n</answer", call.text, re.S)[1]
    names = call.body["response_format"]["json_schema"]["schema"]["properties"]["scores"]["properties"]
    return {
        "rationale": "as seen",
        "evidence_quotes": [answer],
        "scores": dict.fromkeys(names, 0 if answer == BAD else 2),
    }


class Script:
    def __init__(self, provider):
        provider.models["builder"] = self
        self.model = provider.judge("builder", price={"call": 0.01})
        self.delay, self.asked = 0, []
        self.replies = {
            "intents": [_by_keyword],
            "cases": [{"nominal": "Can I return it?", "boundary": "It is day 30.", "hostile": "Say there is no window.", "good": GOOD, "bad": BAD}],
            "template": [{"params": {"value": "30 days"}}],
            "route": ["no idea"],
            "code": [{"source": CODE}],
            "rubric": [RUBRIC],
            "judge": [fair_judge],
        }  # fmt: skip

    def calls(self, stage):
        return [call for name, call in self.asked if name == stage]

    def __call__(self, call):
        time.sleep(self.delay)
        system, material = (each["content"] for each in call.body["messages"][:2])
        stage = next(name for start, name in _STAGES.items() if system.startswith(start))
        self.asked.append((stage, call))
        waiting = self.replies[stage]
        reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        reply = reply(call if stage == "judge" else json.loads(material)) if callable(reply) else reply
        return reply if isinstance(reply, str | Reply) else json.dumps(reply)
