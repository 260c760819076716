"""What goes into the jail and comes out. Each is one string: a line of JSON, then a line for each row."""

import json
import struct
from collections.abc import Iterable
from typing import Any

LAYERS = ("seccomp", "no_new_privs", "rlimits", "landlock", "namespaces")
NEEDED = LAYERS[:3]  # for the kernel tier; the others are added where they exist
SWITCH = "JURAT_SANDBOX"
MAX_ROWS = 500
MAX_RESULT = 16 * 2**10  # bytes, for one row
OUT_OF_MEMORY = 3  # a cell's exit status
# Messages to the warm process: this one asks for a fork, and any other number is the id of a fork to end.
NUMBER = struct.Struct("q")
FORK = NUMBER.pack(0)


def pack(head: dict[str, Any], lines: Iterable[str]) -> str:
    return "\n".join([json.dumps(head), *lines])


def tier_of(layers: Iterable[str]) -> str:
    return "kernel" if set(NEEDED) <= set(layers) else "process"


def too_weak(layers: Iterable[str]) -> str:
    missing = ", ".join(sorted(set(NEEDED) - set(layers), key=NEEDED.index))
    return (
        f"generated checks need the kernel's sandbox, and this machine lacks {missing}. Use Linux or, for checks "
        f"that you have read and trust, set {SWITCH}=process to run them in a plain process"
    )
