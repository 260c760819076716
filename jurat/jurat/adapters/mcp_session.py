"""One session with an MCP server, opened on first use and again if it is lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from importlib import import_module
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from jurat import interfaces, jsonio
from jurat.adapters.base import Connection, Link, Request
from jurat.adapters.programs import environment
from jurat.calls.faults import MAX_REPLY, Fault, Kind, classify
from jurat.errors import clip
from jurat.hosts import is_loopback
from jurat.interfaces.operation import Operation
from jurat.results import Answer

if TYPE_CHECKING:
    from jurat.adapters.mcp import Mcp

_MOST_PAGES = 100
# The SDK reports an HTTP error without its status, which a hook notes here for the call that caused it.
_refusals: ContextVar[list[Any]] = ContextVar("refusals")


class Session(Connection):
    def __init__(self, target: "Mcp", link: Link) -> None:
        self._target = target
        self._link = link
        self._keeper: asyncio.Task[None] | None = None
        self._opened: asyncio.Future[tuple[Any, Operation] | Fault] | None = None
        self._lost = asyncio.Event()
        self._worked = False

    async def open(self) -> None:
        if self._opened is None or self._lost.is_set():
            self._opened, self._lost = asyncio.get_running_loop().create_future(), asyncio.Event()
            # The SDK must be entered and left by one task, and a trial's task may be cancelled at any time.
            self._keeper = asyncio.create_task(self._keep(self._opened, self._lost))
        if isinstance(opened := await asyncio.shield(self._opened), Fault):
            raise opened.with_traceback(None)
        self._client, self._tool = opened

    async def close(self) -> None:
        self._lost.set()
        if self._keeper and self._opened:
            if not self._opened.done():
                self._keeper.cancel()
            await asyncio.wait([self._keeper], timeout=5)

    async def send(self, request: Request) -> Answer:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        arguments, lost = jsonio.trusted(request.body), self._lost
        if isinstance(arguments, dict):
            arguments = self._tool.fitted(arguments) if self._target.arguments is None else arguments
        else:
            if self._tool.text_field is None:
                raise Fault(
                    Kind.FATAL, f"the tool takes {', '.join(self._tool.input_fields) or 'nothing'}. Set `arguments`"
                )
            arguments = {self._tool.text_field: arguments}
        _refusals.set(refusals := list[Any]())
        try:
            result = await self._client.call_tool(self._target.tool, arguments)
        except Exception as error:
            gone = isinstance(error, ConnectionClosedError | SessionNotFoundError) or lost.is_set()
            if gone or not isinstance(error, MCPError | RuntimeError | ValueError):
                lost.set()
                raise Fault(Kind.PASSING, f"the MCP session was lost ({self._link.secrets.cause(error)})") from None
            raise self._refused(refusals) or Fault(Kind.REJECTED, self._link.secrets.cause(error)) from None
        blocks = [getattr(getattr(block, "resource", block), "text", None) for block in result.content]
        said = [[text for text in blocks if text is not None], result.structured_content]
        texts, structured = jsonio.loads(self._link.secrets.out_of_answer(jsonio.dumps(said)))
        text = "\n".join(texts) if texts or structured is None else jsonio.as_text(structured)
        if result.is_error:
            raise Fault(Kind.REJECTED, f"the tool failed: {clip(self._link.secrets.out_of_error(text), 300)}")
        if blocks and not texts and structured is None:
            raise Fault(Kind.REJECTED, "the tool's result has no text to score")
        return self._target.extract.read(text, structured)

    async def _keep(self, opened: "asyncio.Future[tuple[Any, Operation] | Fault]", lost: asyncio.Event) -> None:
        _refusals.set(refusals := list[Any]())
        with TemporaryFile("w+", errors="replace") as log:
            try:
                sdk = await asyncio.to_thread(import_module, "mcp")  # it takes most of a second
                async with self._transport(log) as transport, sdk.Client(transport) as client:
                    opened.set_result((client, await self._find_tool(client)))
                    self._worked = True
                    await lost.wait()
            except Exception as error:
                if not opened.done():
                    log.seek(0)
                    opened.set_result(self._refused(refusals) or self._cannot_open(error, log.read(2**20)))
            finally:
                lost.set()

    @asynccontextmanager
    async def _transport(self, log: Any) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if command := self._target.command:
            place: dict[str, Any] = {"cwd": self._link.folder, "env": environment(self._link.secrets)}
            yield stdio_client(StdioServerParameters(command=command[0], args=command[1:], **place), log)
            return

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                _refusals.get([]).append(response)

        url = str(self._target.endpoint)
        async with httpx2.AsyncClient(
            headers=[("Authorization", f"Bearer {key}") for key in self._link.secrets.values()],
            timeout=httpx2.Timeout(None, connect=15),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [note]},
            trust_env=not (is_loopback(httpx2.URL(url).host) and url.startswith("http:")),
        ) as http:
            yield streamable_http_client(url, http_client=http, max_sse_event_size=MAX_REPLY)

    async def _find_tool(self, client: Any) -> Operation:
        tools, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        try:
            return interfaces.parse({"tools": tools}).operation(self._target.tool)
        except ValueError as error:
            raise Fault(Kind.FATAL, str(error).rstrip(".")) from None

    def _refused(self, refusals: list[Any]) -> Fault | None:
        # A 400 carries a protocol error, which the SDK has read and which says more.
        if not refusals or refusals[-1].status_code == 400 or refusals[-1].is_success:
            return None
        return classify(refusals[-1].status_code, refusals[-1].headers, "")

    def _cannot_open(self, error: BaseException, log: str) -> Fault:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Fault):
            return error
        if self._target.endpoint:
            return Fault(
                Kind.UNREACHABLE,
                f"cannot open an MCP session at {self._target.endpoint} ({self._link.secrets.cause(error)})",
            )
        said = " ".join(self._link.secrets.out_of_error(log).split())[-300:] or self._link.secrets.cause(error)
        return Fault(
            Kind.PASSING if self._worked else Kind.FATAL, f"the MCP server did not start: {said}. Check `command`"
        )
