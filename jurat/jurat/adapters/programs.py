"""What targets that run on Jurat's own machine have in common."""

import os
import re
import shlex
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from jurat.calls.secrets import Secrets
from jurat.spec.validation import Text

_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_OPTION = re.compile(
    r"--?(api[_-]?key|token|secret|password)(=|$)|\w*(_key|token|secret|password)=[^$]|.*\bbearer [^$]", re.IGNORECASE
)


def _words(command: Any) -> Any:
    words = shlex.split(command) if isinstance(command, str) else command
    for word in map(str, words if isinstance(words, list) else ()):
        if "{{" in word or "\0" in word:
            raise ValueError("a row cannot fill in a command. It is given the row on its standard input.")
        if _SECRET_OPTION.match(word):
            raise ValueError("this holds a credential, which would be stored. Have the program read a variable.")
    return words


# Run directly, and never through a shell.
CommandLine = Annotated[list[Text], Field(min_length=1), BeforeValidator(_words)]


def hide_inherited_keys(secrets: Secrets) -> None:
    """A program sees the environment, so whatever there looks like a key is hidden in what it says."""
    secrets.hide(*(value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) > 7))


def environment(secrets: Secrets) -> dict[str, str]:
    """The variables that a child process inherits."""
    hide_inherited_keys(secrets)
    return {name: value for name, value in os.environ.items() if not name.startswith("JURAT_")}
