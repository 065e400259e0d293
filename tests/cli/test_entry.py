import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rubric as package
from rubric.cli.flags import ALL, flag_name
from rubric.cli.main import COMMANDS
from support.cli import COMMAND, rubric

DOCS = Path(__file__).parents[2] / "docs"
HEAVY = {"anyio", "fastapi", "httpx", "hypothesis", "jinja2", "openai", "pydantic", "yaml"}


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *args]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))


def test_help_imports_no_heavy_library_and_no_command():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {*HEAVY, "rich", "rubric.cli.flags"}


def test_a_commands_help_imports_none_of_its_machinery():
    imported = imported_by("run", "--help")
    assert "rubric.cli.flags" in imported
    assert not imported & (HEAVY - {"pydantic"})  # Typer itself checks values with pydantic


def test_version():
    assert vars(rubric("--version")) == {
        "code": 0,
        "out": f"rubric {package.__version__}\n",
        "err": "",
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads_and_is_documented(name):
    result = rubric(name, "--help")
    assert result.code == 0
    assert f"rubric {name}" in re.sub(r"\x1b\[[\d;]*m", "", result.out)
    assert f"`rubric {name}" in (DOCS / "cli.md").read_text()


def test_every_flag_is_documented():
    manual = (DOCS / "cli.md").read_text() + (DOCS / "login.md").read_text()
    assert [key for key in ALL if not re.search(rf"{flag_name(key)}(?![\w-])", manual)] == []


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["fuz"], "Did you mean 'fuzz'?"),
        (["run", "localhost", "--requsts", "5"], "--requests"),
        (["run", "localhost", "--requests"], "requires an argument"),
        (["fuzz", "localhost", "--rate", "5"], "See `rubric fuzz --help`."),
        (["replay"], "REPORT"),
        (["run"], "No URL was given."),
        (["\x1b[2Jrun"], r"\x1b[2J"),
    ],
)
def test_a_usage_error_is_one_plain_message(args, said):
    result = rubric(*args)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Error: ")
    assert said in result.err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rubric fu", "fuzz"), ("rubric run --p95", "--p95-threshold"), ("rubric pack pus", "push")],
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    env = os.environ | words | {"_RUBRIC_COMPLETE": "complete_bash"}
    assert subprocess.check_output(COMMAND, env=env, text=True).split() == [offered]


def test_the_completion_script_works_in_bash():
    script = r"""
        source <(_RUBRIC_COMPLETE=source_bash rubric)
        read -r _ _ _ _ complete _ < <(complete -p rubric)
        COMP_WORDS=(rubric run --conc) COMP_CWORD=2
        $complete rubric
        echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    offered = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert offered.split() == [b"--concurrency"]
