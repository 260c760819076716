"""Things that are chosen by name: the built-in ones, and those that plugins add."""

import os
import sys
from collections.abc import Callable, Container
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Generic, TypeVar

from jurat.errors import RegistryError, suggest

GROUP = "jurat.plugins"
LISTED = "JURAT_PLUGINS"
Item = TypeVar("Item")


class Registry(dict[str, Item], Generic[Item]):
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._built_in: set[str] = set()

    def add(self, name: str, item: Item, module: str) -> None:
        # A notebook's cell may define its own class again, but not take over a built-in.
        if name in self._built_in:
            raise RegistryError(f'There is already a built-in {self._noun} called "{name}". Choose another name.')
        self[name] = item
        if module.startswith("jurat."):
            self._built_in.add(name)

    def register(self, name: str, item: Item, replace: bool, taken: Container[str] = ()) -> None:
        if not isinstance(name, str) or not name.strip():
            raise RegistryError(f"A {self._noun}'s name must be text that is not blank.")
        if (name in self or name in taken) and not replace:
            raise RegistryError(f'There is already a {self._noun} called "{name}". Rename it, or pass replace=True.')
        self[name] = item

    def find(self, name: str) -> Item:
        """The item, or ValueError."""
        load_plugins()
        if name not in self:
            raise ValueError(f'there is no {self._noun} called "{name}". {advice(name, list(self))}')
        return self[name]


def advice(name: str, known: list[str]) -> str:
    return " ".join([suggest(name, known), "If a plugin provides it, install that here too.", *_broken])


_loading = RLock()
_tried: set[str] = set()
_broken: list[str] = []
_clashes: list[str] = []


def load_plugins() -> None:
    """Import each plugin, once. Importing one registers what it defines."""
    with _loading:
        if GROUP not in _tried:
            _tried.add(GROUP)
            from importlib.metadata import entry_points

            for plugin in entry_points(group=GROUP):
                _load(plugin.name, plugin.load)
        for name in os.environ.get(LISTED, "").split(","):
            if (name := name.strip()) and name not in _tried:
                _tried.add(name)
                _load(name, partial(_import, name))
    if _clashes:  # or the built-in would stand in for the plugin's own, unnoticed
        raise RegistryError(_clashes[0])


def _load(name: str, load: Callable[[], object]) -> None:
    try:
        load()
    except Exception as error:
        (_clashes if isinstance(error, RegistryError) else _broken).append(
            f'The plugin "{name}" failed to load: {type(error).__name__}: {error}.'
        )


def _import(name: str) -> None:
    if name.endswith(".py"):
        sys.path.append(str(Path(name).absolute().parent))
        name = Path(name).stem
    import_module(name)
