"""The layers that the kernel enforces. Each is applied, then tried, and counts only if the try is refused."""

import ctypes
import mmap
import os
import signal
import struct
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from errno import EPERM

if sys.platform != "win32":
    import resource

# What an interpreter needs to compute and to give its result. With no way to open, read, signal or start
# anything, `write` reaches only the result's pipe and the null device.
_ALLOWED = {
    "write": (1, 64),
    "brk": (12, 214),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "mremap": (25, 216),
    "munmap": (11, 215),
    "futex": (202, 98),
    "clock_gettime": (228, 113),
    "gettimeofday": (96, 169),
    "rt_sigreturn": (15, 139),
    "exit": (60, 93),
    "exit_group": (231, 94),
}
_FOR_SETTING_UP = {
    "capset": (126, 91),
    "seccomp": (317, 277),
    "unshare": (272, 97),
    "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446),
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column above, and its AUDIT_ARCH
_MACHINE = _MACHINES.get(os.uname().machine) if sys.platform == "linux" and sys.maxsize > 2**32 else None
CALLS = {name: numbers[_MACHINE[0]] for name, numbers in (_ALLOWED | _FOR_SETTING_UP).items()} if _MACHINE else {}

ALLOW, REFUSE, _KILL = 0x7FFF0000, 0x50000 | EPERM, 0x80000000
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_NO_NEW_PRIVS, _GET_NO_NEW_PRIVS = 1, 4, 38, 39
_NEW_USER, _NEW_NET_IPC_UTS = 0x10000000, 0x40000000 | 0x08000000 | 0x04000000
_LANDLOCK_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}  # how many each version knows; later ones know at least 16
_libc = ctypes.CDLL(None) if _MACHINE else None


def _call(name: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (CALLS.get(name, 0), *arguments))
    return int(_libc.syscall(*words)) if _libc else -1


def _prctl(option: int, value: int = 0) -> int:
    return int(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))) if _libc else -1


def _is_refused(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except (OSError, MemoryError):
        return True
    return False


def namespaces() -> bool:
    """A network with no interface, and no shared memory or host name in common with the host."""
    try:
        before = os.stat("/proc/self/ns/net").st_ino  # noqa: PTH116
    except OSError:
        return False
    if _call("unshare", _NEW_USER | _NEW_NET_IPC_UTS):
        _call("unshare", _NEW_NET_IPC_UTS)  # root needs no user namespace
    return os.stat("/proc/self/ns/net").st_ino != before  # noqa: PTH116


def no_new_privileges() -> bool:
    version_3 = struct.pack("Ii", 0x20080522, 0)
    without_capabilities = _call("capset", version_3, bytes(24)) == 0
    _prctl(_SET_DUMPABLE, 0)  # or a crash could hand the answers to a core collector
    _prctl(_SET_NO_NEW_PRIVS, 1)
    return without_capabilities and _prctl(_GET_NO_NEW_PRIVS) == 1


def landlock() -> bool:
    """A ruleset with no rule in it: no file, and where the kernel can, no TCP port and no signal."""
    if (version := _call("landlock_create_ruleset", None, 0, 1)) < 1:
        return False
    files = (1 << _LANDLOCK_FILE_RIGHTS.get(version, 16)) - 1
    handled = struct.pack("QQQ", files, 3 if version >= 4 else 0, 3 if version >= 6 else 0)
    if (ruleset := _call("landlock_create_ruleset", handled, len(handled), 0)) < 0:
        return False
    applied = _call("landlock_restrict_self", ruleset, 0) == 0
    os.close(ruleset)
    return applied and _is_refused(lambda: os.close(os.open("/", os.O_RDONLY)))


def die_with(parent: int) -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, getattr(signal, "SIGKILL", 0))
    if os.getppid() != parent:  # it was gone already
        os._exit(1)


def address_space() -> int:
    """The bytes that this process has mapped, where that can be known."""
    with suppress(OSError), open("/proc/self/statm") as file:  # noqa: PTH123
        return int(file.read().split()[0]) * mmap.PAGESIZE
    return 0


def rlimits(memory: int, seconds: int) -> bool:
    if sys.platform == "win32":
        return False
    limits = {resource.RLIMIT_CPU: (seconds, seconds + 1), resource.RLIMIT_AS: (memory, memory)}
    limits |= dict.fromkeys((resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC), (0, 0))
    applied = True
    for kind, (soft, hard) in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            soft, hard = min(soft, ceiling), min(hard, ceiling)
        try:
            resource.setrlimit(kind, (soft, hard))
        except (OSError, ValueError):
            applied = False
    return applied and _is_refused(lambda: mmap.mmap(-1, memory))


def filter_calls(listed: Iterable[str], action: int, otherwise: int) -> bool:
    """Install a seccomp filter. A call under another architecture's numbers ends the process."""
    if _MACHINE is None:
        return False
    numbers = [CALLS[name] for name in listed]
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINE[1]), (_RETURN, 0, 0, _KILL), (_LOAD, 0, 0, 0)]
    steps += [(_IF_EQUAL, len(numbers) - index, 0, number) for index, number in enumerate(numbers)]
    steps += [(_RETURN, 0, 0, otherwise), (_RETURN, 0, 0, action)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    return _call("seccomp", 1, 0, struct.pack("HP", len(steps), ctypes.addressof(program))) == 0


def seccomp() -> bool:
    # No other layer would refuse to say what the system is called.
    return filter_calls(_ALLOWED, ALLOW, REFUSE) and _is_refused(os.uname)
