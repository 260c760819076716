"""A service's log: JSON unless a person is watching, with the id of the run that each line is about."""

import logging
import os
import sys
from contextvars import ContextVar

from jurat.errors import InputError

FORMAT = "JURAT_LOG_FORMAT"
run_id: ContextVar[int | None] = ContextVar("run_id", default=None)


def _with_the_run(record: logging.LogRecord) -> bool:
    record.run_id = getattr(record, "run_id", run_id.get())
    return True


def as_a_service(name: str) -> None:
    wanted, handler = os.environ.get(FORMAT) or ("text" if sys.stderr.isatty() else "json"), logging.StreamHandler()
    if wanted not in ("json", "text"):
        raise InputError(f'{FORMAT} is "{wanted}". Set it to "json" or "text".')
    if wanted == "json":
        from pythonjsonlogger.json import JsonFormatter

        names, facts = {"levelname": "level", "name": "logger"}, {"service": name, "pid": os.getpid()}
        fields = ["levelname", "name", "message", "run_id"]
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, static_fields=facts, timestamp="time"))
    handler.addFilter(_with_the_run)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler], force=True)
    logging.captureWarnings(True)
    for each in ("jurat_api", "jurat_cli", "jurat_models", "jurat_workers", "jurat_sandbox"):
        logging.getLogger(each).setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
