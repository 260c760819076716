"""The pipeline file: reading it, its models, and the plan that the engine runs."""

USUAL_NAMES = ("jurat.yaml", "jurat.yml", "assay.yaml", "assay.yml")
REQUIREMENTS = "requirements.md"
