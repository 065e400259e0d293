import json
from pathlib import Path

import jsonschema
import pytest
from hdrh.histogram import HdrHistogram

from rubric.core.run import Diagnostic
from rubric.reports.distribution import Distribution
from rubric.reports.json_report import (
    default_name,
    read_report,
    render_json,
    report_schema,
    write_report,
)
from support.cli import rubric
from support.made_runs import endpoint, full_run, hostile_run, latencies, run_of

PUBLISHED = Path(__file__).parents[2] / "docs/report.schema.json"
GOOD = render_json(full_run())


def edited(**fields):
    return json.dumps(json.loads(GOOD) | fields).encode()


@pytest.mark.parametrize("run", [full_run(), hostile_run(), run_of()])
def test_a_report_reads_back_the_same_and_meets_the_published_schema(run):
    write_report(run, "r.json")
    assert read_report("r.json") == run
    jsonschema.validate(json.loads(Path("r.json").read_text()), json.loads(PUBLISHED.read_text()))


def test_the_published_schema_is_current_and_can_refuse():
    published, current = json.loads(PUBLISHED.read_text()), report_schema()
    for name, part in current["$defs"].items():
        if "description" not in part:  # an older pydantic leaves out a dataclass's
            published["$defs"][name].pop("description", None)
    assert published == current, "run docs/refresh.py schema"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(edited(suite_result="FINE")), report_schema())


def test_a_fuzzers_payload_is_written_as_strict_json():
    payload = [float("nan"), float("inf"), 10**400, json.loads("[" * 300 + "]" * 300)]
    run = run_of(
        failure_diagnostics=[Diagnostic(endpoint="GET /", payload=payload, cause="", fix="")]
    )
    written = json.loads(render_json(run), parse_constant=pytest.fail)
    assert written["failure_diagnostics"][0]["payload"] == ["nan", "inf", *payload[2:]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_windows_saved_again_opens(encoding):
    Path("r.json").write_text(GOOD, encoding=encoding, newline="\r\n")
    assert read_report("r.json") == full_run()


def test_fields_from_a_later_release_of_the_same_format_are_passed_over():
    Path("r.json").write_bytes(edited(something_new=1))
    assert read_report("r.json") == full_run()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is damaged or is not JSON"),
        (GOOD[:900].encode(), "is damaged or is not JSON"),
        (b"\x80\x81", "is not UTF-8 text"),
        (b"[" * 100_000, "is damaged or is not JSON"),
        (b"[]", "is not a Rubric report"),
        (b'{"openapi": "3.1.0"}', "is not a Rubric report"),
        (b'{"format_version": 2}', "Upgrade Rubric"),
        (edited(format_version="1"), "damaged at format_version"),
        (edited(thresholds={"p95_ms": float("nan")}), "damaged at thresholds.p95_ms"),
        (edited(summary={"total_requests": "many"}), "damaged at summary.total_requests"),
        (edited(summary={"duration_seconds": float("inf")}), "damaged at summary.duration_seconds"),
        (edited(summary={"total_requests": 10**400}), "damaged at summary.total_requests"),
        (GOOD.replace('"status_5xx": 12', '"status_5xx": -12').encode(), "damaged at endpoints.1"),
        (GOOD.replace("HIST", "HISS").encode(), "histogram of GET /users cannot be decoded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_newer_report_exits_2_and_is_left_alone(data, words):
    Path("r.json").write_bytes(data)
    for command in (["report", "r.json", "--html", "r.html"], ["compare", "r.json", "r.json"]):
        result = rubric(*command)
        assert result.code == 2
        assert words in result.err
    assert Path("r.json").read_bytes() == data
    assert not Path("r.html").exists()


def test_the_default_name_holds_no_password_and_never_takes_anothers():
    run = run_of(url="https://me:secret@api.example.test:8443/v1/")
    name = default_name(run)
    assert name == "rubric_report_api_example_test_8443_v1_20260102_030405.json"
    Path(name).touch()
    assert default_name(run) == name.replace(".json", "_2.json")


def test_quantiles_are_those_of_the_histogram_library():
    encoded = endpoint("GET /", latencies(20, 777, spread=1.5)).histogram
    ours, theirs = Distribution.decode(encoded), HdrHistogram.decode(encoded)
    for percentile in (1, 50, 90, 95, 99, 99.9, 100):
        assert ours.quantile(percentile / 100) == theirs.get_value_at_percentile(percentile) / 1000
