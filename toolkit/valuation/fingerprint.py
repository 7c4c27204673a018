"""A digest of data, settings and code that is the same in every process.

Installed packages count by name and version. The user's own functions and classes count by their
code and by the values that it refers to, so that an edited scorer is not taken for the old one.
Users' stores are keyed by these digests, so what goes into one must not change.
"""

import dis
import hashlib
import importlib.machinery
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_INSTALLED_PATHS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_IGNORED_ATTRIBUTES = (
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
)


def fingerprint(*things: Any) -> str:
    digest = hashlib.blake2b(digest_size=20)
    for piece in _serialize(things, {}):
        digest.update(len(piece).to_bytes(8, "little"))
        digest.update(piece)
    return digest.hexdigest()


def _serialize(thing: Any, ancestors: dict[int, None]) -> Iterator[bytes]:
    if thing is None or isinstance(thing, str | bytes | int | float | complex | np.generic):
        yield repr(thing).encode(errors="backslashreplace")
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield f"{thing.dtype}{thing.shape}".encode()
        yield thing.tobytes()
    elif id(thing) not in ancestors:  # else it holds itself
        ancestors[id(thing)] = None
        parts = _components(thing)
        yield f"{type(thing).__name__}:{len(parts)}".encode()
        for part in parts:
            yield from _serialize(part, ancestors)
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
    if isinstance(thing, types.ModuleType):
        return [thing.__name__, _version(thing.__name__), _source_files({thing.__name__})]
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, type | types.FunctionType):
        return _code_components(thing)
    if isinstance(thing, staticmethod | classmethod | property):
        return [thing.fget if isinstance(thing, property) else thing.__func__]
    try:
        reduced = thing.__reduce_ex__(4)  # how a copy would be built; nothing is ever loaded
    except (TypeError, RuntimeError, ValueError):
        return [type(thing)]  # a lock, an open file or the like
    if isinstance(reduced, str):
        return [reduced, getattr(thing, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _code_components(thing: Any) -> list[Any]:
    module = sys.modules.get(thing.__module__)
    path = getattr(module, "__file__", None)
    is_installed = (
        path.startswith(_INSTALLED_PATHS) if path else thing.__module__ in sys.builtin_module_names
    )
    parts = [thing.__module__, thing.__qualname__, _version(thing.__module__)]
    if isinstance(thing, type):
        if is_installed:
            return parts
        own = {
            name: value for name, value in vars(thing).items() if name not in _IGNORED_ATTRIBUTES
        }
        return [*parts, thing.__bases__, own]
    enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
    if is_installed:
        wrapped = getattr(thing, "__wrapped__", None)
        return [*parts, wrapped, enclosed if "<locals>" in thing.__qualname__ else None]
    used = {
        name: thing.__globals__.get(name)
        for name in sorted(_operands(thing.__code__, "LOAD_GLOBAL"))
    }
    return [
        *parts,
        thing.__code__,
        thing.__defaults__,
        thing.__kwdefaults__,
        enclosed,
        used,
        _source_files(_operands(thing.__code__, "IMPORT_NAME")),
    ]


def _operands(code: types.CodeType, operation: str) -> set[str]:
    """The arguments of one bytecode operation, in ``code`` and in the functions inside it."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == operation}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _operands(constant, operation)
    return names


def _source_files(modules: set[str]) -> list[bytes]:
    """The user's own files behind these modules, and behind those that they import."""
    waiting = sorted(modules)
    found: dict[Path, bytes] = {}
    while waiting:
        top = waiting.pop().partition(".")[0]
        is_ours = top in ("", "__main__", "multiagentic")
        spec = None if is_ours else importlib.machinery.PathFinder.find_spec(top)
        if spec is None:
            continue
        folders = map(Path, spec.submodule_search_locations or ())
        paths = [
            path
            for folder in folders
            if not str(folder).startswith(_INSTALLED_PATHS)
            for path in sorted(folder.rglob("*.py"))
        ]
        for path in paths or [Path(str(spec.origin))]:
            if (
                path.suffix == ".py"
                and path not in found
                and not str(path).startswith(_INSTALLED_PATHS)
            ):
                found[path] = path.read_bytes()
                waiting += sorted(_operands(compile(found[path], path, "exec"), "IMPORT_NAME"))
    return list(found.values())


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get(str(module).partition(".")[0]), "__version__", ""))
