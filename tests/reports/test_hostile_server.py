"""What a real server, its document and an LLM say stays text, all the way into every format."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from rubric.reports.history import History
from rubric.reports.json_report import report_schema
from rubric.server.app import create_app
from support.browser import chromium, visit
from support.cli import rubric
from support.fake_llm import fake_llm
from support.made_runs import HOSTILE
from support.raw_server import raw_server, response
from support.serving import serve

TEXT = HOSTILE + " $(touch pwned) `touch pwned`"
SCRIPT = "<script>window.pwned=1</script>"
FILES = ["--output", "r.json", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"]
ANSWER = {"type": "object", "properties": {"n": {"type": "integer"}}}
DONE = {"200": {"description": TEXT, "content": {"application/json": {"schema": ANSWER}}}}
FIELD = TEXT.replace("\ud800", "")
PROPERTIES = {FIELD: {"enum": [FIELD]}, "note": {"type": "string"}}
BODY = {"type": "object", "required": [FIELD], "properties": PROPERTIES}
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": f"document {TEXT}", "version": TEXT},
    "paths": {
        "/crash": {
            "post": {
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": BODY}},
                },
                "responses": DONE,
            }
        },
        "/refuse": {"get": {"responses": DONE}},
        "/odd<img src=x onerror=pwned=1>[bold]\x1b[2J|`'\"": {"get": {"responses": DONE}},
    },
}


def answer(seen):
    if seen.target == "/openapi.json":
        return response(200, DOCUMENT)
    if seen.target == "/crash":
        body = f"server {TEXT}".encode(errors="surrogatepass")
        return response(500, body, Content_Type=f"text/html; x={SCRIPT}")
    if seen.target == "/refuse":
        return response(400, {"message": TEXT})
    return response(200, {"n": TEXT})


@pytest.fixture(scope="module")
def server():
    with raw_server(answer) as running:
        yield running


@pytest.fixture(scope="module", params=["run --requests 30", "fuzz --requests 200"])
def finished(request, server, tmp_path_factory):
    """The folder of a run, and all that it and `report` printed."""
    folder = tmp_path_factory.mktemp("hostile")
    said = {"cause": f"model {FIELD}", "fix": f"model {FIELD}"}
    with pytest.MonkeyPatch.context() as patch, fake_llm(said) as llm:
        patch.chdir(folder)
        for name, value in llm.env().items():
            patch.setenv(name, value)
        result = rubric(*request.param.split(), server.url, "--seed", 1, *FILES)
        assert result.code == 1, result.text
        ids = [found["id"] for found in json.loads(Path("r.json").read_text())["findings"]]
        commands = [["report", "--all"], ["history"], ["compare", 1, 1]]
        commands += [["report", "--finding", one] for one in ids]
        printed = result.text + "".join(rubric(*command).text for command in commands)
    return folder, printed


def test_in_the_terminal(finished):
    _, printed = finished
    assert printed.replace("\n", "").isprintable()
    for source in ("document", "server", "model"):
        assert f"{source} {SCRIPT}" in printed
    assert r"[bold red]rich[/] \x1b[2J" in printed


def test_in_json_junit_and_markdown(finished):
    folder, _ = finished
    jsonschema.validate(json.loads((folder / "r.json").read_bytes()), report_schema())

    suite = ElementTree.parse(folder / "r.xml").getroot()
    assert SCRIPT in "".join(suite.itertext())
    assert not {element.tag for element in suite.iter()} & {"script", "img"}

    markdown = (folder / "r.md").read_text(encoding="utf-8")
    assert markdown.replace("\n", "").isprintable()
    blocks = MarkdownIt().enable("table").parse(markdown)
    tokens = [token for block in blocks for token in (block.children or [block])]
    assert not {t.type for t in tokens} & {"html_inline", "html_block", "link_open", "image"}
    assert f"model {SCRIPT}" in "".join(t.content for t in tokens if t.type == "text")


def test_in_the_curl_command(finished, server):
    folder, _ = finished
    findings = json.loads((folder / "r.json").read_bytes())["findings"]
    crash = next(found for found in findings if found["kind"] == "server_error")
    command = rubric("report", folder / "r.json", "--finding", crash["id"], "--curl").out
    done = subprocess.run(["bash", "-c", command], capture_output=True, check=True)
    assert done.stdout.startswith(b"HTTP/1.1 500")
    assert server.seen[-1].body.decode() == crash["request"]["body"]
    assert b"touch pwned" in server.seen[-1].body
    assert not Path("pwned").exists()


def test_in_the_html_report_and_the_dashboard(finished):
    folder, _ = finished
    with chromium() as browser, serve(create_app(History(folder / ".rubric/history.db"))) as url:
        for address in ((folder / "r.html").as_uri(), f"{url}/runs/1"):
            with visit(browser, address) as page:
                text = page.text_content("main")
                for source in ("document", "server", "model"):
                    assert f"{source} {SCRIPT}" in text
                assert page.locator("img").count() == 0
                assert page.evaluate("window.pwned") is None
