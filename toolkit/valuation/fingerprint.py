"""A digest of data and settings that is the same in every process.

A class or function counts by its name and its package's version; no code is read. Users' stores
are keyed by these digests, so what goes into one must not change.
"""

import hashlib
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_OUR_LIBRARIES = ("multiagentic", "numpy", "pandas", "scipy", "sklearn")  # wherever they lie


def fingerprint(*things: Any) -> str:
    digest = hashlib.blake2b(digest_size=20)
    for piece in _serialize(things, {}, []):
        digest.update(len(piece).to_bytes(8, "little"))
        digest.update(piece)
    return digest.hexdigest()


def unversioned_code(*things: Any) -> list[str]:
    """The names of the classes and functions in these that could change with no sign of it."""
    code: list[Any] = []
    for _ in _serialize(things, {}, code):
        pass
    return sorted({one.__qualname__ for one in code if not _is_released(one.__module__)})


def _is_released(module: str | None) -> bool:
    """A version vouches only for installed code: a working copy keeps its own through edits."""
    package = _package(module)
    if package in sys.stdlib_module_names or package in _OUR_LIBRARIES:
        return True
    folders = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
    return bool(_version(module)) and not {"site-packages", "dist-packages"}.isdisjoint(folders)


def _serialize(thing: Any, ancestors: dict[int, None], code: list[Any]) -> Iterator[bytes]:
    """``code`` collects the classes and functions that are met."""
    if thing is None or isinstance(thing, str | bytes | int | float | complex | np.generic):
        yield repr(thing).encode(errors="backslashreplace")
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield f"{thing.dtype}{thing.shape}".encode()
        yield thing.tobytes()
    elif id(thing) not in ancestors:  # else it holds itself
        ancestors[id(thing)] = None
        if isinstance(thing, type | types.FunctionType):
            code.append(thing)
        parts = _components(thing)
        yield f"{type(thing).__name__}:{len(parts)}".encode()
        for part in parts:
            yield from _serialize(part, ancestors, code)
        del ancestors[id(thing)]


def _components(thing: Any) -> list[Any]:
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(map(fingerprint, thing))
    if isinstance(thing, Mapping):
        return list(thing.items())
    if isinstance(thing, np.ndarray):
        return [thing.shape, thing.ravel().tolist()]
    if sparse.issparse(thing):
        cells = thing.tocoo()
        return [thing.shape, cells.row.astype(np.int64), cells.col.astype(np.int64), cells.data]
    if isinstance(thing, pd.DataFrame):
        return [column for _, column in thing.items()]
    if isinstance(thing, pd.Series):
        levels = np.asarray(getattr(thing.dtype, "categories", ()))
        return [thing.name, str(thing.dtype), levels, thing.to_numpy(), thing.index.to_numpy()]
    if isinstance(thing, type | types.FunctionType):
        return _code_components(thing)
    try:
        reduced = thing.__reduce_ex__(4)  # how a copy would be built; nothing is ever loaded
    except (TypeError, RuntimeError, ValueError):
        return [type(thing)]  # a module, a lock, an open file or the like
    if isinstance(reduced, str):
        return [reduced, getattr(thing, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _code_components(thing: Any) -> list[Any]:
    """The values that a function closes over are its settings."""
    name = [thing.__module__, thing.__qualname__, _version(thing.__module__)]
    if isinstance(thing, type):
        return name
    enclosed = None
    if "<locals>" in thing.__qualname__:
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
    return [*name, getattr(thing, "__wrapped__", None), enclosed]


def _package(module: str | None) -> str:
    return str(module).partition(".")[0]


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get(_package(module)), "__version__", ""))
