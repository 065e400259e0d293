"""What the dependency graph makes of paths and names, before any request."""

import pytest

from rubric.fuzzer.graph import Effect, build_graph
from support.documents import load_data
from support.tiny import NUMBER, Tiny, fields


def graph_of(*endpoints, **bodies):
    api = Tiny()
    for endpoint in endpoints:
        writes = endpoint.startswith(("POST", "PUT", "PATCH"))
        api.route(endpoint, bodies.get(endpoint, fields("name") if writes else None))
    return build_graph(load_data(api.document))


def sources(graph, endpoint):
    return {need["input"].split()[-1]: need["from"] for need in graph.describe(endpoint)["needs"]}


@pytest.mark.parametrize(
    ("maker", "taker"),
    [
        ("POST /users", "GET /users/{id}"),
        ("POST /users/", "GET /users/{userId}"),
        ("POST /user/create", "GET /user/{id}"),
        ("POST /user/createWithList", "GET /user/{id}"),
        ("POST /register", "GET /users/{id}"),
        ("POST /categories", "GET /reports/{category_id}"),
        ("POST /flow_runs", "GET /ui/flow-runs/{id}"),
        ("POST /posts", "GET /posts/by-slug/{slug}"),
        ("POST /v1/books", "POST /v1/books/{book}:archive"),
        ("PUT /files/{filepath}", "GET /raw/{filepath}"),
        ("POST /workers/heartbeat", "DELETE /workers/{name}"),
    ],
)
def test_a_key_in_a_path_comes_from_its_maker(maker, taker):
    graph = graph_of(maker, taker)
    assert list(sources(graph, taker).values()) == [[maker]]
    assert graph.bucket(taker) == "C"


def test_ids_in_a_body_win_over_bucket_b():
    body = fields("from_account_id", "memo", from_account_id=NUMBER)
    graph = graph_of("POST /accounts", "POST /transfers", **{"POST /transfers": body})
    assert sources(graph, "POST /transfers") == {"from_account_id": ["POST /accounts"]}
    assert (graph.bucket("POST /accounts"), graph.bucket("POST /transfers")) == ("B", "C")


def test_a_quantity_in_a_path_is_no_key():
    assert graph_of("GET /delay/{seconds}").bucket("GET /delay/{seconds}") == "A"


def test_a_list_supplies_what_nothing_creates():
    graph = graph_of("GET /countries", "GET /countries/{code}")
    assert sources(graph, "GET /countries/{code}") == {"code": ["GET /countries"]}


def test_parents_come_before_children():
    creates = ["POST /orgs", "POST /orgs/{org}/teams", "POST /orgs/{org}/teams/{team}/boards"]
    graph = graph_of(*reversed(creates))
    assert [graph.depth(endpoint) for endpoint in creates] == [0, 1, 2]


@pytest.mark.parametrize(
    ("endpoint", "effect"),
    [
        ("POST /things/search", Effect.READ),
        ("POST /filters", Effect.CREATE),
        ("POST /things/{id}/delete", Effect.DELETE),
        ("POST /things/{id}/clone", Effect.ACTION),
        ("PATCH /things/{id}", Effect.UPDATE),
    ],
)
def test_a_post_is_told_apart_by_its_name(endpoint, effect):
    assert graph_of(endpoint).nodes[endpoint].effect is effect


def test_a_post_that_restores_a_row_does_not_supply_its_key():
    api = Tiny()
    api.route("POST /files/{file_id}", status=201, summary="Restore file")
    api.route("GET /files/{file_id}")
    assert sources(build_graph(load_data(api.document)), "GET /files/{file_id}") == {"file_id": []}
