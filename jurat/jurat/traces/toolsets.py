"""The tools that an agent was offered, in any vendor's spelling, and what they allow of its calls."""

from pathlib import Path
from typing import Any, NamedTuple

from jurat import jsonio
from jurat.errors import InputError, PipelineError

_USUAL_NAMES = ("tools.json", "tool_spec.json", "tool_schemas.json", "functions.json")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "args_schema")


class Toolset(NamedTuple):
    schemas: dict[str, Any]  # by name. None where the arguments are not described.
    is_closed: bool  # False if some have no name, as with a whole MCP server

    def answer_key(self, calls: list[dict[str, Any]]) -> dict[str, Any]:
        called = (call["name"] for call in calls if isinstance(call["name"], str))
        schemas = {name: {"json_schema": self.schemas[name]} for name in called if self.schemas.get(name)}
        key = {"allowed_tools": list(self.schemas) if self.is_closed else None, "tool_schemas": schemas}
        return {name: value for name, value in key.items() if value}


def toolset(given: Any) -> Toolset | None:
    """From a list of tools, an object that has one under `tools`, or a mapping of names to schemas."""
    for key in ("result", "tools", "functions"):
        if isinstance(given, dict) and isinstance(given.get(key), dict if key == "result" else list):
            given = given[key] if key != "result" or "tools" in given[key] else given
    if isinstance(given, dict):
        is_lone = isinstance(given.get("name"), str) or given.get("type") == "function"
        given = [given] if is_lone else [_named(name, each) for name, each in given.items()]
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        return None
    tools = [each["function"] if isinstance(each.get("function"), dict) else each for each in given]
    named = {each["name"]: _schema(each) for each in tools if isinstance(each.get("name"), str)}
    return Toolset(named, all("name" in each for each in tools)) if named else None


def _named(name: str, described: Any) -> Any:
    if not isinstance(described, dict):
        return None
    return {"name": name, "parameters": _schema(described) or described}


def _schema(tool: dict[str, Any]) -> Any:
    return next((tool[key] for key in _SCHEMAS if isinstance(tool.get(key), dict)), None)


def read_toolset(path: str | Path) -> Toolset:
    from jurat.spec import yamlfile

    try:
        text = yamlfile.read_text(Path(), str(path))
        is_json = str(path).lower().endswith(".json")
        given = jsonio.loads(text.lstrip("\ufeff")) if is_json else yamlfile.parse(text, str(path)).value
    except (PipelineError, ValueError) as error:
        raise InputError(f"{path}: cannot read the tools: {error}") from None
    if (found := toolset(given)) is None:
        raise InputError(f"{path}: it names no tool. Give OpenAI's, Anthropic's or MCP's list, or names to schemas.")
    return found


def find_toolset(folder: Path) -> Path:
    found = [path for name in _USUAL_NAMES for path in (*folder.glob(name), *folder.glob(f"*/{name}"))]
    if len(found) != 1:
        said = f"several files of tools: {', '.join(map(str, found))}" if found else f"no {' or '.join(_USUAL_NAMES)}"
        raise InputError(f"{folder} has {said}. Name one with --tools.")
    return found[0]
