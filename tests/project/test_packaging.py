"""Installs copies of the checkout, with no network: libraries come from this environment."""

import ast
import configparser
import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOT_SHIPPED = {"tests", "benchmarks", "examples", "docs", "build", "dist"}
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def shipped_files():
    """Every file of the package, by its path in the checkout."""
    folders = [path.parent for path in ROOT.glob("*/__init__.py")]
    files = [
        file for folder in folders if folder.name not in NOT_SHIPPED for file in folder.rglob("*")
    ]
    files += [*ROOT.glob("*.py"), ROOT / "py.typed"]
    kept = (file.relative_to(ROOT) for file in files if file.is_file())
    return {file for file in kept if not any(p.startswith((".", "__pyc")) for p in file.parts)}


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def without_python_path(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    metadata = ["pyproject.toml", "setup.cfg", "requirements.txt", "README.md", "LICENSE"]
    for file in [*shipped_files(), *metadata, "tests/conftest.py"]:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, folder / file)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    """Built from the sdist, so that both are tested."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-P", "-m", "build", "--no-isolation", "--outdir", out, checkout)
    return next(out.glob("*.whl"))


def install(requirement):
    """A plain path in a .pth file brings the libraries, but not the editable install of Rubric."""
    venv.create("env", symlinks=True)
    libraries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    (next(Path("env").glob("lib/*/site-packages")) / "libraries.pth").write_text(
        "\n".join(libraries)
    )
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run("env/bin/python", "-m", "pip", "--isolated", "install", *offline, requirement)
    home = run("env/bin/python", "-c", "import rubric; print(rubric.__file__)")
    assert Path(home.strip()).resolve().is_relative_to(Path("env").resolve())


def test_every_package_in_the_tree_is_listed():
    folders = {file.parent for file in shipped_files() if file.suffix == ".py"}
    assert set(SETUP["options"]["packages"].split()) == {
        ".".join(["rubric", *folder.parts]) for folder in folders
    }


def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == {f"rubric/{file.as_posix()}" for file in shipped_files()}


@pytest.mark.slow
def test_an_install_from_git_has_the_same_files_and_the_command(checkout):
    install(f"git+{checkout.as_uri()}")
    home = next(Path("env").glob("lib/*/site-packages/rubric"))
    files = (it for it in home.rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    assert {file.relative_to(home) for file in files} == shipped_files()
    assert "planted faults" in run("env/bin/rubric", "demo", "--help")


@pytest.mark.slow
def test_the_demo_runs_from_an_install(wheel):
    install(wheel)
    shown = run("env/bin/rubric", "demo", "--seed", "1", "--html", "report.html")
    for fault in ("name is empty", "when quantity is", "GET /reports/sales: p95", "its schema"):
        assert fault in shown
    assert sorted(path.name for path in Path().iterdir()) == ["env", "report.html"]
    assert "server_error" in Path("report.html").read_text()


def names_in(requirements):
    lines = (line.strip() for line in requirements.splitlines())
    return {canonical(re.match(r"[\w.-]+", line)[0]) for line in lines if line[:1].isalpha()}


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


ZSTD = {"backports", "compression"}  # each Python has one of the two


def test_every_library_that_the_source_imports_is_declared():
    declared = names_in((ROOT / "requirements.txt").read_text())
    declared |= names_in("\n".join(SETUP["options.extras_require"].values()))
    providers = importlib.metadata.packages_distributions()
    imported = set()
    for file in (file for file in shipped_files() if file.suffix == ".py"):
        for node in ast.walk(ast.parse((ROOT / file).read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    undeclared = {
        name
        for name in imported - sys.stdlib_module_names - ZSTD
        if not declared & {canonical(provider) for provider in providers.get(name, [name])}
    }
    assert undeclared == set()
