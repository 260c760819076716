"""Things that a pipeline names: the built-in ones, and those that installed plugins add."""

from functools import cache
from typing import Generic, TypeVar

from jurat.errors import suggest

GROUP = "jurat.plugins"
Item = TypeVar("Item")


class Registry(dict[str, Item], Generic[Item]):
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._built_in: set[str] = set()

    def add(self, name: str, item: Item, module: str) -> None:
        # A notebook's cell may define its own again, but nothing may take over a built-in.
        if name in self._built_in:
            raise ValueError(f'There is already a built-in {self._noun} called "{name}". Choose another name.')
        self[name] = item
        if module.startswith("jurat."):
            self._built_in.add(name)

    def find(self, name: str) -> Item:
        """The item, or ValueError. Plugins are loaded only once a name is not found."""
        broken = [] if name in self else _load_plugins()
        if name not in self:
            hints = [suggest(name, self), "If a plugin provides it, install that here too.", *broken]
            raise ValueError(f'there is no {self._noun} called "{name}". {" ".join(hints)}')
        return self[name]


@cache
def _load_plugins() -> list[str]:
    """Import each plugin, which registers what it defines. Gives a sentence for each that failed."""
    from importlib.metadata import entry_points

    broken = []
    for plugin in entry_points(group=GROUP):
        try:
            plugin.load()
        except Exception as error:
            broken.append(f'The plugin "{plugin.name}" failed to load: {type(error).__name__}: {error}.')
    return broken
