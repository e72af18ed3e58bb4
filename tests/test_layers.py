import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import targetif
from tests.conftest import ROOT

PACKAGE = Path(targetif.__file__).parent
_TABLE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("\n## ")[0]
_NAMES = "".join(re.findall(r"^\| `.+? \|", _TABLE, re.M))
LAYERS = ["__version__", *re.findall(r"`(\w+)", _NAMES)]


def imports_that_run(tree):
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            continue
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        yield from imports_that_run(node)


def test_a_layer_imports_only_from_those_before_it():
    upward = []
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for name in imports_that_run(ast.parse(file.read_text())):
            package, _, rest = name.partition(".")
            if package == "targetif" and rest.partition(".")[0] not in LAYERS[: LAYERS.index(layer) + 1]:
                upward.append(f"{file.relative_to(PACKAGE)} imports {name}")
    assert upward == []


@pytest.mark.parametrize("name", targetif.__all__)
def test_every_public_name_loads(name):
    assert callable(getattr(targetif, name))


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, targetif; targetif.parse('Target everyone.'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "numba", "pyarrow", "rich", "sqlglot"} & set(loaded.split())
