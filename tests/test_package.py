"""The installed package is whole, and the examples in its docstrings run."""

import ast
import doctest
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import salfuse

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
MODULES = {
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]): path
    for package, folder in SETUP["package-dir"].items()
    for path in sorted((ROOT / folder).rglob("*.py"))
}
WITH_EXAMPLES = [name for name, path in MODULES.items() if b">>> " in path.read_bytes()]


def test_every_package_is_installed():
    found = {name.removesuffix(".__init__") for name in MODULES if name.endswith(".__init__")}
    assert found == set(SETUP["packages"])


def test_no_reordered_kernel_has_a_power_whose_digits_depend_on_what_was_compiled_first():
    nodes = [node for path in MODULES.values() for node in ast.walk(ast.parse(path.read_bytes()))]
    kernels = {
        node.name: any(isinstance(part, ast.Pow) for part in ast.walk(node))
        for node in nodes
        if {"vectorised", "inlined"} & set(map(ast.unparse, getattr(node, "decorator_list", ())))
    }
    assert "_fit" in kernels
    assert not [name for name, has_power in kernels.items() if has_power]


def test_the_citation_is_of_this_version():
    citation = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\nversion: {salfuse.__version__}\n" in citation


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_in_docstrings_run(name, tmp_path, monkeypatch):
    if name == "salfuse.api.tempsal":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    assert result.attempted
    assert not result.failed
