"""The keys that one endpoint is called with, and taking them out of whatever it says back."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from jurat.errors import clip

_MASK = "[key]"
_SHORTEST = 4
# Any other key may be a word that answers use too, such as "not-needed".
_NO_WORD = re.compile(r".{20}|(?=.*\d)(?=.*[A-Za-z]).{12}")


class Secrets(dict[str, str]):
    """The variables' values, by name."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__({name: os.environ.get(name, "").strip() for name in names})
        self._forms: list[str] = []
        self._long: list[bytes] = []
        self.hide(*self.values())

    def hide(self, *values: str) -> None:
        for value in values:
            if len(value) >= _SHORTEST and value.isprintable():
                forms = {value, quote(value, safe=""), json.dumps(value)[1:-1], value.replace("/", "\\/")}
                self._forms = sorted({*self._forms, *forms}, key=len, reverse=True)
        self._long = [form.encode() for form in self._forms if _NO_WORD.match(form)]

    def problem(self) -> str | None:
        for name, value in self.items():
            if not (value and value.isprintable()):
                fault = "holds characters that no key has" if value else "is not set"
                return f"the variable {name} {fault}. Set it where the run executes"
        return None

    def out_of_answer(self, data: bytes) -> bytes:
        for form in self._long:
            data = data.replace(form, _MASK.encode())
        return data

    def out_of_error(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.out_of_error(name): self.out_of_error(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.out_of_error(item) for item in value]
        for form in self._forms if isinstance(value, str) else ():
            value = value.replace(form, _MASK)
        return value

    def cause(self, error: BaseException) -> str:
        """An exception in a line. It is masked before it is shortened, or half a key could stay."""
        return clip(self.out_of_error(f"{type(error).__name__}: {error}"), 300)
