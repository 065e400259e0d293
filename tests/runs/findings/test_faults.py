"""One fault is one finding, in a run, in a baseline and in a comparison."""

import json
import random
from pathlib import Path

import pytest

from rubric.reports.compare import compare
from rubric.reports.json_report import read_report
from support.cli import rubric
from support.crashing import as_released, crashing, data_holds, empty, holds
from support.serving import serve
from support.tiny import TEXT, Tiny, crud, fields
from support.watched import report_of

RELEASED = Path(__file__).parent / "format1"
SURROGATE = "\ud800"


def fuzz(api, *flags, requests=300, **more):
    with serve(api) as url:
        return report_of("fuzz", url, "--requests", requests, *flags, **more)


def errors(report, accepted=False):
    found = (f for f in report.findings("error") if f["accepted"] is accepted)
    return sorted((f["endpoint"].split("/")[1], f["cause"].removeprefix("fails ")) for f in found)


def causes(findings):
    errors = (f for f in findings if f.severity == "error")
    return sorted((f.endpoint.split("/")[1], f.cause.removeprefix("fails ")) for f in errors)


def before():
    return crashing(
        moved=[empty("note")],
        changed=[data_holds(str(2**64))],
        grown=[empty("note")],
        wide=[empty("note"), empty("title"), empty("tag")],
    )


def after():
    return crashing(
        moved=[empty("title")],
        changed=[data_holds("ud800")],
        grown=[empty("note"), holds("note", SURROGATE)],
        wide=[empty("note")],
    )


NEW = [
    ("changed", 'when data is {"a": "a\\ud800b"}'),
    ("grown", 'when note is "\\ud800"'),
    ("moved", "when title is empty"),
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    known = folder / "known.json"
    first = fuzz(before(), "--write-baseline", known, requests=500, output=folder / "a.json")
    second = fuzz(after(), "--baseline", known, requests=500, output=folder / "b.json", seed=2)
    return first, second


def test_a_baseline_accepts_no_other_field_and_no_other_class_whatever_the_seed(runs):
    assert errors(runs[1]) == NEW
    kept = [("grown", "when note is empty"), ("wide", "when note is empty")]
    assert errors(runs[1], accepted=True) == kept
    assert runs[1].result.code == 1


def test_one_class_in_many_fields_is_one_finding_that_lists_them(runs):
    (wide,) = [f for f in runs[0].findings("error") if "wide" in f["endpoint"]]
    assert [fault["field"] for fault in wide["faults"]] == ["note", "tag", "title"]
    shown = rubric("report", runs[0].path).out
    assert "(also 2 other inputs)" in shown


def test_a_comparison_matches_each_fault_by_itself(runs):
    result = compare(*(read_report(report.path) for report in runs))
    assert causes(result.new_findings) == NEW
    assert causes(result.fixed_findings) == [
        ("changed", 'when data is {"a": 18446744073709551616}'),
        ("moved", "when note is empty"),
        ("wide", "when tag is empty"),
    ]
    assert [change.verdict for change in result.endpoints].count("worse") == 3


def test_a_run_that_did_not_send_an_input_says_nothing_of_its_fault(runs):
    with serve(before()) as url:
        plain = report_of("run", url, "--requests", 20)
    for pair in ((runs[0], plain), (plain, runs[0])):
        result = rubric("compare", *(report.path for report in pair), "--markdown", "c.md")
        assert result.code == 0
        for text in (" ".join(result.out.split()), Path("c.md").read_text()):
            assert "findings: 0 new, 0 fixed, " in text
            assert "run is not known to have tried these" in text


def test_the_cases_of_a_timed_phase_count_as_tried_only_if_they_were_sent():
    flags = ("--tier", "edge_cases", "--requests")
    with serve(crashing(a=[empty("note")])) as url:
        broken = read_report(report_of("run", url, *flags, 17).path)
    with serve(crashing(a=[])) as url:
        whole, short = (read_report(report_of("run", url, *flags, n).path) for n in (17, 1))
    assert causes(compare(broken, whole).fixed_findings) == [("a", "when note is empty")]
    assert causes(compare(broken, short).only_before) == [("a", "when note is empty")]


def test_a_field_that_fails_whatever_it_holds_is_one_finding_with_one_id():
    api = crashing(
        given=[lambda body: "tag" in body],
        text=[lambda body: isinstance(body.get("note"), str) and not body["note"].isascii()],
        keys=[lambda body: bool(body.keys() - {"title", "note", "tag", "data"})],
    )
    first, second = (fuzz(api, seed=seed).findings("error") for seed in (1, 2))
    assert [f["endpoint"] for f in first].count("POST /given/check") == 1
    (text,) = [f["cause"] for f in first if "text" in f["endpoint"]]
    assert text == 'fails when note is "\\u00e9"'
    assert len(first) <= 4
    assert [f["id"] for f in first if "keys" not in f["endpoint"]] == [
        f["id"] for f in second if "keys" not in f["endpoint"]
    ]


def test_a_crash_that_comes_by_chance_is_not_blamed_on_each_input():
    rng = random.Random(1)
    report = fuzz(crashing(a=[lambda body: rng.random() < 0.1]), "--concurrency", 1)
    assert 1 <= len(report.findings("error")) <= 2


def test_stored_values_that_break_one_read_are_told_apart():
    api = Tiny()

    @api.route("GET /notes/{id}", numbers=["id"])
    def read(call):
        row = rows.get(call.path["id"])
        if row and (row.get("name") == "" or holds("text", "\0")(row)):
            return 500, {"error": "internal error"}
        return (200, row) if row else (404, {})

    rows = crud(api, "/notes", body=fields("name", text=TEXT))
    found = [cause.partition(" when ")[2] for _, cause in errors(fuzz(api))]
    assert sorted(found) == ["name is empty", 'text is "\\u0000"']


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    output = tmp_path_factory.mktemp("unchanged") / "report.json"
    return fuzz(as_released(), "--baseline", RELEASED / "known.json", output=output, seed=2)


def test_a_released_baseline_accepts_every_fault_that_it_was_written_for(unchanged):
    assert len(errors(unchanged, accepted=True)) == 5
    assert unchanged.result.code == 0


@pytest.mark.parametrize("name", ["known.json", "report.json"])
def test_a_released_baseline_does_not_accept_what_took_a_fixed_faults_place(name):
    api = crashing(moved=[empty("title")], changed=[holds("note", SURROGATE)])
    report = fuzz(api, "--baseline", RELEASED / name, requests=150)
    new = [("changed", 'when note is "\\ud800"'), ("moved", "when title is empty")]
    assert errors(report) == new
    result = compare(read_report(RELEASED / "report.json"), read_report(report.path))
    assert causes(result.fixed_findings) == [("moved", "when note is empty")]
    assert causes(result.only_after) == new


def test_a_released_report_and_a_new_one_of_the_same_api_differ_in_nothing(unchanged):
    old, new = read_report(RELEASED / "report.json"), read_report(unchanged.path)
    assert "tried" not in json.loads((RELEASED / "report.json").read_text())
    for result in (compare(old, new), compare(new, old)):
        assert (result.new_findings, result.fixed_findings, result.regressed) == ([], [], False)
