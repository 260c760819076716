"""What a message advises at a terminal, and what to do on a page instead."""

INSTEAD = {
    "`jurat runs` lists": "the Runs page lists",
    "`jurat report` lists": "the Review page lists",
    "`jurat pipeline list` shows": "the Pipelines page shows",
    "`jurat tokens` lists": "Settings lists",
    "`jurat webhooks` lists": "Settings lists",
    "An admin can add it: jurat users --add NAME --role ROLE": "An admin can add it in Settings.",
    "An admin can set one: jurat users --password NAME": "An admin can set one in Settings.",
    "Change it with `jurat users --set NAME --role ROLE`": "Change it in the list above",
    "with `jurat projects --set`": "on the project's page",
    "a higher `--max-cost`": "a higher cap",
    "Upload it with POST /api/v1/datasets": "Upload it to this project, on the Datasets page",
    "give a reason (--note)": "give a reason",
    "Read it again: jurat report": "Reload the page to read the latest of report",
    "or use --offline": "or go by keywords",
    "pipeline: target.": "The target's ",
    "form: ": "",
}


def for_a_page(message: str) -> str:
    for said, instead in INSTEAD.items():
        message = message.replace(f". {said}", f". {instead[:1].upper()}{instead[1:]}").replace(said, instead)
    return message
