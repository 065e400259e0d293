"""Where Rubric must do as curl, Jenkins and other programs do."""

import random
import ssl
from pathlib import Path
from xml.etree.ElementTree import fromstring

import anyio
import pytest
import trustme
from hdrh.histogram import HdrHistogram

from rubric.core.exchange import Request
from rubric.core.histogram import HIGHEST_MICROS, Histogram
from rubric.core.target import Target, Transport
from rubric.engine.sender import open_sender
from rubric.reports.distribution import Distribution
from rubric.reports.json_report import render_json
from rubric.reports.junit import render_junit
from rubric.target.discover.address import parse_address
from support.cli import rubric
from support.documents import document
from support.loaded import READ
from support.made_runs import full_run
from support.raw_server import raw_server, response


def test_an_intermediate_authority_serves_for_the_target_and_for_a_document_elsewhere():
    issuer, tls = trustme.CA().create_child_ca(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("127.0.0.1").configure_cert(tls)
    issuer.cert_pem.write_to_path("ca.pem")
    spec = response(body=document({"/a": READ}))
    with raw_server(tls=tls) as api, raw_server(lambda seen: spec, tls=tls) as docs:
        flags = "try", api.url, "GET /a", "--spec", f"{docs.url}/openapi.json"
        assert rubric(*flags, "--ca-file", "ca.pem").code == 0
        assert "does not verify" in rubric(*flags).err


@pytest.mark.parametrize(
    ("lengths", "outcome"),
    [("2\r\nContent-Length: 2", 200), ("2, 2", 200), ("2\r\nContent-Length: 3", "garbled")],
)
def test_both_transports_take_a_repeated_length_only_if_it_is_equal(lengths, outcome):
    async def send(url, proxy):
        async with open_sender(Target(url, Transport(proxy=proxy)), 1) as sender:
            return [(await sender.send(Request("GET", "/"))).outcome for _ in range(2)]

    with raw_server(lambda seen: response(Content_Length=lengths)) as server:
        for proxy in (None, server.url):
            assert anyio.run(send, server.url, proxy) == [outcome] * 2


def test_junit_has_only_the_attributes_that_jenkins_allows():
    counts = {"name", "time", "tests", "failures", "errors"}
    allowed = {
        "testsuites": counts,
        "testsuite": counts | {"skipped", "timestamp"},
        "testcase": {"name", "time", "classname"},
        "property": {"name", "value"},
        **{tag: {"type", "message"} for tag in ("failure", "error", "skipped")},
    }
    root = fromstring(render_junit(full_run()))
    assert all(set(it.attrib) <= allowed.get(it.tag, set()) for it in root.iter())
    assert root[0].get("skipped") == "2"


@pytest.mark.parametrize("host", ["xn--j2bd4cyah0f.test", "हिन्दी.test"])
def test_a_host_name_may_have_combining_marks(host):
    assert parse_address(f"http://{host}:81").origin == "http://xn--j2bd4cyah0f.test:81"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_opens_is_a_baseline_too(encoding):
    Path("r.json").write_text(render_json(full_run()), encoding=encoding, newline="\r\n")
    assert rubric("report", "r.json").code == 0
    assert "refused" in rubric("run", "http://127.0.0.1:9", "--baseline", "r.json").err


def test_histograms_are_the_same_as_the_reference_librarys():
    chance = random.Random(1)
    for size in (0, 1, 3, 500, 20_000):
        micros = [int(chance.lognormvariate(8, 3)) % HIGHEST_MICROS for _ in range(size)]
        own, theirs = Histogram(), HdrHistogram(1, HIGHEST_MICROS, 3)
        own.extend((value + 0.5) / 1e6 for value in micros)
        for value in micros:
            theirs.record_value(value)
        assert HdrHistogram.decode(own.encode()).equals(theirs)
        read = Distribution.decode(theirs.encode().decode())
        assert read.size == size
        for percent in (50, 95, 100) if size else ():
            assert read.quantile(percent / 100) == theirs.get_value_at_percentile(percent) / 1000
