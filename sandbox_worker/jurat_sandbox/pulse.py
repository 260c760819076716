"""What a worker of either kind shows of its own health."""

import os
import sys
from contextlib import suppress
from pathlib import Path

FILE = "JURAT_HEARTBEAT_FILE"


def beat() -> None:
    """Touch the file that a container's health check looks at, if one is named."""
    if path := os.environ.get(FILE):
        with suppress(OSError):
            Path(path).touch()


def peak_memory() -> int:
    """In bytes."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
