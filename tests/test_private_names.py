"""No package reaches into another's objects, and dependencies' private names are still there."""

import ast
import importlib.util
import re
from collections import defaultdict
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "seqfeed"

# Each of our files that needs private names of a dependency, and the file that defines them.
BORROWED = {
    "pipeline/agreement.py": {"torch/distributed/distributed_c10d.py": "_get_default_store"},
    "ray/datasource.py": {"ray/data/datasource/datasource.py": "_projection_map"},
    "storage/object_store.py": {"s3fs/core.py": "_lsdir"},
    "storage/uploads.py": {"fsspec/spec.py": "_upload_chunk"},
    "torch/fit_loop.py": {
        "lightning/pytorch/loops/fit_loop.py": "_combined_loader _combined_loader_states_to_load"
    },
    "torch/iterable_dataset.py": {
        "torch/utils/data/dataloader.py": "_dataset _index_sampler _num_yielded"
    },
    "torch/masks.py": {"torch/_C/_VariableFunctions.pyi": "_assert_async"},
    "torch/prepared.py": {"accelerate/state.py": "_add_dataloader _remove_dataloader"},
    "torch/tensors.py": {
        "torch/nested/_internal/nested_tensor.py": "_maybe_max_seqlen _maybe_min_seqlen",
        "torch/utils/_pytree.py": "_register_namedtuple",
    },
    "torch/trainer.py": {
        "transformers/trainer.py": "_get_collator_with_removed_columns _get_dataloader "
        "_save_checkpoint"
    },
}
# Python documents these, despite their underscores.
DOCUMENTED = {"_asdict", "_exit", "_field_defaults", "_fields", "_getframe", "_make", "_replace"}


def private_names(path):
    """Return the names that a file defines, and the private ones that it reads off others."""
    defined, used = set(), set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self" | "cls") | ast.Call(ast.Name("super"))):
                pass
            case ast.Attribute(_, name) if re.fullmatch("_[^_].*(?<!_)", name):
                used.add(name)
    return defined, used - DOCUMENTED


def test_private_names_stay_within_their_package():
    files = {p.relative_to(SOURCE).as_posix(): private_names(p) for p in SOURCE.rglob("*.py")}
    own = defaultdict(set)
    for file, (defined, _) in files.items():
        own[file.split("/")[0]] |= defined
    strays = {}
    for file, (_, used) in files.items():
        allowed = own[file.split("/")[0]] | set(" ".join(BORROWED.get(file, {}).values()).split())
        if not file.startswith("pipeline/"):  # Use pipeline/access.py.
            allowed -= {"_run", "_stage"}
        if used - allowed:
            strays[file] = used - allowed
    assert strays == {}


@pytest.mark.parametrize("ours", BORROWED)
def test_a_dependency_still_has_the_private_names_that_we_need(ours):
    for theirs, names in BORROWED[ours].items():
        package, _, inner = theirs.partition("/")
        if not (spec := importlib.util.find_spec(package)):
            pytest.skip(f"{package} is not installed")
        for file in Path(spec.origin).parent / inner, SOURCE / ours:
            assert set(names.split()) - set(re.findall(r"\w+", file.read_text("utf-8"))) == set()
