import pytest

from rubric.core.operation import Encoding, Link, SecurityScheme
from support.documents import DONE, document, load_data, ref

STRING = {"type": "string"}
FORM = "application/x-www-form-urlencoded"


def one(operation, version="3.0.3", path="/things", **top):
    api = load_data(document({path: {"post": {"responses": DONE} | operation}}, version, **top))
    return api.operations[0], api.warnings


def test_query_and_additional_operations_count_and_webhooks_do_not():
    item = {"get": {}, "query": {}, "additionalOperations": {"COPY": {}}, "x-note": {}}
    api = load_data(document({"/a": item, "x-b": {}}, "3.2.0", webhooks={"new": {"post": {}}}))
    assert [operation.endpoint for operation in api.operations] == ["GET /a", "QUERY /a", "COPY /a"]
    assert api.warnings == ()


def test_an_operation_replaces_the_parameters_of_its_path():
    shared = [{"name": n, "in": "header", "schema": STRING} for n in ("X-A", "X-B", "Content-Type")]
    own = [{"name": "x-a", "in": "header", "required": True, "schema": {"type": "integer"}}]
    api = load_data(document({"/a": {"parameters": shared, "get": {"parameters": own}}}))
    assert [(p.name, p.required, p.schema) for p in api.operations[0].parameters] == [
        ("x-a", True, {"type": "integer"}),
        ("X-B", False, STRING),
    ]


@pytest.mark.parametrize(
    ("version", "written", "style", "explode"),
    [
        ("3.0.3", {"in": "query"}, "form", True),
        ("3.0.3", {"in": "query", "style": "pipeDelimited"}, "pipeDelimited", False),
        ("3.0.3", {"in": "header"}, "simple", False),
        ("3.2.0", {"in": "cookie", "style": "cookie"}, "cookie", True),
        ("2.0", {"in": "query"}, "form", False),
        ("2.0", {"in": "query", "collectionFormat": "multi"}, "form", True),
        ("2.0", {"in": "query", "collectionFormat": "tsv"}, "tabDelimited", False),
        ("2.0", {"in": "header", "collectionFormat": "ssv"}, "spaceDelimited", False),
    ],
)
def test_styles(version, written, style, explode):
    array = {"type": "array", "items": STRING}
    described = array if version == "2.0" else {"schema": array}
    operation, warnings = one({"parameters": [{"name": "a", **written, **described}]}, version)
    (parameter,) = operation.parameters
    assert (parameter.style, parameter.explode, parameter.schema) == (style, explode, array)
    assert warnings == ()


@pytest.mark.parametrize(
    ("media", "style", "media_type"),
    [(FORM, "form", None), ("application/json", "querystring", "application/json")],
)
def test_a_whole_query_string(media, style, media_type):
    written = {"name": "q", "in": "querystring", "content": {media: {"schema": {"type": "object"}}}}
    (parameter,) = one({"parameters": [written]}, "3.2.0")[0].parameters
    assert (parameter.location, parameter.style, parameter.media_type) == (
        "query",
        style,
        media_type,
    )


@pytest.mark.parametrize(
    ("path", "declared", "meant", "typed"),
    [
        ("/a/{id}", [], "/a/{id}", False),
        ("/a/{id}", ["ID"], "/a/{id}", True),
        ("/a/{id}", ["id", "other"], "/a/{id}", True),
        ("a/{id}", ["id"], "/a/{id}", True),
        ("/a/:id", ["id"], "/a/{id}", True),
        ("/a/<int:id>", ["id"], "/a/{id}", True),
        ("/a/{id:[0-9]{3}}", ["id"], "/a/{id}", True),
        ("/a/{id+}", ["id"], "/a/{id}", True),
    ],
)
def test_a_path_and_its_parameters_are_made_to_agree(path, declared, meant, typed):
    parameters = [{"name": n, "in": "path", "schema": {"type": "integer"}} for n in declared]
    operation, warnings = one({"parameters": parameters}, path=path)
    assert operation.path == meant
    assert [(p.name, p.required, p.schema["type"]) for p in operation.parameters] == [
        ("id", True, "integer" if typed else "string")
    ]
    assert len(warnings) == 1
    assert warnings[0].startswith(f"paths.{path}")


@pytest.mark.parametrize("path", ["/a/b:run", "/a/:all", "/a#label", "/a?mode=x"])
def test_unusual_paths_that_are_meant_stay(path):
    operation, warnings = one({}, path=path)
    assert (operation.path, warnings) == (path, ())


def test_bodies_are_concrete_and_json_comes_first():
    names = ["application/xml", "image/*", FORM, "application/*+json", "text/json"]
    content = {name: {"schema": ref("Pet")} for name in names}
    operation, _ = one({"requestBody": {"content": content}}, components={"schemas": {"Pet": {}}})
    assert [body.media_type for body in operation.bodies] == [
        "application/json",
        "text/json",
        FORM,
        "application/xml",
        "image/png",
    ]
    assert operation.bodies[3].schema["xml"] == {"name": "Pet"}


def test_swagger_form_fields_become_a_body():
    fields = [
        {"name": "photo", "in": "formData", "type": "file", "required": True},
        {"name": "tags", "in": "formData", "type": "array", "items": STRING},
    ]
    operation, warnings = one({"parameters": fields}, "2.0", consumes=["application/json"])
    (body,) = operation.bodies
    assert (body.media_type, body.required, warnings) == ("multipart/form-data", True, ())
    assert body.schema["properties"]["photo"] == {"type": "string", "format": "binary"}
    assert body.schema["required"] == ["photo"]
    assert body.encoding == {"tags": Encoding(style="form", explode=False)}


def test_swagger_media_types_come_from_the_operation_and_then_the_document():
    written = {
        "consumes": ["text/plain"],
        "parameters": [{"name": "b", "in": "body", "schema": STRING}],
        "responses": {"200": {"schema": STRING, "headers": {"Location": STRING}}},
    }
    operation, _ = one(written, "2.0", consumes=["application/xml"], produces=["text/csv"])
    assert [body.media_type for body in operation.bodies] == ["text/plain"]
    assert operation.responses["200"].content == {"text/csv": STRING}
    assert operation.responses["200"].headers == ("location",)


@pytest.mark.parametrize(
    "written",
    [
        {"parameters": [{"name": "b", "in": "body", "schema": STRING}]},
        {"requestBody": {"schema": STRING}},
        {"requestBody": {"content": {"application/json": STRING}}},
        {"requestBody": {"content": {"json": {"schema": STRING}}}},
    ],
)
def test_a_misplaced_body_is_still_the_body(written):
    operation, warnings = one(written)
    assert [(body.media_type, body.schema) for body in operation.bodies] == [
        ("application/json", STRING)
    ]
    assert len(warnings) == 1


def test_a_broken_part_costs_at_most_its_own_operation():
    gone = {"$ref": "#/nowhere"}
    paths = {
        "/a": {"get": gone, "put": {"parameters": [gone, 5], "responses": {"200": gone}}},
        "/b": gone,
        "/c": {"GET": {}, "fetch": {}},
    }
    api = load_data(document(paths))
    assert [(operation.endpoint, bool(operation.unusable)) for operation in api.operations] == [
        ("GET /a", True),
        ("PUT /a", False),
        ("GET /c", False),
    ]
    assert {text.partition(": ")[0] for text in api.warnings} == {
        "paths./a.get.$ref",
        "paths./a.put.parameters[0].$ref",
        "paths./a.put.parameters[1]",
        "paths./a.put.responses.200.$ref",
        "paths./b.$ref",
        "paths./c.GET",
        "paths./c.fetch",
    }


def test_links_lead_to_endpoints():
    links = {
        "byId": {"operationId": "read", "parameters": {"id": "$response.body#/id"}},
        "byRef": {"operationRef": "#/paths/~1a~1%7Bid%7D/get"},
        "broken": {"operationId": "gone"},
    }
    read = {"operationId": "read", "parameters": [{"name": "id", "in": "path", "schema": STRING}]}
    paths = {"/a": {"post": {"responses": {"2xx": {"links": links}}}}, "/a/{id}": {"get": read}}
    api = load_data(document(paths))
    assert api.operations[0].responses["2XX"].links == (
        Link("GET /a/{id}", {"id": "$response.body#/id"}),
        Link("GET /a/{id}", {}),
    )
    assert len(api.warnings) == 1


def test_security_of_both_dialects():
    schemes = {
        "key": {"type": "apiKey", "in": "query", "name": "k"},
        "jwt": {"type": "http", "scheme": "Bearer"},
        "old": {"type": "oauth2", "flow": "application", "tokenUrl": "/t"},
        "new": {"type": "oauth2", "flows": {"password": {"tokenUrl": "/p"}, "implicit": {}}},
    }
    item = {"get": {}, "put": {"security": []}, "post": {"security": [{}, {"key": []}]}}
    top = {"security": [{"jwt": []}], "components": {"securitySchemes": schemes}}
    api = load_data(document({"/a": item}, **top))
    assert [operation.needs_login for operation in api.operations] == [True, False, False]
    assert api.security_schemes == {
        "key": SecurityScheme("api_key", "query", "k"),
        "jwt": SecurityScheme("bearer"),
        "old": SecurityScheme("oauth2", token_urls={"clientCredentials": "/t"}),
        "new": SecurityScheme("oauth2", token_urls={"password": "/p"}),
    }


@pytest.mark.parametrize(
    ("url", "base"),
    [
        ("/", ""),
        ("/v1/", "/v1"),
        ("v1", "/v1"),
        ("v1.0/a b", "/v1.0/a%20b"),
        ("https://api.example.com", ""),
        ("//api.example.com/v1", "/v1"),
        ("api.example.com/v1", "/v1"),
        ("localhost:8080/v1", "/v1"),
        ("{scheme}://example.com:{port}/{base}", "/a/b"),
        ("{{baseUrl}}/v1", "/v1"),
    ],
)
def test_only_the_path_of_a_server_is_used(url, base):
    variables = {"scheme": {"enum": ["https"]}, "port": {"default": 1}, "base": {"default": "a/b"}}
    assert one({}, servers=[{"url": url, "variables": variables}])[0].base_path == base


def test_the_nearest_servers_win():
    paths = {
        "/a": {"get": {}},
        "/b": {"servers": [{"url": "/path"}], "get": {}, "put": {"servers": [{"url": "/own"}]}},
    }
    api = load_data(document(paths, servers=[{"url": "/root"}]))
    assert [operation.base_path for operation in api.operations] == ["/root", "/path", "/own"]
