"""A pipeline's text and the files that it names, with every fault traced to its line."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from jurat import jsonio
from jurat.errors import PipelineError, Problems
from jurat.spec import yamlfile
from jurat.spec.validation import explain
from jurat.spec.yamlfile import Document, Location


class Source:
    def __init__(self, pipeline: str | Mapping[str, Any], name: str, read: Callable[[str], str]) -> None:
        """`read` gives a named file's text, or raises ValueError. Nothing else touches a disk."""
        if isinstance(pipeline, str):
            self.document = yamlfile.parse(pipeline, name)
        else:
            self.document = Document(name, dict(pipeline))
        self.problems = Problems(PipelineError)
        self.files: dict[str, Any] = {}
        self._documents: dict[str, Document] = {}
        self._read = read

    @classmethod
    def on_disk(cls, pipeline: str | Path | Mapping[str, Any]) -> "Source":
        """A pipeline's file, whose folder has the files that it names, or its mapping, for which this one has."""
        if isinstance(pipeline, Mapping):
            return cls(pipeline, "pipeline", partial(yamlfile.read_text, Path()))
        try:
            text = yamlfile.read_text(Path(), str(pipeline))
        except ValueError as error:
            raise PipelineError(str(error)) from None
        return cls(text, str(pipeline), partial(yamlfile.read_text, Path(pipeline).parent))

    @classmethod
    def sent(cls, pipeline: str | Mapping[str, Any], name: str, files: Mapping[str, str]) -> "Source":
        """A pipeline that arrived with its files. It can name no file of the server's."""

        def read(path: str) -> str:
            if path not in files:
                raise ValueError(f'"{path}" was not sent. Add its text to the request\'s `files`.')
            return files[path]

        return cls(pipeline, name, read)

    def text(self, path: str) -> str:
        if path not in self.files:
            self.files[path] = self._read(path)
        return str(self.files[path])

    def file(self, path: str) -> Document:
        if path not in self._documents:
            self._documents[path] = _parse(self.text(path), path)
        return self._documents[path]

    @contextmanager
    def at(
        self, location: Location, model: type[BaseModel] = BaseModel, document: Document | None = None
    ) -> Iterator[None]:
        """Record what the block raises as a problem at `location`, and carry on after it."""
        where = (document or self.document).where
        try:
            yield
        except ValidationError as error:
            for inner, message in explain(error, model):
                self.problems.add(f"{where((*location, *inner))}: {message}")
        except ValueError as error:
            self.problems.add(f"{where((*location, *getattr(error, 'location', ())))}: {error}")


def _parse(text: str, path: str) -> Document:
    if not path.lower().endswith(".json"):
        return yamlfile.parse(text, path)
    try:
        return Document(path, jsonio.loads(text.lstrip("\ufeff"), strict=True))
    except ValueError as error:
        raise PipelineError(f"{path}: invalid JSON: {error}.") from None
