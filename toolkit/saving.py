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


def is_read_only(path: Path) -> bool:
    """A rename would replace such a file all the same, and the superuser may write to any."""
    return path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden draft with the same suffix, which takes the place of ``path`` if the block ends."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.stem}.{os.getpid()}{Path(path).suffix.lower()}")
    try:
        if is_read_only(target):
            raise InputError(f"{path} is read-only, and was left as it is; choose another name")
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


class Encoded:
    """A large entry of a dict that is saved many times, and so is turned into JSON only once."""

    def __init__(self, value: Any) -> None:
        self.text = json.dumps(value, allow_nan=False)


def _encode(value: Any) -> str:
    if isinstance(value, Encoded):
        return value.text
    if isinstance(value, dict):
        entries = (f"{json.dumps(str(name))}: {_encode(entry)}" for name, entry in value.items())
        return "{" + ", ".join(entries) + "}"
    return json.dumps(value, allow_nan=False)


@dataclass(frozen=True)
class JsonFormat:
    """A kind of JSON file, which says in ``format`` and ``version`` what it is."""

    kind: str
    version: int

    def save(self, path: str | os.PathLike[str], body: dict[str, Any]) -> None:
        save_text(path, self.text(body))

    def text(self, body: dict[str, Any]) -> str:
        return _encode({"format": f"multiagentic {self.kind}", "version": self.version} | body)

    def require(self, saved: Any, path: str | os.PathLike[str]) -> None:
        if not isinstance(saved, dict) or saved.get("format") != f"multiagentic {self.kind}":
            raise InputError(f"{path} is not a saved {self.kind}")
        if saved.get("version") != self.version:
            raise InputError(f"{path} has format {saved.get('version')}; upgrade multiagentic")
