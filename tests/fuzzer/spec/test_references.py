import json
import os

import pytest

from rubric.fuzzer.spec.document import load_file
from support.documents import Echo, document, echo_document, ref

WOOD = {"enum": ["wood"]}


def load(tmp_path, root, files):
    for name, content in {"api/openapi.json": root, **files}.items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return load_file(tmp_path / "api/openapi.json")


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("./fuel.yaml", "api/fuel.yaml"),
        ("../common/fuel.yaml", "common/fuel.yaml"),
        ("my parts/fuel kind.yaml", "api/my parts/fuel kind.yaml"),
        ("my%20parts/fuel.yaml", "api/my parts/fuel.yaml"),
        ("100%25.yaml", "api/100%25.yaml"),
        ("paths/users_{id}.yaml", "api/paths/users_{id}.yaml"),
        ("paths/users@[id]+a:b?.yaml", "api/paths/users@[id]+a:b?.yaml"),
        ("a:b.yaml", "api/a:b.yaml"),
        (".\\parts\\fuel.yaml", "api/parts/fuel.yaml"),
        ("Parts/Fuel.YAML", "api/parts/fuel.yaml"),
        ("caf\u00e9.yaml", "api/cafe\u0301.yaml"),
    ],
)
def test_file_names_as_authors_write_them(tmp_path, written, name):
    api = load(tmp_path, echo_document({"$ref": written}), {name: WOOD})
    assert (list(api.defs.values()), api.warnings) == ([WOOD], ())


def test_references_stand_anywhere_and_count_from_their_own_file(tmp_path):
    body = {"content": {"application/json": {"schema": {"$ref": "../Kiln.yaml"}}}}
    files = {
        "api/paths/index.yaml": {"/kilns": {"$ref": "kilns.yaml", "put": {}}},
        "api/paths/kilns.yaml": {"post": {"$ref": "../operations/add.yaml"}},
        "api/operations/add.yaml": {"requestBody": body, "parameters": {"$ref": "#/x"}, "x": []},
        "api/Kiln.yaml": {"properties": {"$ref": "fields/all.yaml"}},
        "api/fields/all.yaml": {"fuel": {"$ref": "Fuel.yaml"}, "next": {"$ref": "../Kiln.yaml"}},
        "api/fields/Fuel.yaml": WOOD,
        "api/Fuel.yaml": {"enum": ["gas"]},
    }
    api = load(tmp_path, document({"$ref": "paths/index.yaml"}), files)
    assert {operation.endpoint for operation in api.operations} == {"POST /kilns", "PUT /kilns"}
    assert (api.defs["Fuel"], set(api.defs), api.warnings) == (WOOD, {"Kiln", "Fuel"}, ())


def test_a_pointer_may_run_through_a_reference(tmp_path):
    root = echo_document(ref("Fuel")) | {"components": {"schemas": {"$ref": "schemas.yaml"}}}
    api = load(tmp_path, root, {"api/schemas.yaml": {"Fuel": WOOD}})
    assert (api.defs, api.warnings) == ({"Fuel": WOOD}, ())


def test_a_chain_of_thousands_of_files(tmp_path):
    files = {
        f"api/{n}.json": {"properties": {"next": {"$ref": f"{n + 1}.json"}}} for n in range(2000)
    }
    api = load(tmp_path, echo_document({"$ref": "0.json"}), files | {"api/2000.json": WOOD})
    assert (len(api.defs), api.warnings) == (2001, ())


@pytest.mark.parametrize(
    ("written", "schemas"),
    [
        ("#fuel", {"Fuel": WOOD | {"$anchor": "fuel"}}),
        ("https://example.com/fuel", {"Fuel": WOOD | {"$id": "https://example.com/fuel"}}),
        ("urn:x:fuel", {"Fuel": WOOD | {"$id": "urn:x:fuel"}}),
        ("#/components/schemas/A", {"A": {"$id": "a", "$ref": "#/$defs/B", "$defs": {"B": WOOD}}}),
        ("#/components/schemas/A/allOf/0", {"A": {"allOf": [WOOD]}}),
        ("#/components/schemas/a~1b~0c", {"a/b~c": WOOD}),
    ],
)
def test_identifiers_anchors_and_pointers(written, schemas):
    echo = Echo({"$ref": written}, "3.1.0", **schemas)
    assert (echo.takes("wood"), echo.takes("gas"), echo.warnings) == (True, False, [])


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#/definitions/Fuel"},
        {"$ref": "#components/schemas/Fuel"},
        {"$ref": "Fuel"},
        {"allOf": [{"$ref": "#/$defs/Own"}], "$defs": {"Own": WOOD}},
        {"allOf": ["#/components/schemas/Fuel"]},
    ],
)
def test_a_wrong_reference_whose_meaning_is_plain(schema):
    echo = Echo(schema, Fuel=WOOD)
    assert (echo.takes("wood"), echo.takes("gas"), len(echo.warnings)) == (True, False, 1)


def test_a_warning_names_the_file_and_a_broken_file_its_line(tmp_path):
    schema = {"allOf": [{"$ref": "parts/a.yaml#/A"}, {"$ref": "b.yaml"}]}
    files = {"api/parts/a.yaml": "A: {type: int}", "api/b.yaml": "a: 1\nb: c: d\n"}
    api = load(tmp_path, echo_document(ref("Both"), Both=schema), files)
    broken, mistyped = api.warnings
    assert broken.startswith("components.schemas.Both.allOf[1].$ref: ")
    assert "b.yaml, line 2" in broken
    assert mistyped.startswith("parts/a.yaml#A.type: ")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_reference_to_a_pipe_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    api = load(tmp_path, echo_document(ref("A"), A={"$ref": "../pipe"}), {})
    assert "no such file" in api.warnings[0]
