"""Building a pipeline from requirements and a target's interface."""
