import json
import os
import pty
import select
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.cli import rubric, started
from support.login_server import BEARER, document, guarded, site, takes

AUTH = Path(".rubric/auth.json")
TOKEN = "tok-0123456789"
PAIR = {"username": "ada", "password": "lovelace"}
QUICK = ("--requests", "4", "--include", "/me", "--p95-threshold", "60s")


@pytest.fixture
def server():
    routes = {
        "/openapi.json": lambda seen: document(BEARER, {"/login": takes(*PAIR)}),
        "/login": lambda seen: {"token": TOKEN} if seen.json == PAIR else 401,
        "/me": guarded("Authorization", f"Bearer {TOKEN}"),
    }
    with site(routes) as server:
        yield server


def store(origin, version=1):
    AUTH.parent.mkdir()
    AUTH.write_text(json.dumps({"version": version, "logins": {origin: PAIR}}))


class Terminal:
    def __init__(self, screen, process):
        self.screen, self.process = screen, process
        self.shown, self.read_to = "", 0

    def read(self):
        assert select.select([self.screen], [], [], 60)[0], self.shown
        try:
            chunk = os.read(self.screen, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self.shown += chunk.decode(errors="replace")
        return bool(chunk)

    def answer(self, question, text):
        while question not in self.shown[self.read_to :]:
            assert self.read(), self.shown
        self.read_to = len(self.shown)
        os.write(self.screen, f"{text}\n".encode())

    def finish(self):
        while self.read():
            pass
        return self.process.wait()


@contextmanager
def terminal(*args):
    screen, keyboard = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), keyboard)
    env = {name: value for name, value in os.environ.items() if name != "CI"}
    try:
        with started(*args, env=env, start_new_session=True, umask=0, **ends) as process:
            os.close(keyboard)
            yield Terminal(screen, process)
    finally:
        os.close(screen)


def test_a_login_is_asked_for_until_it_works_and_then_kept(server):
    with terminal("run", server.url, *QUICK) as first:
        for question, password in (("needs a login", "mistyped"), ("Try again?", "lovelace")):
            first.answer(question, "y")
            first.answer("User name", "ada")
            first.answer("Password", password)
        assert first.finish() == 0, first.shown
    assert json.loads(AUTH.read_text()) == {"version": 1, "logins": {server.url: PAIR}}
    assert stat.S_IMODE(AUTH.stat().st_mode) == 0o600

    with terminal("run", server.url, *QUICK) as second:
        assert second.finish() == 0, second.shown
    assert "lovelace" in AUTH.read_text()
    assert not [s for s in ("mistyped", "lovelace", TOKEN) if s in first.shown + second.shown]


def test_declining_runs_without_a_login(server):
    with terminal("run", server.url, *QUICK) as session:
        session.answer("needs a login", "n")
        assert session.finish() == 1
    assert "UNREACHED" in session.shown
    assert not AUTH.exists()


def test_a_missing_llm_key_is_asked_for_and_kept_privately():
    with terminal("run", "localhost", "--provider", "groq", "--html", "missing/a") as session:
        session.answer("GROQ_API_KEY", "gsk-typed")
        session.answer("Keep it", "y")
        assert session.finish() == 2
    config = Path.home() / ".rubric/config.json"
    assert json.loads(config.read_text()) == {"version": 1, "groq_api_key": "gsk-typed"}
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    assert "gsk-typed" not in session.shown


@pytest.mark.parametrize(("flags", "code"), [(QUICK, 0), (("--error-rate", "5"), 2)])
def test_a_run_without_a_terminal_removes_the_password(server, flags, code):
    store(server.url)
    assert rubric("run", server.url, *flags).code == code
    assert json.loads(AUTH.read_text())["logins"] == {server.url: {"username": "ada"}}
    assert stat.S_IMODE(AUTH.stat().st_mode) == 0o600


def test_a_login_is_only_for_its_origin(server):
    store("http://other.example")
    assert rubric("run", server.url, *QUICK).code == 1
    assert "/login" not in server.paths()


def test_a_newer_file_is_left_untouched(server):
    store(server.url, version=2)
    before = AUTH.read_text()
    result = rubric("run", server.url, *QUICK)
    assert (result.code, AUTH.read_text()) == (2, before)
    assert "Upgrade Rubric" in result.err
