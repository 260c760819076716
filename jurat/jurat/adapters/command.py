"""A program that reads the question on its standard input, and prints the answer."""

import asyncio
import errno
import os
import shlex
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping
from contextlib import suppress

from pydantic import Field

from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.extract import Extract
from jurat.adapters.programs import CommandLine, environment
from jurat.calls.faults import MAX_REPLY, Fault, Kind, too_large
from jurat.jsonio import as_text
from jurat.results import Answer

_TRY_AGAIN = 75  # EX_TEMPFAIL
_KEPT_ERRORS = 2**16


class Command(Target, kind="command"):
    most_at_once = 8

    command: CommandLine
    extract: Extract = Field(default_factory=Extract)

    def program(self) -> str:
        return shlex.join(self.command)

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        return Request(as_text(ask.given()).encode())

    def connect(self, link: Link) -> Connection:
        return _Launcher(self, link)


class _Launcher(Connection):
    def __init__(self, target: Command, link: Link) -> None:
        self._target = target
        self._link = link
        self._environment = environment(link.secrets)

    async def send(self, request: Request) -> Answer:
        process = await self._launch()
        assert process.stdin
        assert process.stdout
        assert process.stderr
        errors = asyncio.create_task(_tail(process.stderr))
        try:
            with suppress(OSError, RuntimeError):  # it may exit without reading
                process.stdin.write(request.body)
                process.stdin.close()
            output = bytearray()
            while block := await process.stdout.read(2**16):
                output += block
                if len(output) > MAX_REPLY:
                    raise too_large()
            if status := await process.wait():
                said = " ".join(self._link.secrets.out_of_error((await errors).decode(errors="replace")).split())
                kind = Kind.PASSING if status == _TRY_AGAIN else Kind.REJECTED
                raise Fault(kind, f"the command exited with {status}: {said[-300:]}".rstrip(": "))
        finally:
            errors.cancel()
            _kill(process)
        text = self._link.secrets.out_of_answer(bytes(output)).decode("utf-8-sig", "replace")
        return self._target.extract.read(text.rstrip("\r\n"))

    async def _launch(self) -> Process:
        try:
            return await asyncio.create_subprocess_exec(
                *self._target.command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=self._link.folder,
                env=self._environment,
                start_new_session=True,
            )
        except OSError as error:
            kind = Kind.PASSING if error.errno in (errno.EMFILE, errno.EAGAIN, errno.ENOMEM) else Kind.FATAL
            cause = f"cannot run {self._target.command[0]} in {self._link.folder} ({error.strerror})"
            raise Fault(kind, f"{cause}. Check `command`") from None


async def _tail(stream: asyncio.StreamReader) -> bytes:
    kept = b""
    while block := await stream.read(_KEPT_ERRORS):
        kept = (kept + block)[-_KEPT_ERRORS:]
    return kept


def _kill(process: Process) -> None:
    """End it and whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
