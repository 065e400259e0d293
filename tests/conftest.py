"""Keeps every test away from the developer's home, settings, credentials and checkout."""

import copy
import gc
import os
import re
import tempfile

import pytest
import trustme

from rubric.fuzzer.values import draw
from rubric.runs.findings import publish

SETTINGS = re.compile(r"LLM_PROVIDER$|(GROQ|OPENAI|ANTHROPIC)_|RUBRIC_(?!TEST_)")
INSTALLED_BY_CI = re.compile(r"chromium|registry", re.IGNORECASE)
DRAWN = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "fresh_draws: shares no drawn values with other runs")
    # At the default of 700, the collector takes nearly a tenth of a run's time.
    gc.set_threshold(20_000)


def pytest_collection_finish():
    """What is loaded by now stays to the end, so no collection needs to walk it."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def anyio_backend():
    return "asyncio"


def move_in(patch, tmp_path_factory, folder):
    home = tempfile.mkdtemp(prefix="home", dir=tmp_path_factory.getbasetemp())
    patch.setenv("HOME", home)
    patch.setenv("USERPROFILE", home)
    patch.chdir(folder)


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """Covers fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(SETTINGS.match, list(os.environ)):
            patch.delenv(name)
        move_in(patch, tmp_path_factory, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def isolated_test(monkeypatch, tmp_path_factory, tmp_path):
    """Each test starts in its own `tmp_path`, with an empty home."""
    move_in(monkeypatch, tmp_path_factory, tmp_path)


@pytest.fixture(scope="session", autouse=True)
def without_second_opinion():
    """Its child process takes most of a second to start, in each of hundreds of runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publish, "opinions", lambda document, disputes: [])
        yield


@pytest.fixture(scope="session", autouse=True)
def small_trust_store(request, tmp_path_factory):
    """Every httpx client parses the whole store, though only a model's download needs it."""
    path = tmp_path_factory.mktemp("trust") / "ca.pem"
    trustme.CA().cert_pem.write_to_path(path)
    with pytest.MonkeyPatch.context() as patch:
        if not any(item.get_closest_marker("local_model") for item in request.session.items):
            patch.setenv("SSL_CERT_FILE", str(path))
        yield


@pytest.fixture(autouse=True)
def shared_draws(request, monkeypatch):
    """Hundreds of runs have one seed, and each would have Hypothesis draw the same values again.

    The label holds the seed and names the strategy. A test that a seed gives the same values
    twice is marked `fresh_draws`.
    """
    fresh = draw._draw

    def shared(build, label, size):
        if (label, size) not in DRAWN:
            DRAWN[label, size] = fresh(build, label, size)
        return copy.deepcopy(DRAWN[label, size])

    if not request.node.get_closest_marker("fresh_draws"):
        monkeypatch.setattr(draw, "_draw", shared)


def fail_if_ci_should_have_run(report):
    """CI installs these programs, so a skip there would hide a broken set-up."""
    if os.environ.get("CI") == "true" and report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2]
        if INSTALLED_BY_CI.search(reason):
            report.outcome, report.longrepr = "failed", f"CI must run this test. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_ci_should_have_run((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_ci_should_have_run((yield))
