"""Mutants of a module, made with mutmut's operators and put to work in memory. No file is ever changed.

mutmut's own runner passes over decorated functions, which would leave out every kernel.
"""

import __future__

import ast
import inspect
import sys
from pathlib import Path
from typing import NamedTuple

import libcst
from libcst.metadata import MetadataWrapper, PositionProvider, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators

# The others mostly put `None` in the place of a value, which mypy already refuses.
KINDS = {
    *("number", "name", "keyword", "operator", "operator.unary", "assignment.augmented", "if_expression"),
    *("string.wrap", "string.method.swap"),
}


class Mutant(NamedTuple):
    module: str
    owner: str
    """The function, method or constant that holds the change."""
    lines: range
    """From the start of the changed statement to the change."""
    name: str
    """The changed line, with the change between « and ». It stays the same when other lines move."""
    source: str

    def __str__(self):
        return f"{self.owner}: {self.name}"

    def activate(self):
        module = sys.modules[self.module]
        owners, scope = _owners(ast.parse(self.source)), dict(vars(module))
        # One constant may be made of another, so all are made anew.
        fresh = [node for name, node in owners if name == self.owner or (name + self.owner).isupper()]
        definition = fresh[0]
        definition.decorator_list = []
        flags = __future__.annotations.compiler_flag
        exec(compile(ast.Module(fresh, []), module.__file__, "exec", flags), scope)
        if self.owner.isupper():
            for name in filter(str.isupper, scope):
                rebind(name, getattr(module, name), scope[name])
            return
        function = module
        for name in self.owner.split("."):
            function = inspect.getattr_static(function, name)
        function = inspect.unwrap(getattr(function, "fget", function))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(function, part, getattr(scope[definition.name], part))


def own_modules():
    return [module for name, module in sys.modules.items() if name.startswith(("targetif.", "tests."))]


def rebind(name, old, new):
    for module in own_modules():
        if vars(module).get(name) is old:
            setattr(module, name, new)


def mutants_of(module):
    source = Path(module.__file__).read_text(encoding="utf-8")
    lines, tree = source.splitlines(keepends=True), ast.parse(source)
    owners = {line: name for name, node in _owners(tree) for line in range(node.lineno, node.end_lineno + 1)}
    statements = sorted({node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt)})
    wrapper = MetadataWrapper(libcst.parse_module(source))
    tight, wide = wrapper.resolve(PositionProvider), wrapper.resolve(WhitespaceInclusivePositionProvider)

    def offset(place):
        return sum(map(len, lines[: place.line - 1])) + place.column

    for node in _mutable(wrapper.module):
        for kind, name, operator in mutation_operators:
            if name not in KINDS or not isinstance(node, kind):
                continue
            for changed in operator(node):
                if (line := tight[node].start.line) in owners:
                    start, end = offset(wide[node].start), offset(wide[node].end)
                    mutated = source[:start] + wrapper.module.code_for_node(changed) + source[end:]
                    first = max(statement for statement in statements if statement <= line)
                    where = range(first, tight[node].end.line + 1)
                    yield Mutant(module.__name__, owners[line], where, _marked(source, mutated), mutated)


def _owners(tree):
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.{it.name}", it) for it in node.body if isinstance(it, ast.FunctionDef))
        elif isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if (name := ast.unparse(target).strip("()")).isupper():
                yield name, node


def _mutable(node):
    """Every node but annotations, the wording of errors, and the `strict` of a zip."""
    is_strict = isinstance(node, libcst.Arg) and node.keyword and node.keyword.value == "strict"
    if not (is_strict or isinstance(node, libcst.Annotation | libcst.Decorator | libcst.Raise)):
        yield node
        for child in node.children:
            yield from _mutable(child)


def _marked(old, new):
    same = min(len(old), len(new))
    start = next((at for at in range(same) if old[at] != new[at]), same)
    tail = next((at for at in range(same - start) if old[-1 - at] != new[-1 - at]), same - start)
    end = len(new) - tail
    before, after = new[:start].rpartition("\n")[2], new[end:].partition("\n")[0]
    return " ".join(f"{before[-30:]}«{new[start:end]}»{after[:20]}".split())
