"""What a check may use, and the static check that tells its author so. The kernel does not rely on any of it."""

import ast
import warnings
from collections.abc import Iterator

MODULES = (
    "base64", "collections", "collections.abc", "datetime", "decimal", "fractions", "functools", "hashlib", "itertools",
    "json", "json.decoder", "math", "numbers", "operator", "re", "statistics", "string", "typing", "unicodedata",
    "__future__",
)  # fmt: skip
REMOVED = ("__import__", "breakpoint", "compile", "eval", "exec", "globals", "input", "locals", "open", "vars")
MAX_SOURCE = 256 * 2**10
_INTROSPECTION = frozenset(
    f"__{name}__"
    for name in "base bases builtins class closure code dict func getattribute globals import loader mro reduce "  # noqa: SIM905
    "reduce_ex self spec subclasses traceback wrapped".split()
) | {"f_back", "f_builtins", "f_globals", "f_locals", "tb_frame", "gi_frame", "cr_frame", "ag_frame"}
_SIGNATURE = "`def check(response, context):`"
Problem = tuple[int, str]  # after its line


def refusal(module: str) -> str:
    allowed = ", ".join(name for name in MODULES if name.isalnum())
    return f'a check cannot import "{module}". It may import: {allowed}.'


def problems(source: str) -> list[Problem]:
    """Why the source is not an acceptable check. It is parsed, and never run."""
    if len(source) > MAX_SOURCE:
        return [(1, f"a check may have at most {MAX_SOURCE:,} characters. Put its data in the rows.")]
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(tree, "check", "exec", dont_inherit=True)
    except SyntaxError as error:
        return [(error.lineno or 1, f"not valid Python ({error.msg}). Correct it.")]
    except (ValueError, RecursionError, MemoryError):
        return [(1, "Python cannot parse it: it holds a NUL, or is nested too deep. Simplify it.")]
    return sorted({*_signature(tree), *_uses(tree)})


def _signature(tree: ast.Module) -> Iterator[Problem]:
    found = [
        node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "check"
    ]
    if not found:
        yield 1, f"there is no {_SIGNATURE} at the top level. Add it."
    for node in found:
        given = node.args
        names = [each.arg for each in (*given.posonlyargs, *given.args)]
        more = given.vararg or given.kwarg or given.kwonlyargs
        if isinstance(node, ast.AsyncFunctionDef) or names != ["response", "context"] or more:
            yield node.lineno, f"write exactly {_SIGNATURE}, without `async`."


def _uses(tree: ast.Module) -> Iterator[Problem]:
    nodes = list(ast.walk(tree))
    # `input = context["input"]` and `from re import compile` are the author's own names.
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from ((node.lineno, refusal(each.name)) for each in names if each.name not in MODULES)
            case ast.ImportFrom(module=module, level=level) if level or module not in MODULES:
                yield node.lineno, refusal("." * level + (module or ""))
            case ast.Name(id=name) if name in REMOVED and name not in own:
                yield node.lineno, f"a check cannot use `{name}`. Work only from `response` and `context`."
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)) if name in _INTROSPECTION:
                yield node.lineno, f"a check cannot use `{name}`, even as a whole string. Do without it."
