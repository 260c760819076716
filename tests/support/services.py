"""Real Postgres and Redis on loopback, and Chromium, installed if this machine lacks them."""

import asyncio
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import redis
from filelock import FileLock


def conda_prefix(name, *packages):
    """Install packages once, in a folder that the unprivileged user who runs Postgres can read too."""
    folder = Path(f"/var/tmp/jurat-programs-{os.getuid()}")
    folder.mkdir(exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise RuntimeError(f"{folder} belongs to someone else. Remove it.")
    prefix = folder / name
    with FileLock(folder / f"{name}.lock"):
        if not (prefix / "installed").exists():
            import rattler

            async def install():
                found = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
                await rattler.install(found, prefix, show_progress=False)

            print(f"Installing {', '.join(packages)} from conda-forge into {prefix}", flush=True)
            usual = os.umask(0o022)
            try:
                asyncio.run(install())
            finally:
                os.umask(usual)
            folder.chmod(0o755)
            (prefix / "installed").touch()
    return prefix


def program(name, package):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else shutil.which(name)
    return Path(found) if found else conda_prefix(package, package) / "bin" / name


def install():
    return program("initdb", "postgresql"), program("redis-server", "redis-server")


def chromium():
    """The system's browser, from Debian if it may be installed. None leaves it to Playwright, which fetches its own."""
    with FileLock(Path(tempfile.gettempdir(), f"jurat-chromium-{os.getuid()}.lock")):
        if not shutil.which("chromium") and os.geteuid() == 0 and shutil.which("apt-get"):
            print("Installing chromium with apt-get", flush=True)
            quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}}
            subprocess.run(["apt-get", "update"], check=False, **quiet)
            subprocess.run(["apt-get", "install", "-y", "--no-install-recommends", "chromium"], check=False, **quiet)
        if not (found := shutil.which("chromium")):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return found


def compose():
    return conda_prefix("docker-compose", "docker-compose") / "bin/docker-compose"


def prometheus(name):
    """`prometheus` or `promtool`. Debian's package is only unpacked, since conda-forge's lacks the second."""
    prefix = Path(sys.prefix, "tools/prometheus")
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "lock"):
        if not (shutil.which(name) or (prefix / "usr/bin" / name).exists()):
            fetch = "apt-get download prometheus promtool 2>/dev/null || apt-get download prometheus"
            unpack = 'for each in *.deb; do dpkg -x "$each" .; done'
            script = f"({fetch}) || (apt-get update && ({fetch})) && {unpack}"
            subprocess.run(["sh", "-c", script], cwd=prefix, check=True, stdout=subprocess.DEVNULL)
    return Path(shutil.which(name) or prefix / "usr/bin" / name)


def schemathesis():
    """In an environment of its own, since it needs an older jsonschema-rs than Jurat does."""
    wanted = "schemathesis==4.32.5"
    prefix = Path(sys.prefix, "tools", wanted.replace("==", "-"))
    prefix.parent.mkdir(exist_ok=True)
    with FileLock(prefix.parent / "schemathesis.lock"):
        if not (prefix / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
            pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
            subprocess.run([*pip, "install", "--quiet", "--disable-pip-version-check", wanted], check=True)
            (prefix / "installed").touch()
    return prefix / "bin/schemathesis"


def free_port():
    """From below the range that the kernel hands out, so that no connection takes it before it is used."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 12_000 + secrets.randbelow(20_000)))
            return probe.getsockname()[1]


def until(condition, seconds=30, ignoring=()):
    """The condition's first true value."""
    deadline = (began := time.monotonic()) + seconds
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            pass
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(min(0.03 + (time.monotonic() - began) / 20, 0.15))  # asking often takes the processor from the work


class _Service:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="jurat-", dir="/tmp"))
        self._as = {"cwd": self.folder}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _launch(self, *command):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **self._as)

    @property
    def pid(self):
        return self._process.pid

    def stop(self, how=None):
        self._process.send_signal(how or self.stop_signal)
        self._process.wait(30)


class Postgres(_Service):
    stop_signal = signal.SIGINT

    def __init__(self, *settings):
        super().__init__()
        self._settings = [part for setting in settings for part in ("-c", setting)]
        self._initdb = install()[0].resolve()
        self._databases = 0
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["-D", "data", "-U", "jurat", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([self._initdb, *options], check=True, stdout=subprocess.DEVNULL, **self._as)

    def start(self):
        place = ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self._launch(self._initdb.with_name("postgres"), *place, *self._settings)
        until(lambda: self._execute("SELECT 1"), ignoring=psycopg.OperationalError)

    def new_database(self):
        self._databases += 1
        self._execute(f"CREATE DATABASE test_{self._databases}")
        return self._url(f"test_{self._databases}")

    def _url(self, name):
        return f"postgresql://jurat@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(statement)


class Redis(_Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self._launch(install()[1], "--bind", "127.0.0.1", "--port", self.port, "--save", "")
        until(redis.Redis.from_url(self.url).ping, ignoring=redis.ConnectionError)


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:  # the two that use apt take turns
        installs = [schemathesis, compose, install, lambda: (chromium(), prometheus("promtool"))]
        list(threads.map(lambda each: each(), installs))
    print("Using {}, {} and {}".format(*install(), chromium() or "Playwright's Chromium"))
