"""The rules of plain code that ruff does not have. Arguments narrow the report to those paths."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ("toolkit", "models", "solvers")
LONGEST_COMMAND = 60  # lines of one function in cli/
# Members of named tuples and of other libraries, which are public in spite of the underscore.
FOREIGN = {"_asdict", "_fields", "_replace"}

Fault = tuple[Path, int, str]


def files(*folders: str) -> list[Path]:
    return [
        path.relative_to(ROOT) for one in folders for path in sorted(ROOT.glob(f"{one}/**/*.py"))
    ]


def package_of(path: Path) -> tuple[str, ...]:
    """``toolkit/credit``, ``models/games`` and ``solvers`` are each one package."""
    return path.parts[:1] if path.parts[0] == "solvers" else path.parts[:2]


def is_condition(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    if isinstance(node, ast.Call):
        node = node.func
    name = getattr(node, "id", None) or getattr(node, "attr", "")
    is_test = re.match(r"_?(is|has)_|(bool|any|all|hasattr|isinstance|ok)$", name)
    return isinstance(node, ast.Compare | ast.BoolOp) or bool(is_test)


def is_repeated_by_a_condition(one: ast.expr, other: ast.expr) -> bool:
    is_text = isinstance(one, ast.Constant) and isinstance(one.value, str)
    if isinstance(one, ast.JoinedStr) or (is_text and len(ast.literal_eval(one)) > 1):
        return True
    return (is_text or isinstance(one, ast.List | ast.Tuple)) and is_condition(other)


def unplain(path: Path, text: str, tree: ast.Module) -> Iterator[Fault]:
    for number, line in enumerate(text.splitlines(), 1):
        if re.search(r"# *fmt: *(skip|off)", line):
            yield path, number, "leave the layout to the formatter"
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "locals":
            yield path, node.lineno, "name the arguments that are passed on"
        if path.parts[0] not in SOURCE:
            continue
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            sides = [(node.left, node.right), (node.right, node.left)]
            if any(is_repeated_by_a_condition(*pair) for pair in sides):
                yield path, node.lineno, "write a conditional, not a product with a boolean"
        is_command = isinstance(node, ast.FunctionDef) and "cli" in path.parts
        if is_command and node.end_lineno - node.lineno >= LONGEST_COMMAND:
            yield path, node.lineno, "a command parses, calls and prints; split this one"


def is_on_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"


def private_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif is_on_self(node) and isinstance(node.ctx, ast.Store):
            yield node.attr


def trespasses(trees: dict[Path, ast.Module]) -> Iterator[Fault]:
    """Uses of a private name that the file's own package does not define."""
    own = defaultdict(set)
    for path, tree in trees.items():
        own[package_of(path)].update(private_names(tree))
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and not is_on_self(node):
                used = [node.attr]
            elif isinstance(node, ast.ImportFrom):
                used = [alias.name for alias in node.names if alias.name != "_kernels"]
            else:
                continue
            for name in used:
                is_private = re.match("_[^_]", name) and name not in FOREIGN
                if is_private and name not in own[package_of(path)]:
                    yield path, node.lineno, f"{name} is private to another package"


def reused_class_names(trees: dict[Path, ast.Module]) -> Iterator[Fault]:
    places = defaultdict(list)
    for path, tree in trees.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and "cli" not in path.parts:
                places[node.name].append((path, node.lineno))
    for name, found in places.items():
        for path, line in found if len(found) > 1 else ():
            yield path, line, f"{len(found)} classes are named {name}"


def faults() -> Iterator[Fault]:
    trees = {}
    for path in files(*SOURCE, "tests", "benchmarks", "examples"):
        text = (ROOT / path).read_text(encoding="utf-8")
        tree = ast.parse(text)
        yield from unplain(path, text, tree)
        if path.parts[0] in SOURCE:
            trees[path] = tree
    yield from trespasses(trees)
    yield from reused_class_names(trees)


if __name__ == "__main__":
    wanted = tuple(sys.argv[1:] or [""])
    found = sorted({fault for fault in faults() if str(fault[0]).startswith(wanted)})
    for path, line, advice in found:
        print(f"{path}:{line}: {advice}")
    sys.exit(bool(found))
