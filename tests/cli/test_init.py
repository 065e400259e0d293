import json
import re
from pathlib import Path

import pytest

from rubric.cli.settings import load_settings
from support.cli import rubric
from support.login_server import BEARER, OK, document, site, takes

ODD = '/a"\\\x1b${HOME}/{id}'
PARAMETER = {"name": "id", "in": "path", "required": True, "schema": {}, "example": "${HOME}\nx=1"}
PATHS = {
    "/login": takes("email", "password"),
    ODD: {"get": {"parameters": [PARAMETER], "responses": OK}},
}
DOCUMENT = document(BEARER, PATHS) | {
    "info": {"title": "Club\nreset_target = true", "version": "1"}
}
FILE = Path("rubric.toml")


@pytest.fixture
def spec():
    Path("api.json").write_text(json.dumps(DOCUMENT))
    return "api.json"


def test_it_sets_only_the_url_and_keeps_no_credential():
    with site({"/openapi.json": lambda seen: DOCUMENT}) as server:
        result = rubric("init", server.url.replace("//", "//ada:lovelace@"), "-H", "X-Key: s3cret")
    assert (result.code, server.paths()) == (0, ["/openapi.json"])
    assert load_settings().settings.model_dump(exclude_unset=True) == {"url": server.url}
    assert "POST /login" in FILE.read_text()
    assert not re.search("lovelace|s3cret", FILE.read_text())


def test_every_example_is_valid_once_switched_on(spec):
    assert rubric("init", spec).code == 0
    FILE.write_text(re.sub(r"^# ", "", FILE.read_text(), flags=re.MULTILINE))
    settings = load_settings(command="run").settings
    assert (settings.spec, settings.login_url, settings.requests) == (spec, "/login", 100)
    assert set(settings.endpoints) == {"GET /me", "POST /login", f"GET {ODD}"}
    assert settings.endpoints[f"GET {ODD}"].params["id"] == "${HOME}\nx=1"
    assert not settings.reset_target


def test_an_existing_file_is_replaced_only_by_force(spec):
    FILE.write_text("broken [")
    assert (rubric("init", spec).code, FILE.read_text()) == (2, "broken [")
    assert rubric("init", spec, "--force").code == 0
    assert load_settings().settings.spec == spec
