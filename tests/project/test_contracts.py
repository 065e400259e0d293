"""The import contracts hold, and each one notices an import that breaks it."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = ROOT / "pyproject.toml"
CONTRACTS = tomllib.loads(PROJECT.read_text())["tool"]["importlinter"]["contracts"]
PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]
INNER = [
    f"{contract['containers'][0].removeprefix('rubric.')}/{name}"
    for contract in CONTRACTS
    if contract.get("exhaustive")
    for layer in contract["layers"]
    for name in layer.split(" | ")
]
WRONG = {
    "Imports run downward, and never along a line": ("engine", "from .. import fuzzer"),
    "Inside runs too": ("runs/ledger", "from .. import reach"),
    "Inside the engine too": ("engine/http", "from .. import load"),
    "No package holds a cycle": ("runs/reach", "from .. import ledger"),
    "The sample API imports nothing of Rubric's": ("sample_api", "from .. import core"),
    "Only the command line imports the sample API": ("runs", "from .. import sample_api"),
    "The engine knows nothing of LLMs, and reports read only a Run": (
        "reports",
        "from .. import llm",
    ),
    "The core does no I/O": ("core", "import socket"),
    "Providers are reached through the one exit that redacts": ("rules", "import openai"),
}


def broken_in(folder):
    """The contracts that the `rubric` package in `folder` breaks."""
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", PROJECT]
    env = os.environ | {"COLUMNS": "200"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    verdicts = dict(re.findall(r"^(.+) (KEPT|BROKEN)\b", done.stdout, re.MULTILINE))
    assert len(verdicts) == len(CONTRACTS), done.stdout + done.stderr
    return {name for name, verdict in verdicts.items() if verdict == "BROKEN"}


def test_the_source_keeps_them(tmp_path):
    (tmp_path / "rubric").symlink_to(ROOT)
    assert broken_in(tmp_path) == set()


def test_each_can_fail(tmp_path):
    sources = dict(WRONG.values()) | {"": "from .core import *"}
    for name in ("", *PACKAGES, *INNER):
        (tmp_path / "rubric" / name).mkdir()
        (tmp_path / "rubric" / name / "__init__.py").write_text(sources.get(name, ""))
    assert broken_in(tmp_path) == set(WRONG)
