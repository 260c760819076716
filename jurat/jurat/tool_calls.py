"""A tool call in any vendor's spelling, as {id, name, input}."""

from typing import Any

from jurat import jsonio


def read_tool_call(call: Any) -> dict[str, Any]:
    if not isinstance(call, dict):
        return {"id": None, "name": jsonio.as_text(call), "input": {}}
    function = call.get("function")
    inner = function if isinstance(function, dict) else call
    arguments = inner.get("arguments")
    if arguments is None:
        arguments = next((inner[key] for key in ("args", "input") if inner.get(key) is not None), {})
    if isinstance(arguments, str):
        try:  # noqa: SIM105 (`suppress` costs a microsecond a call)
            arguments = jsonio.loads(arguments.strip() or "{}", strict=True)
        except ValueError:
            pass  # arguments that are not JSON stay as the model wrote them
    name = call.get("name") or call.get("tool") or (function if inner is call else inner.get("name"))
    return {"id": call.get("call_id") or call.get("id"), "name": name, "input": arguments}


def read_tool_calls(calls: Any) -> list[dict[str, Any]]:
    """A list of calls, or a lone one."""
    return list(map(read_tool_call, calls)) if isinstance(calls, list) else [read_tool_call(calls)]


def matches(call: dict[str, Any], name: str, arguments: dict[str, Any]) -> bool:
    """Whether it is a call of that tool, with those arguments and perhaps more."""
    if call["name"] != name or not isinstance(given := call["input"], dict):
        return False
    return all(key in given and jsonio.same(given[key], value) for key, value in arguments.items())
