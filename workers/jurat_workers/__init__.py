"""Claim a chunk, run the engine, record. Celery and the in-process queue both call `Runner.work`."""
