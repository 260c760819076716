import re


def check(response, context):
    found = re.search(r"\b(\d+) (day|week)s?\b", response["text"])
    if found is None:
        return {"passed": False, "message": "it names no deadline"}
    days = int(found[1]) * (7 if found[2] == "week" else 1)
    return {"passed": days <= 30, "message": f"the deadline is {days} days", "evidence": {"quote": found[0]}}
