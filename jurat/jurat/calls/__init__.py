"""The one path that every call takes: limits, the request, retries, and halting."""
