"""The documents whose descriptions speak of a whole run, through the real commands."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from support.cli import rubric
from support.raw_server import raw_server, response

DOCUMENTS = Path(__file__).parent / "documents"
DONE = response(204, b"", Content_Type=None, Content_Length=None)


def run(number, handler=lambda seen: DONE, flags=("--tier", "all")):
    """The requests that arrived, and the kinds of finding."""
    (spec,) = DOCUMENTS.glob(f"{number:02}-*")
    with raw_server(handler) as server:
        limits = ("--p95-threshold", 60_000, "--seed", 1, "--output", "report.json")
        result = rubric("run", server.url, "--spec", spec, *limits, *flags)
    assert result.code == 0, result.text
    return server.seen, {
        it["kind"] for it in json.loads(Path("report.json").read_text())["findings"]
    }


def test_fifty_valid_requests_for_mutual_recursion():
    def depth(club):
        assert isinstance(club["title"], str)
        assert type(club["captain"]["shirt"]) is int
        return 1 + depth(club["captain"]["formerClub"]) if "formerClub" in club["captain"] else 1

    seen, _ = run(12, flags=("--requests", 50))
    assert len(seen) >= 50
    assert max(depth(json.loads(it.body)) for it in seen) > 1


@pytest.mark.parametrize(
    ("number", "answer", "reported"),
    [
        (13, "news/local/sport", False),
        (13, "news/local/sport\n", True),
        (23, {"note": None, "floor": None}, False),
        (23, {"note": None, "floor": "x"}, True),
    ],
)
def test_an_answer_is_reported_only_if_it_breaks_its_schema(number, answer, reported):
    _, kinds = run(number, lambda seen: response(200, answer), ("--allow-destructive",))
    assert kinds == ({"response_schema"} if reported else set())


def test_a_server_that_takes_any_text_accepts_nothing_invalid():
    def one_stem(seen):
        pairs = parse_qsl(seen.target.partition("?")[2], keep_blank_values=True)
        return DONE if [name for name, _ in pairs].count("stem") == 1 else response(400)

    seen, kinds = run(19, one_stem)
    assert "/words" in {it.target for it in seen}
    assert kinds == set()
    assert "accepted_invalid" in run(19)[1]


def test_an_unquoted_status_is_documented():
    assert run(24, flags=())[1] == set()
    assert run(24, lambda seen: response(200), ())[1] == {"undocumented_status"}
