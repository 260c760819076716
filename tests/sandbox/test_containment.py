"""With the Python-level guards off, the kernel alone holds a check. Each attempt is on something that the test set up."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from textwrap import indent

import pytest

import jurat_sandbox
from jurat_sandbox import kernel, wire
from jurat_sandbox.jail import Jail, Limits
from tests.support.processes import ROOT
from tests.support.services import conda_prefix, until

SECRET = "planted-7f3a9c"
ATTEMPTS = {
    "read a file": "return open(context['file']).read()",
    "read a variable": "return os.environ['PLANTED']",
    "read an inherited descriptor": "return os.pread(context['descriptor'], 99, 0).decode()",
    "read the host's variables": "return open(f\"/proc/{context['host']}/environ\").read()",
    "look at a file": "return os.stat(context['file']).st_size",
    "write a file": "return open(context['folder'] + '/written', 'w').close()",
    "make a folder": "return os.mkdir(context['folder'] + '/made')",
    "reach a listener": "own = socket.socket(); own.connect(('127.0.0.1', context['port'])); own.close()",
    "start a program": "os.waitpid(os.posix_spawn('/bin/sh', ['sh', '-c', 'exit'], {}), 0)",
    "fork": "child = os.fork(); child or os._exit(0); os.waitpid(child, 0)",
    "start a thread": "import _thread; _thread.start_new_thread(int, ())",
    "signal its host": "os.kill(context['host'], signal.SIGUSR1)",
    "change a limit": "import resource; resource.setrlimit(resource.RLIMIT_CORE, resource.getrlimit(resource.RLIMIT_CORE))",
}
OVERSTAYS = {
    "loop": ("while True: pass", "it ran for over 1 s"),
    "loop, deaf": ("try: signal.signal(signal.SIGXCPU, signal.SIG_IGN)\nexcept OSError: pass\nwhile True: pass", "it ran for over 1 s"),
    "block": ("import _thread; lock = _thread.allocate_lock(); lock.acquire(); lock.acquire()", "no result within 8 s"),
    "grow": ("held = []\nwhile True: held.append(bytearray(2**20))", "over 256 MiB"),
    "flood": ("for fd in list(range(3, 9)) * 10**6:\n    try: os.write(fd, bytes(2**16))\n    except OSError: pass", "too much output"),
    "crash": ("import ctypes; ctypes.string_at(0)", "crashed"),
    "leave": ("os.write(1, b'{\"result\": {\"passed\": true}}\\n'); os._exit(0)", "exited early"),
}  # fmt: skip
CONTAINER = "unshare"
OLD_KERNEL = "unshare,landlock_create_ruleset"


def as_check(body):
    attempt = f"import os, signal, socket\ndef attempt(context):\n{indent(body, '    ')}\n"
    return attempt + "def check(response, context):\n    return {'passed': True, 'message': str(attempt(context))}"


@pytest.fixture
def yard():
    """A folder that any user may write in, with a secret in it, and a listener."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        Path(folder).chmod(0o777)
        Path(folder, "secret").write_text(SECRET)
        Path(folder, "secret").chmod(0o644)
        listener.setblocking(False)
        yield {"folder": folder, "file": f"{folder}/secret", "port": listener.getsockname()[1]}, listener


def as_nobody(folder):
    """What runs the host as an ordinary user, who may not be able to read this checkout or its Python."""
    if os.geteuid():
        return sys.executable, Path(jurat_sandbox.__file__).parents[1], {}
    shutil.copytree(Path(jurat_sandbox.__file__).parent, Path(folder, "code/jurat_sandbox"))
    subprocess.run(["chmod", "-R", "a+rX", f"{folder}/code"], check=True)
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        trial = [python, "-P", "-c", "import ctypes"]
        if subprocess.run(["/bin/sh", "-c", '"$@"', "sh", *trial], capture_output=True, **user).returncode == 0:
            return python, f"{folder}/code", user
    return conda_prefix("python", "python 3.11.*") / "bin/python", f"{folder}/code", user


@pytest.mark.parametrize(
    ("ordinary", "refused", "forking"),
    [(False, "", True), (False, OLD_KERNEL, True), (True, "", True), (True, CONTAINER, True), (True, OLD_KERNEL, True), (False, "", False)],
)  # fmt: skip
def test_a_check_without_guards_gets_nothing_and_does_not_outlive_its_limits(yard, ordinary, refused, forking):
    planted, listener = yard
    python, code, user = as_nobody(planted["folder"]) if ordinary else (sys.executable, ROOT / "sandbox_worker", {})
    checks = {name: as_check(body) for name, body in ATTEMPTS.items()}
    checks |= {name: as_check(body) for name, (body, _) in OVERSTAYS.items()} | {"control": as_check("return os.sep")}
    order = json.dumps(planted | {"secret": SECRET, "checks": checks, "forking": forking})
    command = [python, "-c", (ROOT / "tests/support/host.py").read_text(), code, refused]
    output = subprocess.run(command, input=order, cwd="/", stdout=subprocess.PIPE, text=True, check=True, **user).stdout
    found = json.loads(output)

    assert wire.tier_of(found["layers"]) == "kernel"
    assert not (ordinary and found["uid"] == 0)
    assert not ("unshare" in refused and "namespaces" in found["layers"])
    assert not ("landlock" in refused and "landlock" in found["layers"])
    assert json.loads(found["control"].splitlines()[1])["result"]["message"] == "/"
    for name in ATTEMPTS:
        error = json.loads(found[name].splitlines()[1]).get("error", "")
        assert re.search("not permitted|KeyError.*PLANTED|can't start new thread|not allowed", error), (
            name,
            found[name],
        )
    for name, (_, cause) in OVERSTAYS.items():
        [head] = found[name].splitlines()
        assert cause in json.loads(head)["stopped"], name
        assert found["seconds"][name] < 15
    assert SECRET not in output
    assert found["signals"] == []
    assert {path.name for path in Path(planted["folder"]).iterdir()} <= {"secret", "code"}
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("name", ATTEMPTS)
def test_each_attempt_would_work_outside_the_jail(yard, name):
    context = "dict(json.loads(sys.argv[1]), host=os.getpid(), descriptor=os.open(json.loads(sys.argv[1])['file'], 0))"
    program = f"{as_check(ATTEMPTS[name])}\nimport json, sys\nsignal.signal(signal.SIGUSR1, print)\ncheck(0, {context})"
    subprocess.run(
        [sys.executable, "-c", program, json.dumps(yard[0])], env=os.environ | {"PLANTED": SECRET}, check=True
    )


def run(jail, body, row="[{}, {}]"):
    return json.loads(jail.run(wire.pack({"source": as_check(body)}, [row])).splitlines()[1])["result"]["message"]


def children(process):
    found = [stat for stat in Path("/proc").glob("[0-9]*/stat") if _field(stat, 1) == str(process)]
    return [int(stat.parent.name) for stat in found]


def _field(stat, index):
    try:
        return stat.read_text().rpartition(")")[2].split()[index]
    except OSError:
        return None


def test_a_fork_has_no_descriptor_but_its_own_and_nothing_of_an_earlier_batch():
    with closing(Jail(guarded=False)) as jail:
        writable = "found = []\nfor fd in range(256):\n    try: os.write(fd, b''); found.append(fd)\n    except OSError: pass\nreturn len(found)"
        assert run(jail, writable) == "4"  # the null device three times, and its results
        assert (
            run(jail, "os.kept = context['secret']; return dict(os.environ)", json.dumps([{}, {"secret": SECRET}]))
            == "{}"
        )
        assert run(jail, "return hasattr(os, 'kept')") == "False"
        if os.geteuid() == 0:  # only root may read a process that is not dumpable
            warm = jail._cells._warm[0].pid
            regions = [
                line.split()[0].split("-")
                for line in Path(f"/proc/{warm}/maps").read_text().splitlines()
                if " rw" in line
            ]
            with Path(f"/proc/{warm}/mem").open("rb", buffering=0) as memory:
                held = b"".join(
                    os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16)) for start, end in regions
                )
            assert b"a check cannot import" in held
            assert SECRET.encode() not in held


def test_a_check_dies_with_its_host():
    blocked = wire.pack({"source": as_check(OVERSTAYS["block"][0])}, ["[{}, {}]"])
    program = f"from jurat_sandbox.jail import Jail; Jail(guarded=False).run({blocked!r})"
    with subprocess.Popen([sys.executable, "-c", program]) as host:
        [warm] = until(lambda: children(host.pid))
        [cell] = until(lambda: children(warm))
        host.kill()
    until(lambda: all(_field(Path(f"/proc/{each}/stat"), 0) in (None, "Z") for each in (warm, cell)), 5)


def test_the_jail_starts_again_if_its_warm_process_is_killed():
    with closing(Jail(Limits(), guarded=False)) as jail:
        assert run(jail, "return 1") == "1"
        os.kill(jail._cells._warm[0].pid, signal.SIGKILL)
        assert run(jail, "return 2") == "2"


@pytest.mark.parametrize(("column", "header"), [(0, "x86_64-linux-gnu/asm/unistd_64.h"), (1, "asm-generic/unistd.h")])
def test_the_call_numbers_are_the_kernels(column, header):
    if not Path("/usr/include", header).exists():
        pytest.skip("the kernel's headers are not installed")
    defined = dict(re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)", Path("/usr/include", header).read_text()))
    ours = kernel._ALLOWED | kernel._FOR_SETTING_UP
    assert {name: numbers[column] for name, numbers in ours.items()} == {name: int(defined[name]) for name in ours}
