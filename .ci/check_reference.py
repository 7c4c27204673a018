"""Every public name has a whole numpydoc docstring, and real types in its signature.

Arguments narrow the report to names that hold one of them, such as ``credit.`` or ``Game``.
"""

import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numpydoc.docscrape import NumpyDocString

import multiagentic

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from release_support import PACKAGES, is_ours, members


def parsed(thing: Any) -> NumpyDocString:
    return NumpyDocString(inspect.getdoc(thing) or "")


def entries(text: NumpyDocString, *sections: str) -> dict[str, Any]:
    """A section's entries by name. Several names may share one, as in ``low, high : float``."""
    listed = [entry for section in sections for entry in text[section]]
    return {name.strip(" \\*"): entry for entry in listed for name in entry.name.split(",")}


def vague(annotation: Any) -> bool:
    """``Any`` may stand for the values of a JSON object, and for an array's shape and type."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"\[str, (typing\.)?Any\]|(tuple|dtype)\[(typing\.)?Any(, \.\.\.)?\]", "", text)
    return bool(re.search(r"\bAny\b", text))


def parameter_faults(function: Callable[..., Any], text: NumpyDocString) -> Iterator[str]:
    described = entries(text, "Parameters", "Other Parameters")
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name in ("self", "cls") or name.startswith("_"):
            continue
        is_forwarded = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if vague(parameter.annotation):
            yield f"{name} is annotated with Any"
        if name not in described or not described[name].desc:
            yield f"Parameters lacks {name}"
        elif not is_forwarded and not described[name].type:
            yield f"{name} has no type"
        elif parameter.default is not parameter.empty:
            word = "optional|default" if parameter.default is None else "default"
            if not re.search(word, described[name].type):
                yield f"{name} does not state its default"
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        yield from (f"{name} is no parameter" for name in described if name not in parameters)


def function_faults(function: Callable[..., Any]) -> Iterator[str]:
    text, returned = parsed(function), inspect.signature(function).return_annotation
    if not text["Summary"] or not text["Summary"][0]:
        yield "it has no summary"
    yield from parameter_faults(function, text)
    if returned not in (None, "None") and not (text["Returns"] or text["Yields"]):
        yield "it has no Returns"
    if vague(returned):
        yield "it returns Any"


def class_faults(cls: type) -> Iterator[str]:
    text = NumpyDocString(inspect.cleandoc(cls.__doc__ or ""))
    if not cls.__doc__ or cls.__doc__.startswith(f"{cls.__name__}("):
        yield "it has no summary"
    if is_ours(cls.__init__) and not dataclasses.is_dataclass(cls):
        yield from parameter_faults(cls.__init__, text)
    described: dict[str, Any] = {}
    for owner in filter(is_ours, cls.__mro__):
        described |= entries(parsed(owner), "Attributes", "Parameters")
    for name in members(cls):
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, property | functools.cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            if not inspect.getdoc(getattr(cls, name)) and name not in described:
                yield f"{name} is not described"
            if vague(inspect.signature(getter).return_annotation):
                yield f"{name} returns Any"
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield from (f"{name}: {fault}" for fault in function_faults(getattr(cls, name)))
        elif name not in described or not described[name].type:
            yield f"Attributes lacks {name}"
        elif any(vague(inspect.get_annotations(one).get(name, "")) for one in cls.__mro__):
            yield f"{name} is annotated with Any"


def faults() -> Iterator[str]:
    for package in PACKAGES[1:]:
        for name in package.__all__:
            thing = getattr(package, name)
            found = list((class_faults if inspect.isclass(thing) else function_faults)(thing))
            if name in multiagentic.__all__ and not parsed(thing)["Examples"]:
                found.append("it has no Examples")
            yield from (f"{package.__name__}.{name}: {fault}" for fault in found)


if __name__ == "__main__":
    wanted = sys.argv[1:] or [""]
    found = [fault for fault in faults() if any(w in fault.partition(":")[0] for w in wanted)]
    for fault in found:
        print(fault)
    sys.exit(bool(found))
