import gzip
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest

from rubric.core.errors import DocumentError, TargetError, UsageError
from rubric.core.options import LoginOptions, Options
from rubric.core.target import Transport
from rubric.target.discover.address import names_file, parse_address
from rubric.target.discover.find import find_api
from support.documents import document, echo_document, ref

WOOD = {"enum": ["wood"]}


@contextmanager
def site(pages):
    """Serves `pages`: a body, (status, headers, body) or a function. Yields origin and requests."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers))
            page = pages.get(self.path, pages.get("*", (404, {}, "")))
            page = page(self.headers) if callable(page) else page
            status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
            body = json.dumps(body) if isinstance(body, dict) else body
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def find(url, **options):
    return anyio.run(find_api, Options(url, **options))


def crates(server=None, path="/crates"):
    return document({path: {"get": {}}}, **({"servers": [{"url": server}]} if server else {}))


def target(found):
    (operation,) = found.api.operations
    return operation.base_path + operation.path


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost:8000", "http://localhost:8000/"),
        (":8000", "http://localhost:8000/"),
        (" '127.0.0.1:8000/v1/' ", "http://127.0.0.1:8000/v1/"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("shop:8080//a b", "http://shop:8080/a%20b"),
        ("api.example.com/docs#/pets", "https://api.example.com/docs"),
        ("HTTPS://API.Example.com:443", "https://api.example.com/"),
        ("bücher.example", "https://xn--bcher-kva.example/"),
    ],
)
def test_a_url_as_people_type_it(typed, url):
    assert parse_address(typed).url == url


@pytest.mark.parametrize(
    "typed",
    ["", "ftp://a", "http://", "http://a:b", "http://a:99999", "a b", "http://[", "openapi.yaml"],
)
def test_what_is_no_url_is_refused(typed):
    with pytest.raises(UsageError):
        parse_address(typed)


def test_a_password_in_the_url_is_not_repeated():
    with pytest.raises(UsageError) as caught:
        parse_address("http://me:hunter2@localhost/openapi.json")
    assert "hunter2" not in str(caught.value)


def test_files_and_urls_are_told_apart():
    files = [
        "openapi.yaml",
        "specs/api.json",
        "./api",
        "../a.b/c",
        "/tmp/a",
        "~/a.yml",
        "C:\\a.yml",
    ]
    urls = ["localhost", "localhost/openapi.json", "shop:80", ":80", "a.example.com/api.yaml"]
    assert [text for text in files + urls if names_file(text)] == files


@pytest.mark.parametrize("typed", ["", "/", "/openapi.json", "/docs", "/docs/", "/redoc#tag"])
def test_every_way_to_point_at_an_api(typed):
    with site({"/openapi.json": crates(), "/docs": "<html>"}) as (origin, _):
        found = find(origin.removeprefix("http://") + typed)
    assert (found.origin, found.source, target(found)) == (
        origin,
        f"{origin}/openapi.json",
        "/crates",
    )


def test_openapi_json_comes_first_and_nothing_follows_it():
    with site({"*": crates()}) as (origin, seen):
        find(origin)
    assert [path for path, _ in seen] == ["/openapi.json"]


@pytest.mark.parametrize(
    "place", ["/swagger.yaml", "/v3/api-docs", "/swagger/v1/swagger.json", "/"]
)
def test_the_usual_places_past_a_page_that_answers_everything(place):
    with site({place: crates(), "*": "<!doctype html><p>An app"}) as (origin, _):
        assert target(find(origin)) == target(find(origin + place)) == "/crates"


@pytest.mark.parametrize(
    ("typed", "place", "server", "path", "meant"),
    [
        ("", "/openapi.json", "/depot/v4", "/crates", "/depot/v4/crates"),
        ("/depot/v4", "/openapi.json", "/depot/v4", "/crates", "/depot/v4/crates"),
        ("/depot/", "/depot/openapi.json", "/depot/v4", "/crates", "/depot/v4/crates"),
        ("/gate/v4", "/gate/v4/openapi.json", "/v4", "/crates", "/gate/v4/crates"),
        ("/v5", "/v5/openapi.json", "https://example.com/v4", "/crates", "/v5/crates"),
        ("/api", "/api/openapi.json", None, "/crates", "/api/crates"),
        ("/api/v1", "/api/openapi.json", None, "/api/v1/crates", "/api/v1/crates"),
        ("/crates", "/openapi.json", None, "/crates", "/crates"),
        ("/v1", "/v1/openapi.json", "/v1", "/v1/crates", "/v1/v1/crates"),
        ("/api/docs", "/api/openapi.json", None, "/crates", "/api/crates"),
        ("/api/openapi.json", "/api/openapi.json", None, "/crates", "/api/crates"),
        ("/api/openapi.json", "/api/openapi.json", "/", "/crates", "/crates"),
        ("/files/a.json", "/files/a.json", "/v4", "/crates", "/v4/crates"),
        ("/static/a.yaml", "/static/a.yaml", None, "/crates", "/crates"),
        ("/describe", "/describe", None, "/crates", "/crates"),
        ("/rest/v1/", "/rest/v1/", "/", "/crates", "/rest/v1/crates"),
        ("/api/schema/", "/api/schema/", None, "/api/crates", "/api/crates"),
        ("/docs", "/docs/openapi.json", "/docs", "/crates", "/docs/crates"),
        ("/a/openapi.json", "/a/openapi.json", "./v2", "/crates", "/a/v2/crates"),
    ],
)
def test_the_base_path_appears_once(typed, place, server, path, meant):
    with site({place: crates(server, path)}) as (origin, _):
        assert target(find(origin + typed)) == meant


def test_the_server_at_the_typed_origin_is_preferred():
    pages = {}
    with site(pages) as (origin, _):
        servers = [{"url": "https://example.com/live"}, {"url": f"{origin}/local"}]
        pages["/openapi.json"] = crates() | {"servers": servers}
        assert target(find(origin)) == "/local/crates"


@pytest.mark.parametrize(
    "pages",
    [
        {"/docs": "<html><script>SwaggerUIBundle({url: '/x/y.json'})</script>"},
        {"/docs": '<html><redoc spec-url="x/y.json"></redoc>'},
        {
            "/docs": (302, {"Location": "/ui/"}, ""),
            "/ui/": '<html><script src="./swagger-initializer.js">',
            "/ui/swagger-initializer.js": 'ui({"configUrl" : "/config"})',
            "/config": {"urls": [{"url": "/x/y.json"}]},
        },
        {
            "/docs": '<html><script src="/swagger-ui-init.js">',
            "/swagger-ui-init.js": f'var options = {{"swaggerDoc": {json.dumps(crates())}, a: 1}}',
        },
    ],
)
def test_a_documentation_page_leads_to_its_document(pages):
    with site(pages | {"/x/y.json": crates()}) as (origin, _):
        assert target(find(f"{origin}/docs")) == target(find(origin)) == "/crates"


def test_with_a_spec_nothing_else_is_requested(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(crates()))
    with site({"/a": crates()}) as (origin, seen):
        assert target(find(f"{origin}/v1", spec=str(tmp_path / "a.json"))) == "/v1/crates"
        assert target(find(origin, spec=f"{origin}/a")) == "/crates"
    assert [path for path, _ in seen] == ["/a"]


def test_references_are_fetched_beside_the_document_with_credentials():
    pages = {
        "/v1/openapi.json": echo_document({"$ref": "my parts/a.yaml"}),
        "/v1/my%20parts/a.yaml": {"$ref": "b.yaml"},
        "/v1/my%20parts/b.yaml": (
            200,
            {"Content-Encoding": "gzip"},
            gzip.compress(b"enum: [wood]"),
        ),
    }
    with site(pages) as (origin, seen):
        found = find(f"{origin}/v1", headers=(("X-Team", "a"),), login=LoginOptions(token="t"))
    assert found.api.defs["b"] == WOOD
    assert [(h["X-Team"], h["Authorization"]) for _, h in seen] == [("a", "Bearer t")] * 3


def test_a_document_behind_the_login():
    def guarded(headers):
        return crates() if headers["Authorization"] == "Basic bWU6c2VzYW1l" else (401, {}, "")

    with site({"/openapi.json": guarded}) as (origin, _):
        assert (
            target(find(origin, login=LoginOptions(username="me", password="sesame"))) == "/crates"
        )


def test_another_origin_needs_naming_and_never_gets_credentials():
    with site({"/a.json": WOOD, "/spec": crates()}) as (other, elsewhere):
        written = echo_document(ref("A"), A={"$ref": f"{other}/a.json"})
        with site({"/openapi.json": written}) as (origin, _):
            assert f"--allow-ref-origin {other}" in find(origin).api.warnings[0]
            assert elsewhere == []
            login = LoginOptions(token="t")
            assert find(origin, allow_ref_origins=(other,), login=login).api.defs["a"] == WOOD
            assert find(origin, spec=f"{other}/spec", login=login).origin == origin
    assert [headers["Authorization"] for _, headers in elsewhere] == [None, None]


def test_a_fetched_document_cannot_read_a_local_file(tmp_path):
    (local := tmp_path / "local.json").write_text(json.dumps(WOOD))
    for written in (local.as_uri(), str(local), "local.json"):
        with site({"/openapi.json": echo_document(ref("A"), A={"$ref": written})}) as (origin, _):
            api = find(origin).api
        assert (api.defs, len(api.warnings)) == ({"A": {}}, 1)


def test_neither_a_redirect_nor_a_page_leads_to_another_origin():
    with site({"*": crates()}) as (other, elsewhere):
        moved = {"*": (301, {"Location": f"{other}/openapi.json"}, "")}
        with (
            site(moved) as (origin, _),
            pytest.raises(DocumentError, match=f"redirects to {other}"),
        ):
            find(origin)
        page = {"/docs": f"<html>url: '{other}/a.json'"}
        with (
            site(page) as (origin, _),
            pytest.raises(DocumentError, match=f"--spec {other}/a.json"),
        ):
            find(origin)
    assert elsewhere == []


@pytest.mark.parametrize(
    ("pages", "typed", "said"),
    [
        ({}, "", "No OpenAPI document at .*\n.*--spec"),
        ({"*": {"detail": "hello"}}, "", "No OpenAPI document at"),
        ({"*": (401, {}, "")}, "", "401.*needs a login.*\n.*-H"),
        ({"/openapi.json": (500, {}, "")}, "", "openapi.json answered 500"),
        ({"*": "<html>"}, "", "HTML page"),
        ({"/openapi.json": json.dumps(crates())[:50]}, "", "line 1: the JSON is cut off"),
        ({"/openapi.json": crates()}, "/v2.json?key=hunter2", "v2.json answered 404"),
        ({"*": (302, {"Location": "/openapi.json"}, "")}, "/openapi.json", "redirects"),
    ],
)
def test_a_search_that_fails_says_why(pages, typed, said):
    with site(pages) as (origin, _), pytest.raises(DocumentError, match=said):
        find(origin + typed)


def test_the_size_limit_holds_after_decompression():
    packed = (200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 101_000_000, 1))
    with site({"*": packed}) as (origin, _), pytest.raises(DocumentError, match="100 MB"):
        find(origin)


def test_a_server_that_is_absent_or_silent():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(TargetError, match=url):
            find(url)
        port.listen()
        with pytest.raises(TargetError, match="--timeout"):
            find(url, transport=Transport(timeout=0.2))
