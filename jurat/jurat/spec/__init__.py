"""The pipeline file: reading it, its models, and the plan that the engine runs."""

USUAL_NAMES = ("jurat.yaml", "jurat.yml", "assay.yaml", "assay.yml")
REQUIREMENTS = "requirements.md"


def is_requirements_path(written: str) -> bool:
    return "\n" not in written and written.lower().endswith((".md", ".markdown", ".txt"))
