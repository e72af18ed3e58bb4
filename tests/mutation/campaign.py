"""Try every mutant of some modules: `python -m tests.mutation.campaign NAME [WORDS...]`.

The tests run once, to learn which of them reach each line. Each mutant then gets a fork of that process,
and faces those tests until one fails. With WORDS, only the mutants whose printed name holds one are tried.
"""

import gc
import importlib
import os
import resource
import signal
import sys
import time
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import coverage
import numba
import pytest
from _pytest.runner import runtestprotocol
from numba.core.extending import _Intrinsic

from tests.mutation.mutants import mutants_of, own_modules, rebind

ROOT = Path(__file__).parents[2]
EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text(encoding="utf-8"))


class Campaign(NamedTuple):
    modules: list[str]
    tests: list[str]


_SHAPES = ["compiler.truth_tables", "compiler.sentence_shapes"]


def _compiler():
    files = sorted((ROOT / "targetif" / "compiler").rglob("[!_]*.py"))
    names = [".".join(file.relative_to(ROOT / "targetif").with_suffix("").parts) for file in files]
    return [name for name in names if name not in _SHAPES and ".proofs." not in name]


def _optimizer(*names):
    return [f"search.optimizer.{name}" for name in names]


_FOLDER = "tests/search/optimizer"
_PROMISES = [f"tests/promise/test_{name}.py" for name in ("never", "engines", "stored_policies")]
_EVENTS = [
    "tests/grammar/test_events.py",
    "tests/runtime/events",
    "tests/runtime/test_lottery.py",
]
_KERNEL_TESTS = [f"{_FOLDER}/test_exact_kernels.py"]
_SHAPE_TESTS = [
    "the_class_is_every_formula_of_and_and_or_with_a_checklist_at_most",
    "a_group_of_three_may_follow_an_xor",
    "groups_make_the_known_number_of_read_once_formulas",
    "each_form_is_worded_as_its_table_says",
    "blanket_sentences_and_shapes_are_ranked",
    "operators_are_checked_and_put_in_order",
    "sentences_and_classes_are_put_in_words",
]
CAMPAIGNS = {
    "compiler": Campaign(_compiler(), ["tests/compiler", "tests/cli/test_compile.py", *_PROMISES, *_EVENTS]),
    "exact": Campaign(
        [*_SHAPES, *_optimizer("exact", "sieve", "forms", "problem")],
        [
            *_KERNEL_TESTS,
            f"{_FOLDER}/test_exact_parts.py",
            *(f"{_FOLDER}/test_shapes.py::test_{name}" for name in _SHAPE_TESTS),
            "tests/compiler/test_vc_bounds.py",
            f"{_FOLDER}/test_limits_and_arms.py::test_exact_search_with_arms_stops_at_three_clauses",
        ],
    ),
    "best_form": Campaign(_optimizer("best_form"), _KERNEL_TESTS),
    "triple_scan": Campaign(_optimizer("triple_scan"), _KERNEL_TESTS),
    "sums": Campaign(_optimizer("sums"), _KERNEL_TESTS),
}
# The rest need a server, would not survive a fork, or differ only in how the runtime reads a table.
BACKENDS = ("arrow", "decide_one", "tree", "python", "duckdb", "sqlite")
# These need a server or a device, or start a process that would not hold the mutant.
_LEFT_OUT = (
    "not (spark or postgres or mysql or test_search or cuda "
    "or strict_type_check or bare_python or load_no_array or tables_and_files or grocer)"
)
_SPARE_MEMORY = 2**31


def interpret(modules):
    """Run these modules' kernels as plain Python, and every kernel that calls one.

    So a mutant needs no compiling, and no cached machine code can hide it. Other kernels stay compiled.
    """
    kernels = {
        kernel.__name__: kernel
        for module in own_modules()
        for kernel in vars(module).values()
        if isinstance(kernel, numba.core.dispatcher.Dispatcher)
    }
    pending = [name for name, kernel in kernels.items() if sys.modules[kernel.__module__] in modules]
    while pending:
        if kernel := kernels.pop(name := pending.pop(), None):
            pending += [other for other in kernels if name in kernels[other].py_func.__code__.co_names]
            rebind(name, kernel, kernel.py_func)
            for used in kernel.py_func.__code__.co_names:
                if isinstance(operation := kernel.py_func.__globals__.get(used), _Intrinsic):
                    kernel.py_func.__globals__[used] = _callable(operation)


def _callable(operation):
    return numba.njit(lambda *arguments: operation(*arguments))


class Runner:
    """A pytest plugin that takes over the loop over tests."""

    def __init__(self, campaign, words):
        self.campaign, self.words = campaign, words
        self.seconds = {}
        self.faults = []

    def pytest_sessionstart(self):
        if "tests/compiler" in self.campaign.tests:
            backends = importlib.import_module("tests.compiler.backends").BACKENDS
            for name in [name for name in backends if name.removesuffix(" with types") not in BACKENDS]:
                del backends[name]

    def pytest_runtestloop(self, session):
        assert session.items and not session.testsfailed, "the tests could not be collected"
        self.modules = [importlib.import_module(f"targetif.{name}") for name in self.campaign.modules]
        interpret(self.modules)
        reached = self.trace(session.items)
        gc.freeze()  # Or the collector would copy every page into each fork.
        self.control(session.items)
        for name, module in zip(self.campaign.modules, self.modules, strict=True):
            self.try_module(name, module, session.items, reached.contexts_by_lineno(module.__file__))
        return True

    def passes(self, test):
        for module in self.modules:
            for function in vars(module).values():
                getattr(function, "cache_clear", int)()
        return not any(report.failed for report in runtestprotocol(test, log=False))

    def trace(self, tests):
        tracer = coverage.Coverage(data_file=None, include=[module.__file__ for module in self.modules])
        with tracer.collect():
            for number, test in enumerate(tests):
                tracer.switch_context(str(number))
                start = time.process_time()
                assert self.passes(test), f"{test.nodeid} fails without any mutant"
                self.seconds[number] = time.process_time() - start
        return tracer.get_data()

    def control(self, tests):
        """If unchanged code fails in a fork, every kill means nothing."""
        module = self.modules[0]
        source = Path(module.__file__).read_text(encoding="utf-8")
        failure = self.first_failure(next(mutants_of(module))._replace(source=source), tests, self.seconds)
        assert failure is None, f"{tests[failure].nodeid} fails in a fork without any mutant"

    def try_module(self, name, module, tests, reached):
        listed = {mutant for group in EQUIVALENT.get(name, {}).values() for mutant in group}
        mutants = list(mutants_of(module))
        names = {*map(str, mutants), *(mutant.owner for mutant in mutants)}
        self.faults += [f"{name} has no mutant {gone}" for gone in listed - names]
        chosen = [it for it in mutants if any(word in f"{name} {it}" for word in self.words or [""])]
        tried = [mutant for mutant in chosen if listed.isdisjoint([str(mutant), mutant.owner])]
        killers, survivors, start = defaultdict(list), [], sum(os.times()[:4])
        for mutant in tried:
            numbers = {int(number) for line in mutant.lines for number in reached.get(line, ())}
            # A test that has killed a mutant of the same function is likely to kill this one.
            order = sorted(
                numbers or (self.seconds if mutant.owner.isupper() or _is_default(mutant) else ()),
                key=lambda it: self.seconds[it] / (1 + 20 * killers[mutant.owner].count(it)),
            )
            if (killer := self.first_failure(mutant, tests, order)) is None:
                survivors.append(f"{name} {mutant}")
            else:
                killers[mutant.owner].append(killer)
        self.faults += survivors
        counts = f"{len(tried) - len(survivors)} killed, {len(chosen) - len(tried)} equivalent"
        seconds = sum(os.times()[:4]) - start
        print(f"{name}: {counts}, {len(survivors)} survived, in {seconds:.0f} s", flush=True)
        print("".join(f"    {survivor}\n" for survivor in survivors), end="", flush=True)

    def first_failure(self, mutant, tests, order):
        """The test that fails, crashes or runs far too long under the mutant, if any does."""
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                size = resource.getpagesize() * int(Path("/proc/self/statm").read_text().split()[0])
                resource.setrlimit(resource.RLIMIT_AS, (size + _SPARE_MEMORY,) * 2)
                os.write(writer, f"{[*order, 0][0]} ".encode())
                mutant.activate()
                for number in order:
                    os.write(writer, f"{number} ".encode())
                    signal.setitimer(signal.ITIMER_PROF, 1 + 4 * self.seconds[number])
                    assert self.passes(tests[number])
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writer)
        with os.fdopen(reader) as begun:
            last = int(begun.read().split()[-1])
        return last if os.waitpid(child, 0)[1] else None


def _is_default(mutant):
    """A default value is on a line that runs at import, before any test."""
    return mutant.source.splitlines()[mutant.lines.start - 1].lstrip().startswith("def ")


def main(name, *words):
    os.environ["NUMBA_NUM_THREADS"] = "1"
    runner = Runner(CAMPAIGNS[name], words)
    options = ["-qq", "--tb=no", "--assert=plain", "--capture=sys", "-p", "no:cacheprovider", "-k", _LEFT_OUT]
    # Hypothesis draws constants from the source, so what it happens to kill would change with every edit.
    options += ["-m", "not (slow or hypothesis)", "-p", "no:faulthandler"]
    status = pytest.main([*options, *runner.campaign.tests], [runner])
    print(*(fault for fault in runner.faults if " has no mutant " in fault), sep="\n")
    return status or bool(runner.faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
