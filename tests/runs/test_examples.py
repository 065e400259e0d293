"""`--examples`, and the `--har` that can be given back to it."""

import copy
import json
from pathlib import Path

import pytest

from rubric.core.case import UNSET
from rubric.runs.recorded.files import read_recordings
from support.cli import rubric
from support.serving import serve
from support.signed import CURL, rules_api, write
from support.tiny import Tiny, crud, fields
from support.watched import Watched, report_of

BODY = '{"name": "night", "spec": {"when": "load>=3/5m", "then": ["page"]}}'
SECRETS = {"Authorization": "Bearer recorded-token-1234", "Cookie": "sid=recorded-cookie"}


def har(*requests):
    entries = [
        {
            "request": {
                "method": method,
                "url": url,
                "headers": [{"name": name, "value": text} for name, text in SECRETS.items()],
                "postData": {"mimeType": "application/json", "text": body},
            },
            "response": {"status": status},
        }
        for method, url, body, status in requests
    ]
    return json.dumps({"log": {"entries": entries}})


POSTMAN = {
    "variable": [{"key": "window", "value": "5m"}],
    "item": [
        {
            "item": [
                {
                    "request": {
                        "method": "POST",
                        "header": [{"key": name, "value": text} for name, text in SECRETS.items()],
                        "url": {"raw": "{{base}}/rules", "host": ["{{base}}"], "path": ["rules"]},
                        "body": {
                            "mode": "raw",
                            "raw": '// a note\n{"name": "{{$guid}}", "n": {{n}},'
                            ' "spec": {"when": "load>=3/{{window}}"}}',
                        },
                    }
                }
            ]
        }
    ],
}
FILES = {
    "har": har(
        ("GET", "https://cdn.example.com/app.js", "", 200),
        ("POST", "https://api.example.com/v2/rules/?api_key=recorded-key", BODY, 201),
        ("POST", "https://api.example.com/v2/rules", "{}", 400),
        ("DELETE", "https://api.example.com/v2/rules/1", "", 204),
        ("PUT", "https://api.example.com/v2/rules/2", '{"id": 2, "name": "x"}', 200),
    ),
    "postman": json.dumps(POSTMAN),
    "curl": CURL,
}


@pytest.mark.parametrize("kind", FILES)
def test_they_reach_what_no_schema_could_without_their_credentials_or_their_rows(kind):
    api, rows = rules_api()
    before = copy.deepcopy(rows)
    with serve(watched := Watched(api)) as url:
        report = report_of("run", url, "--examples", write("recorded", FILES[kind]))
    assert (report.unreached(), rows) == ({}, before)
    assert not any("recorded" in str(seen.headers) for seen in watched.log)


def test_a_written_har_is_bounded_and_serves_as_examples():
    api, _ = rules_api()
    with serve(api) as url:
        flags = "--token", "my-own-token", "--requests", 600, "--har", "t.har"
        report_of("run", url, "--examples", write("calls.sh", CURL), *flags)
        assert rubric("try", url, "POST /rules", "--examples", "t.har").code == 0
        assert rubric("try", url, "POST /rules").code == 1
    entries = json.loads(Path("t.har").read_text())["log"]["entries"]
    phases = {entry["comment"].partition(":")[0] for entry in entries}
    assert phases == {"set-up", "measured", "clean-up"} and len(entries) < 150


def test_a_har_holds_no_secret_of_the_servers():
    api = Tiny()
    answer = {"api_key": "served-secret-1234", "pad": "x" * 40_000}
    api.route("GET /me")(lambda call: (200, answer, {"set-cookie": "sid=served-cookie"}))
    with serve(api) as url:
        report_of("run", url, "--har", "t.har", "--requests", 5)
    text = Path("t.har").read_text()
    assert "served-" not in text and "x" * 17_000 not in text and "Only its start" in text


def test_a_recorded_password_and_a_real_host_are_not_sent():
    api, seen = Tiny(), []
    crud(api, "/people", body=fields("name"))
    api.reroute("POST /people", fields("name"), 201)(
        lambda call: seen.append(call.body) or (400, {})
    )
    body = '{"name": "a", "password": "real-secret", "hook": "https://corp.io/x", "code": "K7"}'
    with serve(api) as url:
        rubric("try", url, "POST /people", "--examples", write("c", f"curl h/people -d '{body}'"))
    assert any(it.get("code") == "K7" and it.get("password") for it in seen)
    assert "real-secret" not in str(seen) and "corp.io" not in str(seen)


@pytest.mark.parametrize(
    "command",
    [
        """curl 'http://h/a?x=1' -H 'X-T: 7' --data-raw '{"k":"it'\\''s"}' --compressed""",
        """curl 'http://h/a?x=1' \\\n -H 'X-T: 7' \\\n --data-raw $'{"k":"it\\'s"}' ;""",
        """$ curl -sXPOST --url-query x=1 h:80/a -H"X-T: 7" --json "{\\"k\\":\\"it's\\"}" # note""",
        """curl ^"http://h/a?x=1^" ^\n -H ^"X-T: 7^" ^\n"""
        """ --data-raw ^"^{^\\^"k^\\^":^\\^"it's^\\^"^}^" """,
        """```sh\ncurl -u a:b -o /dev/null -H 'X-T: 7' -d @body.json "${URL}/a?x=1"\n```""",
    ],
)
def test_curl_as_people_and_browsers_write_it(command):
    write("body.json", '{"k":"it\'s"}')
    [found] = read_recordings([write("c", command)])
    request = found.request
    assert (request.method, request.target, request.body) == ("POST", "/a?x=1", b'{"k":"it\'s"}')
    assert ("X-T", "7") in request.headers


def test_forms_and_variables():
    text = "curl h/a -F a=1 -F f=@x.png\ncurl -G h/a/$ID -d a=1 --data-urlencode 'b=c d'"
    upload, query = (it.request for it in read_recordings([write("c", text)]))
    assert b'name="a"\r\n\r\n1\r\n' in upload.body
    assert (query.method, query.target) == ("GET", f"/a/{UNSET}?a=1&b=c%20d")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            har(("POST", "http://h/rulez", BODY, 201)),
            "It has POST /rulez.\nThe nearest",
        ),
        ('{"log": {"entries": [1]}}', "damaged HAR"),
        ('{"log": ', "not valid JSON"),
        ('{"openapi": "3.0.0"}', "JSON of another kind"),
        ("", "holds no request"),
        ("\ncurl h/rules -d “{}”", "line 2: the command has curly quotes"),
        ("curl h/rules -d '{", "a quote that never ends"),
        ("curl h/rules -d '{\"a\": }'", "not valid JSON"),
        ("curl h/rules -d @/etc/hostname", "not in a file beside"),
    ],
)
def test_a_file_that_is_of_no_use_says_why(text, words):
    with serve(rules_api()[0]) as url:
        result = rubric("run", url, "--examples", write("recorded", text))
    assert result.code == 2 and words in result.err


def test_only_what_the_document_declares_or_the_guard_can_judge_is_sent():
    old = "11111111-2222-4333-8444-555555555555"
    api = Tiny()
    crud(api, "/docs", body=fields("name"))[old] = {"id": old, "name": "old"}
    body = json.dumps({"name": "a", "replaces": old, "csrfmiddlewaretoken": "recorded"})
    command = f"curl 'h/docs?mode=replace&ticket=recorded' -H 'X-Access: recorded' -d '{body}'"
    with serve(api) as url:
        result = rubric("try", url, "POST /docs", "--examples", write("c", command), "--har", "h")
    sent = [it["request"] for it in json.loads(Path("h").read_text())["log"]["entries"]]
    writes = repr([it for it in sent if it["method"] == "POST"])
    assert result.code == 0 and "header x-access, query mode" in " ".join(
        result.text.lower().split()
    )
    assert "name" in writes and not any(it in writes for it in (old, "recorded", "mode="))


def test_a_collections_secret_variables_have_no_value():
    variables = {"a": "secret", "b": "string", "adminPassword": "string", "c": "string"}
    body = {"mode": "raw", "raw": "x {{a}} {{b}} {{adminPassword}} {{c}}"}
    collection = {
        "auth": {"type": "apikey", "apikey": [{"key": "value", "value": "{{b}}"}]},
        "variable": [{"key": name, "value": "known", "type": it} for name, it in variables.items()],
        "item": [
            {
                "request": {
                    "method": "POST",
                    "url": "h/a",
                    "body": body,
                }
            }
        ],
    }
    [found] = read_recordings([write("c", json.dumps(collection))])
    assert found.request.body.count(b"known") == 1
