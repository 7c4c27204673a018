"""The one way to save a file: an old one is replaced only once the new one is whole on disk."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from multiagentic.solvers import InputError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden draft with the same suffix, which takes the place of ``path`` if the block ends."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.stem}.{os.getpid()}{Path(path).suffix.lower()}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be saved: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def save_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
