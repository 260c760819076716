"""Questions that are asked of results: which target is better, how they rank, and whether the judge can be trusted."""
