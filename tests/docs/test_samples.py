"""Runs every Python sample in the README and the docs.

A page's samples run in order, as one script, in a folder that holds a copy of examples/.

| In the page | Effect |
|---|---|
| A block with `title="NAME"` | Is written to that file first |
| A block with `title="output"` | Must be what the sample before it printed |
| `def test_...` | Is run by pytest afterwards |
| `http://localhost:8000` | Becomes a running sample API, without its faults |
| The word `provider` in a sample | A scripted LLM is configured |
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from rubric.sample_api import create_app
from support.fake_llm import fake_llm
from support.serving import serve

ROOT = Path(__file__).parents[2]
ADDRESS = re.compile(r"http://(localhost|127\.0\.0\.1):8000")
RUNNER = Path(__file__).with_name("run_samples.py")


def blocks(page):
    """The language, title, first line and text of each fenced block."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence":
            title = re.search(r'title="(.+?)"', token.info)
            language = token.info.partition(" ")[0]
            yield (
                "python" if language == "py" else language,
                title and title[1],
                token.map[0] + 2,
                token.content,
            )


def scripted(call):
    """Approves of everything, in whichever shape was asked for."""

    def fill(schema):
        if "$ref" in schema:
            return fill(call.schema["$defs"][schema["$ref"].rpartition("/")[2]])
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type") == "object":
            return {name: fill(child) for name, child in schema["properties"].items()}
        if schema.get("type") == "array":
            return [fill(schema["items"])]
        return "Scripted." if schema.get("type") == "string" else schema.get("maximum", 1)

    return fill(call.schema)


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | {"PYTHONUTF8": "1"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def run_page(page, monkeypatch):
    found = list(blocks(page))
    code = "".join(text for language, _, _, text in found if language == "python")
    shutil.copytree(ROOT / "examples", "examples")
    with ExitStack() as stack:
        url = stack.enter_context(serve(create_app(faults=False)))
        if "provider" in code:
            for name, value in stack.enter_context(fake_llm(scripted)).env().items():
                monkeypatch.setenv(name, value)
        samples, expected = [], {}
        for language, title, line, written in found:
            text = ADDRESS.sub(url, written)
            if title == "output":
                expected[samples[-1]] = text
            elif title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(text, encoding="utf-8")
            if language == "python":
                samples.append(Path(f"sample_at_line_{line}.py"))
                samples[-1].write_text(text, encoding="utf-8")
        python(RUNNER, *samples)
        for sample, text in expected.items():
            assert sample.with_suffix(".out").read_text(encoding="utf-8") == text, sample
        texts = [sample.read_text(encoding="utf-8") for sample in samples]
        if tests := [it for it in texts if re.search(r"^(async )?def test_", it, re.MULTILINE)]:
            Path("test_page.py").write_text("\n".join(tests), encoding="utf-8")
            python("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_page.py")


PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if any(language == "python" for language, *_ in blocks(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_of_a_page_run(page, monkeypatch):
    run_page(page, monkeypatch)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nimport rubric.gone\n```",
        '```python\nprint(1)\n```\n```text title="output"\n2\n```',
        "```python\nimport asyncio\n```\n```python\nassert await asyncio.sleep(0)\n```",
    ],
    ids=["raises", "prints something else", "awaits"],
)
def test_a_wrong_sample_is_noticed(text, monkeypatch):
    Path("page.md").write_text(text)
    with pytest.raises(AssertionError):
        run_page(Path("page.md"), monkeypatch)
