"""The design's layers, the purity of core, and what the package ships."""

import ast
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest

import clew

ROOT = Path(__file__).parents[2]
LAYERS = ["events", "core", "store", "replay", "ingest", "simulate", "explain", "web", "api"]
FRONT_ENDS = {"cli": {"api", "cli", "web"}}
FOLDERS = [*LAYERS, *FRONT_ENDS]
IMPURE = {
    "os",
    "sys",
    "io",
    "pathlib",
    "time",
    "random",
    "secrets",
    "uuid",
    "sqlite3",
    "socket",
    "logging",
    "threading",
}


def sources(folder):
    return sorted((ROOT / folder).rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def folder_of(module):
    second = [*module.split("."), ""][1]
    return second if second in FOLDERS else "api"


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_go_down_the_layers(folder):
    allowed = FRONT_ENDS.get(folder) or set(LAYERS[: LAYERS.index(folder) + 1])
    offences = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in sources(folder)
        for module in imports(path)
        if module.split(".")[0] == "clew" and folder_of(module) not in allowed and path.name != "__main__.py"
    ]
    assert offences == []


def test_core_has_no_io_clock_or_randomness():
    for path in sources("core"):
        assert not IMPURE & {module.split(".")[0] for module in imports(path)}, path
        calls = [node.func for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)]
        assert not {"open", "print", "input", "hash", "id"} & {
            call.id for call in calls if isinstance(call, ast.Name)
        }, path
        assert not {"now", "utcnow", "today"} & {call.attr for call in calls if isinstance(call, ast.Attribute)}, path


def test_nothing_is_unpickled():
    for folder in FOLDERS:
        for path in sources(folder):
            assert not {"pickle", "marshal", "shelve"} & {module.split(".")[0] for module in imports(path)}, path


def test_every_source_file_is_packaged():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    patterns = ["*.py", *setuptools["package-data"]["*"]]
    for folder in FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
                assert any(fnmatch(path.name, pattern) for pattern in patterns), path


def test_every_public_name_loads():
    assert all(getattr(clew, name).__doc__ for name in clew.__all__)


def loaded_by(*arguments):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from clew.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not {"msgspec", "sqlite3", "rich", "pydantic", "transitions"} & loaded_by("--help")


def test_reading_loads_neither_pydantic_nor_sqlite_utils(tmp_path):
    from stores import busy_cluster, record

    record(tmp_path / "a.db", busy_cluster())
    assert not {"pydantic", "sqlite_utils"} & loaded_by("queues", str(tmp_path / "a.db"), "--at", "@20")
