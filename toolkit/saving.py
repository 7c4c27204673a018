"""The one way to save a file: an old one is replaced only once the new one is whole on disk."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class JsonFormat:
    """A kind of JSON file, which says in ``format`` and ``version`` what it is."""

    kind: str
    version: int

    def save(self, path: str | os.PathLike[str], body: dict[str, Any]) -> None:
        head = {"format": f"multiagentic {self.kind}", "version": self.version}
        save_text(path, json.dumps(head | body, allow_nan=False))

    def require(self, saved: Any, path: str | os.PathLike[str]) -> None:
        if not isinstance(saved, dict) or saved.get("format") != f"multiagentic {self.kind}":
            raise InputError(f"{path} is not a saved {self.kind}")
        if saved.get("version") != self.version:
            raise InputError(f"{path} has format {saved.get('version')}; upgrade multiagentic")
