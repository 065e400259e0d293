"""Types the console samples of the pages on evals, packs, the verify API and the workspace.

A page's commands run in order, and what is shown under each must be among the lines that it
prints. `…` stands for any text. tests/docs runs the Python samples.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from markdown_it import MarkdownIt

from rubric.sample_api import create_app
from support.cli import COMMAND, rubric, started
from support.fake_llm import fake_llm
from support.registry import PASSWORD, USER, registry
from support.scripted_judge import scripted_judge
from support.serving import serve

ROOT = Path(__file__).parents[2]


class Shell:
    def __init__(self, stack, addresses, env):
        self.stack, self.addresses = stack, addresses
        self.env = os.environ | env | {"PYTHONUTF8": "1", "no_proxy": "*"}

    def localised(self, text):
        for shown, real in self.addresses.items():
            text = text.replace(shown, real)
        return text

    def run(self, command):
        """A command of plain words needs no shell, and a child takes a second or two to start."""
        if re.fullmatch(r"rubric [\w ./:-]+", command):
            with mock.patch.dict(os.environ, self.env):
                result = rubric(*command.split()[1:])
            return subprocess.CompletedProcess(command, result.code, result.out, result.err)
        script = f'rubric() {{ {shlex.join(COMMAND)} "$@"; }}; {command}'
        return subprocess.run(
            ["bash", "-c", script], env=self.env, capture_output=True, encoding="utf-8"
        )

    def type(self, command, shown):
        if command == "rubric serve &":
            server = self.stack.enter_context(started("serve", "--port", 0))
            self.addresses["http://localhost:8700"] = server.stdout.readline().split()[3]
            return
        variable = re.match(r"(\w+)=", command)
        keep = f' && printf %s "${variable[1]}"' if variable else ""
        done = self.run(self.localised(command) + keep)
        assert done.returncode == ("FAILED" in shown), f"{command}\n{done.stdout}{done.stderr}"
        if variable:
            self.env[variable[1]] = done.stdout
        for line in self.localised(shown).splitlines():
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(f"^{pattern} *$", done.stdout, re.MULTILINE), done.stdout


def type_page(page, shell):
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if title := re.search(r'title="(.+?\.\w+)"', block.info):
            Path(title[1]).write_text(shell.localised(block.content), encoding="utf-8")
        elif block.info == "console":
            for step in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                shell.type(command, shown)


@pytest.mark.skipif(sys.platform == "win32", reason="the samples are for a POSIX shell")
@pytest.mark.parametrize("name", ["evals.md", "packs.md", "verify-api.md", "workspace.md"])
@pytest.mark.slow
def test_the_commands_of_a_page(name, tmp_path_factory):
    shutil.copytree(ROOT / "examples", "examples")
    with ExitStack() as stack:
        addresses, env = {"http://localhost:8000": stack.enter_context(serve(create_app()))}, {}
        if name == "evals.md":
            env = stack.enter_context(fake_llm(scripted_judge)).env()
        if name == "packs.md":
            running = stack.enter_context(registry(tmp_path_factory.mktemp("registry")))
            addresses["registry.example.com"] = running.host
            env = {"RUBRIC_API_KEY": f"{USER}:{PASSWORD}"}
        type_page(ROOT / "docs" / name, Shell(stack, addresses, env))


@pytest.mark.parametrize("sample", ["$ echo one\ntwo", "$ echo one\non", "$ false"])
def test_a_wrong_sample_is_noticed(sample):
    Path("page.md").write_text(f"```console\n{sample}\n```")
    with pytest.raises(AssertionError):
        type_page(Path("page.md"), Shell(None, {}, {}))
