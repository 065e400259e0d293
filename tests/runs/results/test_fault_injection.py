"""Whatever comes between Rubric and a correct API, and whenever it starts, no command passes."""

import random
import re

import pytest

from support.faulty_proxy import FAULTS, faulty_proxy
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import report_of

NAMED_AS = {
    "throttle": "429",
    "redirect": "302 redirect to /sso/start",
    "refuse": "403",
    "page": "a page or an error in place of its data",
    "drop": "dropped|reset with no answer",
}
FLAGS = {
    "run": ("--requests", 300, "--no-races"),
    "fuzz": ("--requests", 200, "--no-races"),
    "capacity": ("--duration", "3s", "--max-rate", 200),
}


def correct_api():
    api = Tiny()
    crud(api, "/notes")
    returns = {"200": {"description": "", "content": {"application/json": {"schema": fields("a")}}}}
    size = {"name": "size", "in": "query", "schema": NUMBER}
    api.route("GET /stats", parameters=[size], responses=returns)(lambda call: (200, {"a": "b"}))
    return api


def told(report):
    """What the terminal gives as the reasons."""
    failed = [entry["reason"] for entry in report["endpoints"] if entry["status"] == "FAILED"]
    return " ".join(report["reasons"] + failed)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", FLAGS)
def test_a_fault_above_the_thresholds_fails_and_is_named(command, fault):
    rng = random.Random(f"{command} {fault}")
    moment = rng.randrange(40 if command == "capacity" else 150)  # before the measuring ends
    share = rng.uniform(0.3, 1)
    with faulty_proxy(correct_api(), fault, moment, share) as url:
        report = report_of(command, url, *FLAGS[command])
    assert report.result.code == 1
    assert re.search(NAMED_AS[fault], told(report))


@pytest.mark.parametrize("command", FLAGS)
def test_the_proxy_alone_fails_nothing(command):
    with faulty_proxy(correct_api(), "refuse", 0, share=0) as url:
        report = report_of(command, url, *FLAGS[command])
    assert (report.result.code, report["reasons"]) == (0, [])


@pytest.mark.parametrize("fault", ["throttle", "redirect", "refuse", "page"])
def test_a_fault_well_below_the_thresholds_passes(fault):
    with faulty_proxy(correct_api(), fault, moment=100, share=0.01) as url:
        report = report_of("run", url, *FLAGS["run"])
    assert (report.result.code, report["reasons"]) == (0, [])
    assert any(entry["unsuccessful"] for entry in report["endpoints"])
