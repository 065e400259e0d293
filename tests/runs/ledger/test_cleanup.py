"""`rubric cleanup` after runs that were killed, cut off or refused."""

import contextlib
import copy
import itertools
import json
import os
import re
import signal
import threading
from pathlib import Path

import psutil
import pytest

from rubric.target import client
from support.cli import rubric, started
from support.serving import serve
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import Watched

JOURNALS = Path(".rubric/journals")
FORMAT1 = Path(__file__).with_name("format1")
TOKEN = "t0ken-of-the-user"
LOGIN = ("--token", TOKEN)
PAGE = 7
MARK = re.compile("[a-kmnp-r]{10}")


class Office:
    """Teams, and boards under them. `on_create` is called once a row is stored."""

    def __init__(self, *, lists=True):
        self.api = Tiny()
        self.rows = {f"/teams/{n}": {"id": n, "name": f"old {n}"} for n in range(1, 10)}
        self.rows["/teams/1/boards/10"] = {"id": 10, "name": "old board"}
        self.old = copy.deepcopy(self.rows)
        self.ids = itertools.count(11)
        self.calls, self.made = [], 0
        self.on_create = lambda: None
        self.refusal = lambda: None  # the status that a DELETE gets instead
        self._table("/teams", "team_id", lists)
        self._table("/teams/{team_id}/boards", "board_id", lists)

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            self.calls.append((scope["method"], scope["path"]))
        await self.api(scope, receive, send)

    @property
    def writes(self):
        return [call for call in self.calls if call[0] != "GET"]

    @property
    def new(self):
        return sorted(self.rows.keys() - self.old.keys())

    def _table(self, collection, key, lists):
        item = f"{collection}/{{{key}}}"

        def route(endpoint, handler, *args, **more):
            def guarded(call):
                if call.headers.get("authorization") != f"Bearer {TOKEN}":
                    return 401, {"error": "log in"}
                path = endpoint.split()[1].format(**call.path)
                named = path if endpoint.endswith("}") else path.rpartition("/")[0]
                return handler(call, path) if not named or named in self.rows else (404, {})

            self.api.route(endpoint, *args, numbers=["team_id", "board_id"], **more)(guarded)

        if lists:
            page = {"name": "page", "in": "query", "schema": NUMBER}
            route(f"GET {collection}", self._list, parameters=[page])
        route(f"POST {collection}", self._create, fields("name"), 201)
        route(f"GET {item}", lambda call, path: (200, self.rows[path]))
        route(f"DELETE {item}", self._delete, status=204)

    def _list(self, call, path):
        page = call.query.get("page", "1")
        start = PAGE * (int(page) - 1) if page.isdecimal() and len(page) < 9 else 0
        rows = [row for at, row in self.rows.items() if at.rpartition("/")[0] == path]
        return 200, {"items": rows[max(start, 0) :][:PAGE], "total": len(rows)}

    def _create(self, call, path):
        if not isinstance(call.body.get("name"), str):
            return 422, {"error": "name must be text"}
        key = next(self.ids)
        row = self.rows[f"{path}/{key}"] = {"id": key, "name": call.body["name"]}
        self.made += 1
        self.on_create()
        return 201, row

    def _delete(self, call, path):
        if status := self.refusal():
            return status, {"error": "not now"}
        if any(at.startswith(f"{path}/") for at in self.rows):
            return 409, {"error": "it still has boards"}
        return 204, self.rows.pop(path)


@pytest.fixture(scope="module")
def server():
    server = Watched(Tiny())
    with serve(server) as server.url:
        yield server


@pytest.fixture
def office(server):
    server.app = office = Office()
    office.url = server.url
    return office


def journals():
    return sorted(JOURNALS.glob("*.jsonl"))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def kill_at(office, creates, *command):
    """Kills the command and its workers after a row is stored, and before it is answered."""
    with started(*command, *LOGIN, "--seed", 1) as process:

        def kill():
            if office.made >= creates and MARK.search(list(office.rows.values())[-1]["name"]):
                office.on_create = lambda: None
                run = psutil.Process(process.pid)
                for member in [*run.children(recursive=True), run]:
                    member.kill()

        office.on_create = kill
        assert process.wait(60) == -signal.SIGKILL, process.stdout.read()
    assert office.new


def stored_run(office):
    """The rows and the journal of a run that was killed in its timed phase, in format 1."""
    stored = json.loads((FORMAT1 / "rows.json").read_text())
    office.rows |= stored["rows"]
    JOURNALS.mkdir(parents=True, exist_ok=True)
    path = JOURNALS / f"{len(journals())}.jsonl"
    path.write_text((FORMAT1 / "journal.jsonl").read_text().replace(stored["url"], office.url))
    return path


@pytest.mark.parametrize(
    ("creates", "command"),
    [
        (1, ["run"]),
        (60, ["fuzz", "--duration", "30s", "--concurrency", 1]),
        (150, ["run", "--duration", "30s", "--workers", 2, "--include", "POST", "--no-races"]),
    ],
    ids=["set-up", "fuzzing", "workers"],
)
def test_what_a_killed_run_made_is_deleted(office, creates, command):
    kill_at(office, creates, command[0], office.url, *command[1:])
    assert not any(TOKEN.encode() in content for content in files().values())
    result = rubric("cleanup", *LOGIN)
    assert (result.code, office.rows) == (0, office.old), result.text
    assert "from POST /teams" in result.out
    assert not JOURNALS.exists()


def test_with_no_list_the_rows_in_the_journal_go():
    office = Office(lists=False)
    with serve(office) as url:
        kill_at(office, 3, "run", url, "--concurrency", 1)
        unanswered = list(office.rows)[-1]
        result = rubric("cleanup", *LOGIN)
    assert office.rows.items() >= office.old.items()
    assert all(unanswered.startswith(path) for path in office.new), result.text


def test_a_journal_whose_run_goes_on_is_skipped(office):
    waiting, go_on = threading.Event(), threading.Event()
    office.on_create = lambda: office.made == 2 and (waiting.set(), go_on.wait(30))
    with started("run", office.url, *LOGIN) as process:
        assert waiting.wait(30), process.stdout.read()
        results = [rubric("cleanup", *flags) for flags in ([], ["--dry-run"])]
        go_on.set()
    for result in results:
        assert (result.code, "its run is still going" in result.out) == (0, True)
    assert journals()


def test_after_a_lost_network_the_next_run_says_so_and_cleanup_finishes(monkeypatch):
    monkeypatch.setattr(client, "_OUTAGE", 0.1)
    office, lost = Office(), threading.Event()
    with contextlib.ExitStack() as network:
        url = network.enter_context(serve(office))
        office.on_create = lambda: office.made == 3 and lost.set()
        cutter = threading.Thread(target=lambda: lost.wait(30) and network.close())
        cutter.start()
        cut_off = rubric("fuzz", url, *LOGIN, "--duration", "30s")
        cutter.join()
    assert "`rubric cleanup` tries again" in " ".join(cut_off.text.split())
    before = files()
    assert (rubric("cleanup", *LOGIN).code, files()) == (2, before)

    with serve(office, port=int(url.rpartition(":")[2])):
        later = rubric("run", url, *LOGIN, "--include", "^GET /teams$", "--requests", 2)
        assert f"1 earlier run may have left rows at {url}" in later.text
        assert (rubric("cleanup", *LOGIN).code, office.rows) == (0, office.old)


def test_with_no_journal_there_is_nothing_to_do():
    result = rubric("cleanup")
    assert (result.code, result.out.startswith("Nothing to clean up")) == (0, True)
    assert os.listdir() == []


def test_a_format_1_journal_is_cleaned_and_a_reset_setting_is_not_obeyed(office):
    stored_run(office)
    Path("rubric.toml").write_text("reset_target = true\ninclude = ['nothing']\n")
    assert (rubric("cleanup", *LOGIN).code, office.rows) == (0, office.old)
    assert {method for method, _ in office.writes} == {"DELETE"}


def test_a_dry_run_lists_what_would_go_and_changes_nothing(office):
    path = stored_run(office)
    path.write_bytes(path.read_bytes() + b'{"crea')
    path.with_suffix(".lock").touch()
    before = files()
    result = rubric("cleanup", "--dry-run", *LOGIN)
    listed = [line.split()[1] for line in result.out.splitlines() if line.startswith("    DELETE")]
    assert (result.code, sorted(listed)) == (0, office.new)
    assert (office.writes, files()) == ([], before)


def test_a_key_that_is_now_another_rows_is_left_alone(office):
    stored_run(office)
    reused = next(path for path in office.new if "boards" in path)
    theirs = office.rows[reused] = office.rows[reused] | {"name": "somebody's board"}
    result = rubric("cleanup", *LOGIN)
    assert (result.code, office.rows[reused]) == (1, theirs)
    assert "can no longer be shown to be that run's" in result.out
    assert all(reused.startswith(path) for path in office.new)
    assert (rubric("cleanup", "--allow-destructive", *LOGIN).code, office.rows) == (0, office.old)


@pytest.mark.parametrize("status", [401, 403, 500])
def test_a_clean_up_that_is_refused_halfway_is_finished_by_the_next(office, status):
    stored_run(office)
    half = len(office.new) // 2
    office.refusal = lambda: len(office.new) <= half and status
    result = rubric("cleanup", *LOGIN)
    assert (result.code, len(office.new)) == (1, half)
    assert f"its DELETE answered {status}" in result.out
    office.refusal = lambda: None
    assert (rubric("cleanup", *LOGIN).code, office.rows, journals()) == (0, office.old, [])


def test_without_the_login_the_journal_stays(office):
    stored_run(office)
    result = rubric("cleanup")
    assert (result.code, office.writes, "401" in result.out) == (1, [], True)
    assert (rubric("cleanup", *LOGIN).code, office.rows) == (0, office.old)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format_version":1', '"format_version":2', "Upgrade Rubric"),
        ('"rubric-journal"', '"other"', "line 1"),
        ('"url":"http://127.0.0.1', '"url":"http://localhost', "not at its origin"),
        ('{"marks"', '{"marks', "line 2: it is not JSON"),
        ('{"created":{"table":"', '{"created":{"table":"x', "no line above describes"),
        ('"target":["/', '"target":["', "has no path"),
        ('"read":{"method":"GET"', '"read":{"method":"DELETE"', "the method of a write"),
        ('"method":"DELETE"', '"method":"DELETE "', "no HTTP method"),
        ('}],"gone"', '.0}],"gone"', "valid"),
        ('"made":[{"key0"', '"made":[{"other"', "lacks its key"),
    ],
)
def test_one_bad_journal_stops_all_traffic(office, old, new, said):
    bad, _ = stored_run(office), stored_run(office)
    assert old in bad.read_text()
    bad.write_text(bad.read_text().replace(old, new, 1))
    before = files()
    result = rubric("cleanup", *LOGIN)
    assert (result.code, office.calls, files()) == (2, [], before)
    assert said in result.err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.rstrip("\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "".join(f" {json.dumps(json.loads(it))}\n\n" for it in text.splitlines()),
    ],
    ids=["no last line end", "windows", "spaces"],
)
def test_a_journal_that_an_editor_saved_reads_the_same(save):
    office = Office(lists=False)  # so that only the journal tells of a row
    with serve(office) as office.url:
        path = stored_run(office)
        expected = rubric("cleanup", "--dry-run", *LOGIN).out
        path.write_text(save(path.read_text()), encoding="utf-8", newline="")
        result = rubric("cleanup", "--dry-run", *LOGIN).out
    assert "DELETE" in result
    assert sorted(result.splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize("source", ["typed", "top", "table", "variable"])
def test_credentials_go_only_to_the_origin_that_was_meant(office, source, monkeypatch):
    stored_run(office)
    other = Office()
    with serve(other) as meant:
        if source == "variable":
            monkeypatch.setenv("API", meant)
            Path("rubric.toml").write_text("url = '${API}'")
        elif source != "typed":
            Path("rubric.toml").write_text("[fuzz]\n" * (source == "table") + f"url = '{meant}'")
        result = rubric("cleanup", *[meant] * (source == "typed"), *LOGIN)
    assert (result.code, office.calls, other.calls) == (2, [], [])
    assert f"rubric cleanup {office.url}" in result.err


def test_each_of_two_origins_is_cleaned_by_naming_it(office):
    other = Office()
    with serve(other) as other.url:
        stored_run(office), stored_run(other)
        unnamed = rubric("cleanup", *LOGIN)
        assert (unnamed.code, office.calls, other.calls) == (2, [], [])
        assert office.url in unnamed.err and other.url in unnamed.err
        named = rubric("cleanup", office.url, *LOGIN)
        assert (named.code, office.rows, other.calls) == (0, office.old, [])
        assert f"`rubric cleanup {other.url}`" in named.out
        assert (rubric("cleanup", *LOGIN).code, other.rows) == (0, other.old)


def test_a_marked_row_stays_if_the_run_never_learned_whether_its_create_overwrites(office):
    @office.api.route("GET /teams")
    def some(call):
        return 200, {"items": list(office.rows.values())[-3:], "total": 5000}

    office.api._routes.reverse()  # so that this list answers
    kill_at(office, 1, "run", office.url)
    [row] = office.new
    result = rubric("cleanup", *LOGIN)
    assert "whether its create overwrites" in " ".join(result.out.split())
    assert office.new == [row]
    rubric("cleanup", *LOGIN, "--allow-destructive")
    assert office.new == []


def test_a_quota_that_is_spent_for_an_hour_is_not_waited_for():
    api, spent = Tiny(), [True]

    @api.route("DELETE /notes/{id}", status=204, numbers=["id"])
    def delete(call):
        if spent:
            return 429, {}, {"retry-after": "3600"}
        return (204, rows.pop(call.path["id"])) if call.path["id"] in rows else (404, {})

    rows = crud(api, "/notes")
    with serve(api) as url:
        result = rubric("run", url, "--include", "POST", "--requests", 5, "--no-races")
        assert "its DELETE answered 429" in " ".join(result.text.split())
        assert rubric("cleanup").code == 1
        spent.clear()
        assert (rubric("cleanup").code, rows) == (0, {})
