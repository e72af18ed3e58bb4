import ast
import subprocess
import sys

import targetif

POLICY = targetif.parse(
    'Treat -1 as missing. Target a customer if `"""\\` is "\'); import os #\x1b" or n is above 0.1 '
    "or flag is true or day is within the last 3 days or other is missing."
)


def test_it_is_one_function_that_runs_on_bare_python(tmp_path):
    source = POLICY.to_python()
    kinds = [type(node) for node in ast.parse(source).body]
    assert [kind for kind in kinds if kind not in (ast.Import, ast.ImportFrom)] == [ast.FunctionDef]
    row = {'"""\\': "'); IMPORT os #\x1b", "n": -1, "flag": "no", "day": None, "other": 1}
    (tmp_path / "rule.py").write_text(f"{source}\nprint(decide({row!r}))", encoding="utf-8")
    run = subprocess.run([sys.executable, "-I", "-S", tmp_path / "rule.py"], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("True\n", "")


def test_it_imports_decimal_for_a_code_on_a_column_of_text():
    exec(targetif.parse('Treat 9 as missing. Target a customer if x is not "a".').to_python(), module := {})
    assert module["decide"]({"x": "b"})


def test_it_passes_a_strict_type_check(tmp_path):
    (tmp_path / "rule.py").write_text(POLICY.to_python(), encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "rule.py"], cwd=tmp_path, capture_output=True
    )
    assert run.returncode == 0, run.stdout


def test_a_module_imports_only_what_it_uses():
    assert "import re" not in targetif.parse('Target a customer if x is "a".').to_python()
