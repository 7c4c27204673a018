"""The package's public interface as plain data, in the form that ``public.json`` pins."""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import textwrap

import multiagentic as ma

PACKAGES = [ma] + [
    importlib.import_module(found.name)
    for found in pkgutil.iter_modules(ma.__path__, "multiagentic.")
    if found.ispkg
]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("multiagentic")


def arguments(function):
    """Each argument as ``name`` or ``name=default``, with ``*`` before the keyword-only ones."""
    listed = []
    for one in inspect.signature(function).parameters.values():
        if one.name in ("self", "cls") or one.name.startswith("_"):
            continue
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if one.kind is one.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        if one.default is one.empty:
            listed.append(one.name)
        elif isinstance(one.default, str | int | float | tuple | None):
            listed.append(f"{one.name}={one.default!r}")
        else:
            listed.append(f"{one.name}=...")
    return listed


def members(cls):
    """The public methods, properties and attributes that our own code gives a class."""
    names = set()
    for owner in filter(is_ours, cls.__mro__):
        names |= {*vars(owner), *inspect.get_annotations(owner), *assigned_to_self(owner)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    return sorted(name for name in names if not name.startswith("_"))


def assigned_to_self(cls):
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and isinstance(node.value, ast.Name)
        and node.value.id == "self"
    }


def interface():
    """Every public name and member, with its arguments if it can be called, and else ``None``."""
    found = {}
    for package in PACKAGES[1:]:
        for name in package.__all__:
            thing, path = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isfunction(thing):
                found[path] = arguments(thing)
            elif inspect.isclass(thing):
                found[path] = arguments(thing.__init__) if is_ours(thing.__init__) else None
                for member in members(thing):
                    value = getattr(thing, member, None)
                    is_method = inspect.isfunction(value) or inspect.ismethod(value)
                    found[f"{path}.{member}"] = arguments(value) if is_method else None
    return found


def breaks(released, now):
    """Why a call that suited the ``released`` arguments could fail, or mean something else."""

    def split(listed):
        cut = listed.index("*") if "*" in listed else len(listed)
        names = [one.partition("=")[0] for one in listed[:cut]]
        return names, dict(one.partition("=")[::2] for one in listed if one != "*")

    (old_order, old), (new_order, new) = split(released), split(now)
    faults = [f"{name} is gone" for name in old if name not in new]
    faults += [f"{name} is required" for name in new if not new[name] and old.get(name, "new")]
    faults += [
        f"the default of {name} changed"
        for name in old
        if old[name] and new.get(name) and new[name] != old[name]
    ]
    if new_order[: len(old_order)] != old_order:
        faults.append("the positional arguments moved")
    return faults
