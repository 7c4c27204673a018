"""What the package offers, what it loads, and that its manual is true."""

import doctest
import importlib
import inspect
import io
import json
import pkgutil
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support import EXAMPLES, ROOT

import multiagentic as ma
from multiagentic.cli.app import app

PUBLIC = json.loads((ROOT / "tests/public.json").read_text())
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = [ma] + [
    importlib.import_module(found.name)
    for found in pkgutil.iter_modules(ma.__path__, "multiagentic.")
    if found.ispkg
]


@pytest.fixture(autouse=True)
def examples(own_folder):
    Path("examples").symlink_to(EXAMPLES)


def test_public_names():
    assert {p.__name__: sorted(p.__all__) for p in PACKAGES if p.__all__} == PUBLIC["names"]


@pytest.mark.parametrize("name", ma.__all__)
def test_optional_arguments_are_keyword_only(name):
    thing = getattr(ma, name)
    members = [m for k, m in inspect.getmembers(thing) if k == "__init__" or k[0] != "_"]
    for function in filter(inspect.isfunction, [thing, *members]):
        for argument in inspect.signature(function).parameters.values():
            assert argument.default is argument.empty or argument.kind is argument.KEYWORD_ONLY


def test_flags():
    flags = {
        name: sorted(flag for one in command.params for flag in one.opts if flag.startswith("-"))
        for name, command in typer.main.get_command(app).commands.items()
    }
    assert flags == PUBLIC["flags"]


@pytest.mark.parametrize("command", sorted({*PUBLIC["flags"]} - {"reproduce"}))
def test_the_example_in_each_help_works(cli, command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("q\n"))
    text = cli(command, "--help").out
    example = re.search("Example: multiagentic (.*?) (Arguments|Options):", text)
    done = cli(*shlex.split(example[1]))
    assert (done.status, done.err) == (0, "")
    assert done.out.endswith(".")


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_every_public_name_is_described(package):
    texts = {name: getattr(package, name).__doc__ or f"{name}(" for name in package.__all__}
    assert [name for name, text in texts.items() if text.startswith(f"{name}(")] == []


@pytest.mark.parametrize("line", PUBLIC["keys"])
def test_json_keys(cli, line):
    assert sorted(cli(*line.split(), "--json").json) == PUBLIC["keys"][line]


@pytest.mark.parametrize("arguments", [["--help"], ["value", "--help"]])
def test_nothing_heavy_loads(arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    code += "from multiagentic.cli.app import main; main()"
    loaded = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()
    assert "multiagentic.cli.value" in loaded
    assert not {"pymc", "arviz", "cvxpy", "ortools", "pgmpy", "numba", "pandas"} & set(loaded)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(cli, page):
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0
    text = page.read_text(encoding="utf-8")
    for line in re.findall(r"^multiagentic (.*)$", text, re.MULTILINE):
        assert cli(*shlex.split(line)).status == 0, line
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.name)
def test_examples(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert "failed" not in printed
    for picture in re.findall(r'savefig\("(.*?)"', script.read_text(encoding="utf-8")):
        assert Path(picture).stat().st_size
