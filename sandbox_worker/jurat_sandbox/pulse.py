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
    if sys.platform == "linux":  # there, `getrusage` starts from the parent's peak
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
