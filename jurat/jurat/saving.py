"""Writing a file without ever leaving half of one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from jurat.errors import InputError


def save(path: Path, content: Iterable[str | bytes]) -> Path:
    """Write the file whole or not at all, so that a fault never costs the one that was there."""
    special = path.exists() and not path.is_file()  # such as /dev/stdout
    final = path if special else path.resolve()
    draft = final if special else final.with_name(f".{final.name}.{token_hex(4)}")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(piece.encode(errors="replace") if isinstance(piece, str) else piece for piece in content)
        if not special:
            with suppress(FileNotFoundError):
                draft.chmod(final.stat().st_mode)
            os.replace(draft, final)  # noqa: PTH105
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another place.") from None
    finally:
        if not special:
            with suppress(OSError):
                draft.unlink()
    return path
