"""However a document is damaged, it loads and gives cases, or is refused with a message."""

import copy
import json
import os
import random
from itertools import islice

import pytest
import yaml

from rubric.core.case import Tier, walk
from rubric.core.errors import DocumentError
from rubric.core.schema import compile_schema
from rubric.fuzzer.cases import CaseMaker
from rubric.fuzzer.graph import build_graph
from rubric.fuzzer.spec.document import load_file
from rubric.fuzzer.spec.subschemas import target, within
from rubric.fuzzer.wire import encode
from support.documents import document, load_data, ref

ROUNDS = int(os.environ.get("RUBRIC_TEST_ROUNDS", "60"))
TEXT = {"type": "string", "minLength": 1, "maxLength": 9, "pattern": "^[a-z]+$", "example": "ab"}
COUNT = {"type": "integer", "format": "int32", "minimum": 1, "maximum": 9, "multipleOf": 1}
LIST = {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 1, "uniqueItems": True}
SCHEMAS = {
    "Pet": {
        "type": "object",
        "required": ["id", "kind"],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}},
        "xml": {"name": "pet"},
        "properties": {
            "id": COUNT | {"readOnly": True},
            "kind": {"type": "string", "xml": {"attribute": True}},
            "friend": ref("Pet") | {"nullable": True},
        },
    },
    "Cat": {"allOf": [ref("Pet"), {"properties": {"tags": LIST}, "required": ["tags"]}]},
    "Note": {
        "oneOf": [TEXT, {"type": "number", "exclusiveMinimum": 0, "default": 1.5}],
        "not": {"const": "no"},
    },
    "Form": {
        "properties": {"file": {"type": "string", "format": "binary"}, "note": ref("Note")},
        "additionalProperties": {"type": "string", "format": "email"},
        "dependentRequired": {"file": ["note"]},
        "if": {"required": ["note"]},
        "then": {"minProperties": 1},
    },
}
LINK = {"operationId": "read", "parameters": {"id": "$response.body#/id"}}
ANSWER = {"content": {"application/json": {"schema": ref("Pet")}}, "links": {"read": LINK}}
CONTENT = {
    "application/json": {"schema": ref("Pet"), "examples": {"a": {"value": {"kind": "cat"}}}},
    "application/xml": {"schema": ref("Cat")},
    "multipart/form-data": {"schema": ref("Form"), "encoding": {"note": {"contentType": "text/*"}}},
}
PARAMETERS = [
    {"name": "id", "in": "path", "required": True, "style": "label", "schema": COUNT},
    {"name": "tags", "in": "query", "explode": False, "schema": LIST, "example": ["a"]},
    {"name": "X-Note", "in": "header", "required": True, "schema": TEXT},
    {"name": "c", "in": "cookie", "content": {"application/json": {"schema": ref("Note")}}},
]
OPENAPI = document(
    {
        "/pets": {"post": {"requestBody": {"content": CONTENT}, "responses": {"201": ANSWER}}},
        "/pets/{id}": {"parameters": PARAMETERS, "get": {"operationId": "read", "tags": ["a"]}},
    },
    "3.1.0",
    servers=[{"url": "https://example.com/{v}", "variables": {"v": {"default": "v1"}}}],
    security=[{"key": []}],
    components={
        "schemas": SCHEMAS,
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
    },
)
FIELDS = [
    {"name": "id", "in": "path", **COUNT},
    {"name": "tags", "in": "formData", "collectionFormat": "pipes", "required": True, **LIST},
    {"name": "file", "in": "formData", "type": "file"},
]
BODY = {"name": "b", "in": "body", "schema": {"$ref": "#/definitions/Row"}}
SWAGGER = document(
    {
        "/rows": {"post": {"parameters": [BODY], "responses": {"200": {"schema": LIST}}}},
        "/rows/{id}": {"put": {"consumes": ["multipart/form-data"], "parameters": FIELDS}},
    },
    "2.0",
    basePath="/v1",
    definitions={"Row": {"required": ["a"], "properties": {"a": TEXT, "b": COUNT, "c": LIST}}},
)
JUNK = [
    *(None, True, False, 0, -1, 0.5, 10**9, 10**30, 10**400, 1e308, 1e-320, float("nan")),
    *(
        "",
        " ",
        "#",
        "#/",
        "/",
        "{",
        "}{",
        "*/*",
        "a\nb",
        "\x00",
        "é😀",
        "\ud800",
        "//[",
        "%",
        "(a*)*b",
    ),
    *("object", "array", "null", "body", "querystring", "deepObject", "matrix", "date-time"),
    *([], {}, [[]], [None], [{}], {"": {}}, {"$ref": "#"}, {"$ref": "#/paths"}, {"$ref": 1}),
]


def mutated(rng):
    data = json.loads(json.dumps(rng.choice([OPENAPI, OPENAPI, SWAGGER])))
    for _ in range(rng.randint(1, 6)):
        parts = [(spot, value) for spot, value in walk(data) if spot]
        holder = rng.choice([data] + [v for _, v in parts if v and isinstance(v, dict | list)])
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        spot, other = rng.choice(parts)
        pointer = "#" + "".join("/" + str(step).replace("/", "~1") for step in spot)
        value = copy.deepcopy(rng.choice([rng.choice(JUNK)] * 3 + [other, {"$ref": pointer}]))
        way = rng.choice(["replace", "replace", "delete", "wrap", "graft"])
        if way == "delete":
            del holder[key]
        elif way == "graft" and isinstance(holder, dict):
            holder[str(spot[-1])] = copy.deepcopy(other)
        else:
            holder[key] = [holder[key]] if way == "wrap" else value
    return data


def exercise(api):
    graph, maker = build_graph(api), CaseMaker(api, 1)
    for operation in api.operations:
        graph.describe(operation.endpoint)
        schemas = [part.schema for part in (*operation.parameters, *operation.bodies)]
        schemas += [
            s for response in operation.responses.values() for s in response.content.values()
        ]
        for schema in schemas:
            assert {target(part) for part in within(schema)} <= {"", *api.defs}
            compile_schema(schema, api.defs, formats=True).is_valid({"kind": "cat"})
        made = maker.of(operation)
        cases = [case for tier in Tier for case in made.tier(tier)]
        cases += [case for base in made.starts()[:1] for case in islice(made.hostile(base), 10)]
        for case in cases:
            encode(operation, case.inputs)


@pytest.mark.parametrize("written", [OPENAPI, SWAGGER])
def test_the_undamaged_documents_are_sound(written):
    api = load_data(written)
    assert all(CaseMaker(api, 1).of(operation).starts() for operation in api.operations)
    assert all("nullable" in warning for warning in api.warnings)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_damaged_structure(seed):
    rng = random.Random(seed)
    for attempt in range(5):  # loading is cheap, and making cases is not
        data = mutated(rng)
        try:
            api = load_data(data)
        except DocumentError as error:
            assert "`paths`" in error.message or "OpenAPI" in error.message
        else:
            if attempt == 0:
                exercise(api)


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_damaged_bytes(tmp_path, dump):
    rng, whole, outcomes = random.Random(1), dump(OPENAPI, indent=2).encode(), set()
    for _ in range(ROUNDS * 3):
        at = rng.randrange(len(whole))
        inserted = bytes(rng.choices(b"\0\t\n \"#%&'*,-:<>?[\\]{|}!\xff\xc3", k=rng.randint(0, 3)))
        rest = whole[at + rng.choice([0, 1, 20, len(whole)]) :]
        (tmp_path / "a").write_bytes(whole[:at] + inserted + rest)
        try:
            outcomes.add(bool(load_file(tmp_path / "a")))
        except DocumentError as error:
            outcomes.add(error.exit_code)
    assert outcomes == {True, 2}
