import re
import signal
import socket

import httpx
import pytest

from rubric.reports.history import DEFAULT_PATH, History
from rubric.reports.json_report import parse_report
from rubric.server.app import create_app
from support.cli import rubric, started
from support.made_runs import full_run, run_of
from support.serving import serve


@pytest.fixture
def client():
    History().add(full_run())
    app = create_app(History(), hosts=["Rubric.Example.test"])
    with serve(app) as url, httpx.Client(base_url=url, trust_env=False) as opened:
        yield opened


def test_only_known_names_and_addresses_pass_the_host_check(client):
    good = ["localhost:1", "LOCALHOST", "127.0.0.1:80", "[::1]:8700", "rubric.example.test"]
    bad = [
        "evil.test",
        "localhost.evil.test",
        "127.0.0.1.evil.test",
        "evil.test@localhost",
        "[",
        "",
    ]
    answers = {
        host: client.get("/runs/1", headers={"Host": host}).status_code for host in good + bad
    }
    assert answers == dict.fromkeys(good, 200) | dict.fromkeys(bad, 400)


def test_it_only_reads_and_cannot_be_framed(client):
    before = DEFAULT_PATH.read_bytes()
    for path in ("/", "/runs/1", "/compare?a=1&b=1", "/trend?endpoint=GET /users"):
        answer = client.get(path)
        assert answer.status_code == 200
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
        assert {client.request(m, path).status_code for m in ("POST", "PUT", "DELETE")} == {405}
    assert parse_report(client.get("/runs/1/report.json").content, "it") == full_run()
    assert DEFAULT_PATH.read_bytes() == before


def test_a_bad_address_gets_a_page_that_says_so(client):
    expected = {
        "/runs/9": 404,
        f"/runs/{10**30}": 404,
        "/runs/x": 400,
        "/compare?a=1": 400,
        "/compare?a=1&b=1&tolerance=nan": 400,
        "/trend?endpoint=<b>%00": 404,
        f"/?before={10**30}": 400,
        "/nothing": 404,
    }
    answers = {path: client.get(path) for path in expected}
    assert {path: answer.status_code for path, answer in answers.items()} == expected
    assert all("All runs" in answer.text for answer in answers.values())
    assert "&lt;b&gt;\\x00" in answers["/trend?endpoint=<b>%00"].text


def test_older_runs_are_a_page_away(client):
    for _ in range(51):
        History().add(run_of())
    assert 'name="before" value="3"' in client.get("/").text
    assert re.findall(r'href="/runs/(\d+)"', client.get("/?before=3").text) == ["2", "1"]


def test_the_command_serves_on_loopback_until_ctrl_c():
    with started("serve", "--port", "0") as process:
        url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        assert "No runs yet" in httpx.get(url, trust_env=False, timeout=60).text
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[0]
        assert process.returncode == 0


def test_a_port_that_is_taken_exits_2():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = rubric("serve", "--port", taken.getsockname()[1])
    assert (result.code, "Choose another --port" in result.err) == (2, True)
