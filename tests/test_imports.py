"""Imports run one way."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = "deeptrack_e2e"
KERAS = {"_tensorflow", "keras", "tensorflow", "spektral"}


def imports(at_load):
    """For each part of the package, the other parts and the libraries that it imports."""
    found = defaultdict(set)
    for path in (path for folder in (PACKAGE, "cli", "zoo") for path in (ROOT / folder).rglob("*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        part, tree = parts[parts[0] == PACKAGE], ast.parse(path.read_text("utf-8"))
        # The zoo's recipes and the training jobs are programs, which use the whole library.
        part = "programs" if "jobs" in parts or (part == "zoo" and path.stem != "__init__") else part
        for node in tree.body if at_load else ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (f"{prefix}{alias.name}".removeprefix(f"{PACKAGE}.") for alias in node.names)
                found[part] |= {name.split(".")[0] for name in names} - {part}
    return found


def test_no_parts_load_each_other():
    found = imports(at_load=True)
    del found["programs"]
    order = list(TopologicalSorter(found).static_order())
    assert order.index("tracks") < order.index("linking") < order.index("inference") < order.index("models")
    assert {"cli", "zoo"} <= set(found)


def test_nothing_imports_the_commands():
    assert [part for part, used in imports(at_load=False).items() if "cli" in used] == []


def test_only_the_networks_import_keras():
    users = {part for part, used in imports(at_load=False).items() if used & KERAS}
    assert users == {"_tensorflow", "layers", "models", "training", "programs"}
    loaders = {
        part for part, used in imports(at_load=True).items() if used & {"layers", "models", "training"}
    }
    assert loaders <= {"models", "training", "programs"}
