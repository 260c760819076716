"""The pipeline file: reading it, its models, and the plan that the engine runs."""
