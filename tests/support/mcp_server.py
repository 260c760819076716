"""A real MCP server: over stdio, or over streamable HTTP on the port given."""

import os
import sys

import anyio
from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents

server = MCPServer("helpdesk")


@server.tool()
async def answer(question: str, tone: str = "plain") -> dict[str, object]:
    if question == "fail":
        raise ValueError("cannot answer")
    if question == "hang":
        await anyio.sleep(600)
    if question == "crash" and not os.path.exists("crashed"):  # noqa: ASYNC240, PTH110
        os.mkdir("crashed")  # noqa: PTH102
        os._exit(1)
    return {"reply": f"{tone}: {question} 30 days", "sources": ["policy.md"]}


@server.tool(structured_output=False)
def document(topic: str = "default") -> EmbeddedResource:
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="doc://1", text=topic))


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
