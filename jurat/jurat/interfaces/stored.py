"""What is kept of an interface file: only the operations that are called, without any credential."""

import msgspec

from jurat import interfaces, jsonio
from jurat.interfaces.operation import Operation
from jurat.spec.source import Source

_KEY = "jurat_operations"


def load_operation(source: Source, path: str, wanted: str | None, *, over_http: bool = True) -> Operation:
    """Read an operation from a file, and replace the file, in what the run stores, by what was read."""
    before = source.files.get(path)
    document = source.file(path).value
    try:
        if isinstance(document, dict) and _KEY in document:
            if (wanted or "") not in document[_KEY]:
                names = ", ".join(name or "the default one" for name in document[_KEY])
                raise ValueError(f"only the requests in use were stored ({names}). Import a version with this one.")
            return msgspec.convert(document[_KEY][wanted or ""], Operation)
        interface = interfaces.parse(document)
        if interface.kind == "mcp" and over_http:
            raise ValueError("it describes MCP tools. Call them with `adapter: mcp`.")
        operation = interface.operation(wanted)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is malformed ({type(error).__name__}: {error}). Export it again.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    kept = jsonio.trusted(before)[_KEY] if before and before.startswith(f'{{"{_KEY}"') else {}
    source.files[path] = jsonio.as_text({_KEY: kept | {wanted or "": operation}})
    return operation
