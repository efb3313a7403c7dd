"""What import-linter and ruff cannot hold of the design, and what the package ships and loads."""

import ast
import re
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest
from stores import busy_cluster, record

import clew
from clew.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
FOLDERS = list(SETUPTOOLS["package-dir"].values())


def nodes(folder, kinds):
    for path in sorted((ROOT / folder).rglob("*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, kinds))


@pytest.mark.slow
@pytest.mark.parametrize("folder", FOLDERS)
def test_no_module_imports_anothers_underscore_names(folder):
    """The modules of api/ have one so that they stay out of `clew`'s public names, and may import each other."""
    for path, node in nodes(folder, ast.Import | ast.ImportFrom):
        module = "" if folder == "api" else getattr(node, "module", None) or ""
        for alias in node.names:
            assert not re.search(r"\._(?!_|typeshed\b)", f".{module}.{alias.name}"), f"{path}:{node.lineno}"


def test_core_calls_nothing_impure():
    for path, call in nodes("core", ast.Call):
        assert getattr(call.func, "id", None) not in {"open", "print", "input", "hash", "id"}, f"{path}:{call.lineno}"
        assert getattr(call.func, "attr", None) not in {"now", "utcnow", "today"}, f"{path}:{call.lineno}"


def test_every_source_file_is_packaged():
    """But for the page's types, which only tsc reads."""
    patterns = ["*.py", "*.d.ts", *SETUPTOOLS["package-data"]["*"]]
    for folder in FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
                assert any(fnmatch(path.name, pattern) for pattern in patterns), path


def test_every_public_name_loads():
    assert all(getattr(clew, name).__doc__ for name in clew.__all__)


def test_every_public_member_is_documented(tmp_path):
    """docs/reference/python.md is written from these docstrings."""
    record(tmp_path / "a.db", busy_cluster())
    store = clew.open(tmp_path / "a.db")
    for instance in (store, store.state(), store.debug()):
        kind = type(instance)
        assert [name for name in vars(instance) if name[0] != "_" and f"`{name}`" not in kind.__doc__] == []
        assert [name for name, member in vars(kind).items() if name[0] != "_" and not member.__doc__] == []


def loaded_by(*arguments, first=""):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from clew.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", f"{first}\n{script}", *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    modules = ", ".join({f"clew.cli.{entry.partition(':')[0]}" for entry, _ in COMMANDS.values()})
    heavy = {"msgspec", "sqlite3", "rich", "pydantic", "transitions"}
    assert not heavy & loaded_by("--help", first=f"import {modules}")


def test_reading_loads_neither_pydantic_nor_sqlite_utils(tmp_path):
    record(tmp_path / "a.db", busy_cluster())
    assert not {"pydantic", "sqlite_utils"} & loaded_by("queues", str(tmp_path / "a.db"), "--at", "@20")


def parts_of(modules, *packages):
    return {name for name in modules if f"{name}.".startswith(tuple(f"{package}." for package in packages))}


def test_a_reading_command_loads_only_its_own_layers(tmp_path):
    store = tmp_path / "a.db"
    record(store, busy_cluster())
    writers = (
        "clew.ingest",
        "clew.simulate",
        "clew.explain",
        "clew.web",
        "clew.replay.writing.recorder",
        "httpx",
        "rich",
    )
    unused = (
        "transitions",
        "hashlib",
        "clew.core.inference.checkpoints",
        "clew.core.inference.debug",
        "clew.core.inference.node_managers",
        "clew.core.observations",
        "clew.core.rm.effects",
        "clew.core.scheduler.fair.scheduler",
        "clew.events.commands",
    )
    assert parts_of(loaded_by("queues", str(store), "--at", "@20"), *writers, *unused) == set()
    replaying = "clew.core.inference", "clew.core.config.capacity"
    assert parts_of(loaded_by("sql", str(store), "SELECT 1"), *writers, *unused, *replaying) == set()


LATE_STEPS = """
from clew.core.fold.apply import apply
from clew.core.fold.effects import inferred, shared
from clew.core.inference.effects import USUAL_TYPES
from clew.core.state.cluster import Cluster

def steps():
    return {(kind, step) for (_, kind), some in [*inferred.steps.items(), *shared.steps.items()] for step in some}

usual, cluster = steps(), Cluster()
apply(cluster, 1, 1, "rm.active", None, {})
assert steps() == usual
apply(cluster, 2, 1, "nm.launched", None, {})
assert cluster.known.details
assert {kind for kind, _ in steps() - usual}.isdisjoint(USUAL_TYPES | {kind for kind, _ in usual})
"""


def test_steps_that_load_late_apply_to_their_first_event_and_to_no_usual_one():
    subprocess.run([sys.executable, "-c", LATE_STEPS], check=True)
