"""The tests run with more packages than users have, which would hide a forgotten requirement."""

import ast
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
# StarDist's own base library, which comes with it.
IMPLIED = {"csbdeep", "deeptrack_e2e"}


def imported():
    for path in (
        path for folder in ("deeptrack_e2e", "cli", "zoo") for path in (ROOT / folder).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_imported_package_is_asked_for():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", "utf-8")
    lists = [setup["options"]["install_requires"], *setup["options.extras_require"].values()]
    asked = {canonicalize_name(Requirement(line).name) for text in lists for line in text.split("\n") if line}
    providers = packages_distributions()
    packages = {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names - IMPLIED
    assert "numpy" in packages
    assert not {
        name for name in packages if not asked & {*map(canonicalize_name, providers.get(name, [name]))}
    }
