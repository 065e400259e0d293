"""Bad input gives exit 2 and one message with the remedy, before any load is sent."""

import json
import os
import socket
from pathlib import Path

import pytest
import trustme

from support.cli import rubric
from support.login_server import BEARER, document, site, takes

DOCUMENT = document(BEARER, {"/login": takes("username", "password")})
ROUTES = {
    "/openapi.json": lambda seen: DOCUMENT,
    "/me": lambda seen: 401,
    "/login": lambda seen: 401,
}


@pytest.fixture(scope="module")
def running():
    with site(ROUTES) as server:
        yield server


@pytest.fixture
def server(running):
    running.seen.clear()
    return running


def refused(*args):
    result = rubric(*args)
    assert result.code == 2, result.text
    assert result.err.startswith("Error: ")
    assert len(result.err.splitlines()) == 2, "a cause and a remedy"
    assert not list(Path().glob("rubric_report_*"))
    return result.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--error-rate 5", "--error-rate: '5'.\nGive a share from 0 to 1"),
        ("--error-rate nan", "--error-rate"),
        ("--requests 0", "--requests: '0'"),
        ("--requests 1.5", "whole number"),
        ("--concurrency -1", "--concurrency"),
        ("--p95-threshold inf", "--p95-threshold"),
        ("--duration 30x", "such as 30s"),
        ("--duration 0", "--duration"),
        ("--timeout -2", "--timeout"),
        ("--rate 0", "--rate"),
        ("--workers 9999", "1 to 256"),
        ("--seed x", "--seed"),
        ("--tier happy", "happy_path, edge_cases, malformed or all"),
        ("--provider gemini", "groq, openai, anthropic or none"),
        ("--provider groq", "GROQ_API_KEY"),
        ("--include (", "regular expression"),
        ("-H nocolon", "'Name: value'"),
        ("-H A:☃", "Latin-1"),
        ("-H Content-Length:5", "Content-Length"),
        ("--cookie sid", "name=value"),
        ("--api-key-in body:key", "header:NAME"),
        ("--login-body {", "JSON object"),
        ("--requests 5 --duration 5s", "only one"),
        ("--rate 5 --stage 5s:5", "only one"),
        ("--stage 5s", "30s:100"),
        ("--stage 5s:0", "send nothing"),
        ("--stage 5s:9 --stage-level concurrency --concurrency 3", "Raise --concurrency"),
        ("--ramp 5s", "--duration of 5s"),
        ("--arrival poisson", "--rate"),
        ("--ca-file missing.pem", "no file missing.pem"),
        ("--client-key key.pem", "--client-cert"),
        ("--rules missing.yaml", "missing.yaml"),
        ("--baseline missing.json", "missing.json"),
        ("--baseline 12", "no run 12"),
        ("--output missing/report.json", "folder missing does not exist"),
        ("--html .", "folder"),
        ("--junit a --markdown ./a", "both name a"),
        ("--spec api.json --output api.json", "both name api.json"),
    ],
)
def test_a_bad_flag_sends_nothing(server, flags, said):
    assert said in refused("run", server.url, *flags.split())
    assert server.seen == []
    assert set(os.listdir()) <= {".rubric"}


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("text", "said"),
    [('{"version": 2}', "version 2"), ('{"accepted": [1]}', "not a baseline"), ("{", "JSON")],
)
def test_a_bad_baseline_is_left_untouched(server, flag, text, said):
    Path("known.json").write_text(text)
    assert said in refused("fuzz", server.url, flag, "known.json")
    assert (Path("known.json").read_text(), server.seen) == (text, [])


def test_an_empty_baseline_is_not_taken_for_nothing_to_compare_with(server):
    Path("main.json").touch()
    assert "main.json is damaged" in refused("run", server.url, "--baseline", "main.json")


@pytest.mark.parametrize("command", ["run", "fuzz", "capacity"])
def test_an_endpoint_that_does_not_exist_is_refused_with_its_line(server, command):
    Path("rubric.toml").write_text('\n[endpoints."GET /mee"]\nweight = 2\n')
    assert "rubric.toml, line 2" in refused(command, server.url)
    assert server.paths() == ["/openapi.json"]


@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_a_refused_login_sends_nothing_more(server, command):
    said = refused(command, server.url, "--username", "ada", "--password", "lovelace")
    assert "/login answered 401" in said
    assert server.paths() == ["/openapi.json", "/login"]


@pytest.mark.parametrize("spec", [[], ["--spec", "api.json"]])
def test_no_server(spec):
    Path("api.json").write_text(json.dumps(DOCUMENT))
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert "Start the server" in refused("run", url, *spec)


def test_no_document():
    with site({}) as server:
        assert "--spec" in refused("run", server.url)


def test_a_certificate_that_does_not_verify():
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path("server.pem")
    with site(ROUTES, ssl_certfile="server.pem") as server:
        assert "--allow-self-signed" in refused("run", server.url.replace("http:", "https:"))
    assert server.seen == []
