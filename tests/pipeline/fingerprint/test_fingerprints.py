"""A fingerprint changes with whatever a function computes with, and with nothing else."""

import io
import multiprocessing
import os
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
import types

import numpy as np
import pytest

import seqfeed as sf
from seqfeed.pipeline.fingerprint.digest import Unfingerprintable, fingerprint

IMPORTS = """
import abc, collections, dataclasses, datetime, decimal, enum, functools, logging, operator, os
import pathlib, random, re, struct, threading, typing
import numpy as np
import seqfeed as sf
"""

# Each defines `f`, in which N is replaced by a number.
PROGRAMS = {
    "constant": "f = lambda x: x + N",
    "nested code": "f = lambda x: [y * N for y in x]",
    "set constant": "f = lambda x: x in {'a', 'b', 'c', 'N'}",
    "default": "def f(x, by=N): return x * by",
    "keyword default": "def f(x, *, by=N): return x * by",
    "keyword name": "f = lambda x: dict(aN=x)",
    "closure": "f = (lambda by: lambda x: x * by)(N)",
    "global in nested code": "K = N\nf = lambda x: [y * K for y in x]",
    "helper": "def g(x): return x + N\ndef f(x): return g(x)",
    "recursion": "def g(x): return f(x - N)\ndef f(x): return x and g(x)",
    "function attribute": "def f(x): return x * f.by\nf.by = N",
    "dynamic global": "K = N\nf = lambda x: globals()['K']",
    "partial": "f = functools.partial(np.clip, a_min=0, a_max=N)",
    "lru_cache": "@functools.lru_cache\ndef f(x): return x + N",
    "singledispatch": "@functools.singledispatch\ndef f(x): pass\nf.register(int, lambda x: N)",
    "vectorize": "f = np.vectorize(lambda x: x + N)",
    "itemgetter": "f = operator.itemgetter(N)",
    "builtin method": "f = {'a': N}.get",
    "bound method": "class A:\n def g(s): return s.k\na = A(); a.k = N; f = a.g",
    "base class": "class A(abc.ABC):\n def g(s): return N\nclass B(A):\n"
    " def __call__(s): return super().g()\nf = B()",
    "property": "class A:\n @property\n def k(s): return N\nf = A()",
    "cached property": "class A:\n @functools.cached_property\n def k(s): return N\nf = A()",
    "class method": "class A:\n k = N\n @classmethod\n def g(c): return c.k\nf = A.g",
    "static method": "class A:\n @staticmethod\n def g(): return N\nf = lambda: A.g()",
    "local class": "def f():\n class A:\n  k = N\n return A",
    "slots": "class A:\n __slots__ = ('k',)\nf = A(); f.k = N",
    "hidden state": "class A:\n def __getstate__(s): return {}\nf = A(); f.k = N",
    "dataclass": "@dataclasses.dataclass\nclass A:\n k: int | None\n"
    " s: typing.Any = frozenset('abc')\n t: list[int] = dataclasses.field(default_factory=list)\n"
    "f = A(N)",
    "made dataclass": "f = dataclasses.make_dataclass('A', [('k', int, N)])",
    "generic": "T = typing.TypeVar('T')\nclass A(typing.Generic[T]):\n k = N\nf = A[int]()",
    "namedtuple": "f = collections.namedtuple('A', 'a b')(0, N)",
    "enums": "class A(enum.Enum):\n a = 0; b = 'b'; c = N\nf = {A.a, A.b, A.c}",
    "set of cycles": "def a(): b(), c()\ndef b(): c(), a()\ndef c(): a(), N\nf = {a, b, c}",
    "cyclic list": "f = [N]; f += [f] * 100",
    "dict subclass": "class A(dict): pass\nf = A(k=N)",
    "set subclass": "class A(set): pass\nf = A('abcN')",
    "defaultdict": "f = collections.defaultdict(lambda: N)",
    "counter": "f = collections.Counter('a' * N)",
    "dict of sets": "f = {'a': {'x', 'y', ('z', N)}}",
    "pattern": "f = re.compile('a{N}').sub",
    "message class": "from google.protobuf import descriptor_pb2 as d, message_factory as m\n"
    "file = d.FileDescriptorProto(name='a', message_type=[{'name': 'A'}, {'name': 'BN'}])\n"
    "f = m.GetMessages([file])['A'].FromString",
    "path": "f = pathlib.Path('a/N')",
    "standard values": "f = datetime.date(2020, 1, N), decimal.Decimal(1), struct.Struct('i')",
    "array": "f = np.arange(12).reshape(3, 4).T * N",
    "array shape": "f = np.zeros(4).reshape(N, -1)",
    "object array": "f = np.array([{'a', 'b'}, 'N'], object)",
    "structured array": "f = np.array([(1, N)], np.dtype('i1,i8', align=True))",
    "masked array": "f = np.ma.masked_equal([1, 2], N)",
    "time scalar": "f = np.timedelta64(5, ' sm'[N])",
    "seeded generators": "f = np.random.default_rng(N), random.Random(0)",
    "global generators": "from random import random, choice\nfrom numpy.random import rand\n"
    "f = lambda: (random(), choice('a'), rand(N))",
    "logger and lock": "log, lock = logging.getLogger(__name__), threading.RLock()\n"
    "def f(x):\n with lock: log.info(__name__, N)",
    "ragged": "f = sf.Ragged.from_lengths([1, 2, 3], [N, 3 - N])",
    "padded": "f = sf.Padded([[0, 0]], [N])",
    "strings": "f = sf.Ragged.from_list([['a', 'N']]).values[1:]",
    "vocabulary": "f = sf.Vocabulary(['a', 'N']).lookup",
    "buckets": "f = sf.HashBuckets(N)",
    "subclass code": "class A(sf.Vocabulary):\n def __call__(s, c): return N\nf = A(['a'])",
    "subclass state": "class A(sf.HashBuckets): pass\nf = A(5); f.k = N",
    "speaks for itself": "rows = iter([])\nclass A:\n def __fingerprint__(s): return s.k\n"
    " def g(s): return next(rows)\nf = A(); f.k = N; f.rows = rows",
}


def defined(program, number=1, file="a.py"):
    variables = {"__name__": "program"}
    text = (IMPORTS + program).replace("None", "@@").replace("N", str(number))
    exec(compile(text.replace("@@", "None"), file, "exec"), variables)
    return variables["f"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_follows_what_is_computed_and_not_where_the_code_stands(name):
    program = PROGRAMS[name]
    first = fingerprint(defined(program))
    assert fingerprint(defined("\n\n# Moved.\n" + program, file="b/c.py")) == first
    assert fingerprint(defined(program, 2)) != first


def test_it_is_the_same_in_other_processes_with_other_hash_seeds():
    script = f"import runpy; m = runpy.run_path({__file__!r})\n"
    script += "for p in reversed(m['PROGRAMS'].values()): print(m['fingerprint'](m['defined'](p)))"
    command, environment = [sys.executable, "-c", script], os.environ | {"PYTHONHASHSEED": "7"}
    lines = subprocess.check_output(command, env=environment, text=True, timeout=60).split()
    here = {name: fingerprint(defined(program)) for name, program in PROGRAMS.items()}
    assert dict(zip(reversed(PROGRAMS), lines, strict=True)) == here


def test_values_that_only_look_alike_differ():
    values = [1, 1.0, True, "1", b"1", [1], (1,), {1}, frozenset({1}), {1: None}, np.int64(1), None]
    values += [np.int32(1), np.array(1), np.array([1]), 0.0, -0.0, ["a", "b"], ["ab"], [["a"], "b"]]
    values += [{"a": 1, "b": 2}, {"b": 2, "a": 1}, np.sin, np.cos, len, str.lower, str.upper, np]
    values += [lambda x: x + 1, lambda x: x - 1, lambda x: np.sin(x), lambda x: np.cos(x)]
    assert len(set(map(fingerprint, values))) == len(values)


def test_docstrings_unused_globals_and_memory_layout_do_not_count():
    documented = 'unused = iter([])\ndef f(x):\n "Adds."\n return x + 1'
    assert fingerprint(defined(documented)) == fingerprint(defined("def f(x): return x + 1"))
    array = np.arange(6).reshape(2, 3)
    assert fingerprint([array, array]) == fingerprint([array.copy(), np.asfortranarray(array)])


@pytest.mark.parametrize("name", ["lru_cache", "singledispatch", "vectorize", "buckets"])
def test_calling_a_function_does_not_change_it(name):
    function = defined(PROGRAMS[name])
    before = fingerprint(function)
    function(3)
    assert fingerprint(function) == before


@pytest.mark.parametrize(
    ("program", "whole"),
    [
        ("import own.text\nf = lambda: own.text.clean()", False),
        ("from own import text\nf = (lambda m: lambda: m.clean())(text)", False),
        ("def f():\n import own.text\n return own.text.clean()", False),
        ("def f():\n import own.text as t\n return [t.clean() for _ in 'a']", False),
        ("def f():\n from own.text import WIDTH, clean\n return clean()", False),
        ("def f():\n from own import text\n return text.clean()", False),
        ("from own import text\nf = lambda name: getattr(text, name)()", True),
    ],
)
def test_the_used_attributes_of_own_modules_count(program, whole, tmp_path, monkeypatch):
    def with_module(used, unused):
        folder = tmp_path / f"{used}-{unused}" / "own"
        folder.mkdir(parents=True)
        text = f"WIDTH = 0\nK = {used}\nOTHER = {unused}\ndef clean(): return K"
        (folder / "text.py").write_text(text)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(folder.parent)
            try:
                return fingerprint(defined(program))
            finally:
                del sys.modules["own"], sys.modules["own.text"]

    first = with_module(1, 1)
    assert with_module(2, 1) != first
    assert (with_module(1, 2) != first) == whole


def test_a_library_counts_by_its_version_and_is_not_imported(tmp_path):
    def installed(version, code):
        site = tmp_path / f"{version}-{code}" / "site-packages"
        (info := site / f"shelf-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: shelf\nVersion: {version}\n")
        (site / "shelf.py").write_text(f"raise SystemExit({code})")
        sys.path.insert(0, str(site))
        try:
            return fingerprint(defined("def f():\n import shelf\n return shelf.g()"))
        finally:
            sys.path.remove(str(site))

    assert installed("1.0", 1) == installed("1.0", 2) != installed("1.1", 1)


def test_the_environment_variables_that_are_named_count(monkeypatch):
    function = defined("f = lambda: os.environ.get('CASE')")
    first = fingerprint(function)
    monkeypatch.setenv("UNRELATED", "1")
    assert fingerprint(function) == first
    monkeypatch.setenv("CASE", "upper")
    assert fingerprint(function) != first


def test_stateful_things_are_refused_unless_lenient():
    database, (left, right) = sqlite3.connect(":memory:"), multiprocessing.Pipe()
    with open(__file__) as file, socket.socket() as unconnected, left, right:
        things = [file, unconnected, database, left, (x for x in "a"), iter([1]), io.StringIO()]
        for thing in [*things, threading.local(), np.frompyfunc(abs, 1, 1)]:
            with pytest.raises(Unfingerprintable, match=type(thing).__name__):
                fingerprint([thing])
            assert fingerprint([thing, 1], lenient=True) != fingerprint([thing, 2], lenient=True)
    database.close()
    assert fingerprint(iter([1]), lenient=True) == fingerprint(iter([2]), lenient=True)


def test_the_error_says_how_the_thing_was_reached():
    program = """
        class Store: pass
        store = Store()
        store.parts = {"rows": (x for x in "a")}
        def find(): return store
        def f(): return find()
    """
    with pytest.raises(Unfingerprintable) as caught:
        fingerprint(defined(textwrap.dedent(program)))
    assert str(caught.value) == (
        "cannot fingerprint an object of type generator, reached through the function f -> "
        "global 'find' -> global 'store' -> .parts -> ['rows']: it has no stable content"
    )


def test_deep_and_densely_linked_objects_are_walked_once():
    def graph(last):
        nodes = [types.SimpleNamespace(number=0) for _ in range(1500)]
        for at, node in enumerate(nodes):
            node.links = [nodes[(at + step) % len(nodes)] for step in (1, 2, -1)]
        nodes[-1].number = last
        return nodes[0]

    assert fingerprint(graph(1)) == fingerprint(graph(1)) != fingerprint(graph(2))


def assert_told_apart(makers):
    digests = [fingerprint(make(n)) for make in makers for n in (1, 2)]
    assert len(set(digests)) == len(digests)
    assert [fingerprint(make(1)) for make in makers] == digests[::2]


def test_tables_count_by_their_values():
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    assert_told_apart(
        [
            lambda n: pd.DataFrame({"a": [0.5, n], "b": ["x", None]}),
            lambda n: pd.DataFrame({"a": [0]}, index=pd.MultiIndex.from_tuples([("a", n)])),
            lambda n: pd.Series([2**60 + n, None], dtype="Int64"),
            lambda n: pd.Series(["a", str(n)], dtype="category"),
            lambda n: pd.Series([[n], {"a"}]),
            lambda n: pd.Series([0], name=n),
            lambda n: pd.date_range("2020", periods=n, tz="UTC"),
            lambda n: pa.table({"a": [[1], [n]]}),
            lambda n: pa.record_batch({"a": [n]}),
            lambda n: pa.array(["a", "b", "c"]).slice(n, 1),
            lambda n: pa.array([str(n)]).dictionary_encode(),
        ]
    )
    assert fingerprint(pa.chunked_array([[1], [2]])) == fingerprint(pa.chunked_array([[1, 2]]))


def test_tensors_and_layers_count_by_their_values():
    torch = pytest.importorskip("torch")

    def layer(n):
        made = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.constant_(made.weight, n)
        return torch.nn.Sequential(made, torch.nn.ReLU())

    assert_told_apart(
        [
            lambda n: torch.tensor(n, dtype=torch.bfloat16),
            lambda n: torch.arange(6).reshape(2, 3)[:1, n],
            lambda n: torch.zeros(0, n),
            lambda n: torch.eye(2).mul(n).to_sparse(),
            lambda n: torch.no_grad()(lambda x: torch.add(x, n)),
            lambda n: (torch.add, torch.float32, n),
            layer,
        ]
    )


def test_tokenizers_count_by_definition_and_options_whether_used_or_not():
    tokenizers = pytest.importorskip("tokenizers")

    def native(n):
        return tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1, str(n): 2}, "?"))

    assert_told_apart(
        [native, lambda n: sf.Tokenizer(native(n)), lambda n: sf.Tokenizer(native(1), max_length=n)]
    )
    tokenizer = sf.Tokenizer(native(1))
    before = fingerprint(tokenizer)
    tokenizer.lookup(tokenizer(["a"]))
    assert fingerprint(tokenizer) == before


@pytest.mark.slow
def test_a_transformers_tokenizer_is_the_same_after_a_call_that_pads():
    tokenizers, transformers = map(pytest.importorskip, ("tokenizers", "transformers"))

    def make(n):
        model = tokenizers.models.WordLevel({"?": 0, "1": 1, "2": 2}, "?")
        return transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizers.Tokenizer(model), pad_token=str(n)
        )

    used = make(1)
    used(["1"], padding=True, truncation=True, max_length=3)
    assert fingerprint(used) == fingerprint(make(1)) != fingerprint(make(2))
