"""Names of files, and of variables and rows.

A written file holds only names that any solver reads. A comment gives the original of each name
that had to change, and the reader puts it back.
"""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from multiagentic.solvers.errors import InputError
from multiagentic.solvers.formats.lp import KEYWORDS

OBJECTIVE = "obj"

_LONGEST_NAME = 200
_RESERVED = {
    *KEYWORDS,
    *["free", "subject", "such", "lazy", "user", "int", OBJECTIVE],
    *["name", "objsense", "objname", "rows", "columns", "rhs", "ranges", "endata", "bnd"],
    *["qsection", "qcmatrix", "csection", "qmatrix", "quadobj"],
}
_RENAMING = re.compile(r'^[*\\] The (variable|row) (\S+) is named ("(?:[^"\\\n]|\\.)*")$', re.M)


def file_format(path: Path) -> tuple[str, bool]:
    """``mps`` or ``lp``, and whether the file is compressed."""
    match = re.search(r"\.(mps|lp)(\.gz)?$", path.name.lower())
    if match is None:
        raise InputError(f"{path}: a program's file name must end in .mps, .lp, .mps.gz or .lp.gz")
    return match[1], match[2] is not None


def portable_names(names: Sequence[Hashable], prefix: str, form: str) -> list[str]:
    """Distinct names with no spaces or keywords, and in LP format no operators."""
    forbidden = re.compile(r"[\s\x00-\x1f]" if form == "mps" else r"[^A-Za-z0-9_.]")
    portable: dict[str, None] = {}
    for index, name in enumerate(names):
        word = forbidden.sub("_", str(name))[:_LONGEST_NAME]
        lowered = word.lower()
        if not word[:1].isalpha() or lowered in _RESERVED or lowered.startswith(("inf", "nan")):
            word = prefix + word
        while word in portable:
            word += f"_{index}"
        portable[word] = None
    return list(portable)


def renamings(kind: str, names: Sequence[Hashable], portable: Sequence[str]) -> Iterator[str]:
    """The text of the comments; ``kind`` is ``variable`` or ``row``."""
    for name, word in zip(names, portable, strict=False):
        if str(name) != word and len(str(name)) <= _LONGEST_NAME:
            yield f"The {kind} {word} is named {json.dumps(str(name), ensure_ascii=False)}"


def original_names(text: str, kind: str, names: list[str]) -> list[str]:
    """``names`` as they were before ``text`` was written, if that leaves them distinct."""
    try:
        originals = {
            word: json.loads(name) for what, word, name in _RENAMING.findall(text) if what == kind
        }
    except ValueError:
        return names
    restored = [originals.get(name, name) for name in names]
    return restored if len(set(restored)) == len(names) else names
