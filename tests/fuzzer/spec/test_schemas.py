import pytest

from rubric.core.operation import type_name
from support.documents import Echo, echo_document, load_data, ref

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
AT = "paths./things.post.requestBody.content.application/json.schema"


def obj(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"type": "string", "nullable": True}, {"type": ["string", "null"]}),
        ({"type": "string", "x-nullable": True}, {"type": ["string", "null"]}),
        ({"enum": ["a"], "nullable": True}, {"enum": ["a", None]}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"maximum": 1, "exclusiveMaximum": False}, {"maximum": 1}),
        ({"exclusiveMaximum": 4}, {"exclusiveMaximum": 4}),
        ({"type": "string", "example": 12345}, {"type": "string", "examples": ["12345"]}),
        ({"type": "boolean", "default": "true"}, {"type": "boolean", "default": True}),
        ({"xml": {"name": "a", "wrapped": True}}, {"xml": {"name": "a", "wrapped": True}}),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "x-go-name": "A"}, {}),
        (
            {"dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
            {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"required": ["d"]}}},
        ),
    ],
)
def test_older_spellings_become_json_schema_2020_12(written, meant):
    echo = Echo(written)
    assert (echo.schema, echo.warnings) == (meant, [])


@pytest.mark.parametrize(
    ("written", "meant", "where"),
    [
        ({"type": "int"}, INTEGER, ".type"),
        ({"type": "String"}, STRING, ".type"),
        ({"type": "datetime"}, {"type": "string", "format": "date-time"}, ".type"),
        ({"type": ["string", None]}, {"type": ["string", "null"]}, None),
        ({"type": "Widget"}, {}, ".type"),
        ({"type": "string", "nullable": True}, {"type": ["string", "null"]}, ".nullable"),
        ({"items": [STRING]}, {"items": STRING}, ".items"),
        ({"items": [STRING, INTEGER]}, {"prefixItems": [STRING, INTEGER], "items": {}}, ".items"),
        ({"items": "int"}, {"items": INTEGER}, ".items"),
        ({"maxLength": "5"}, {"maxLength": 5}, ".maxLength"),
        ({"minItems": -1}, {}, ".minItems"),
        ({"multipleOf": 0}, {}, ".multipleOf"),
        ({"pattern": "(["}, {}, ".pattern"),
        ({"pattern": "/^a+$/"}, {"pattern": "^a+$"}, ".pattern"),
        ({"type": "string", "enum": [1, True]}, {"type": "string", "enum": ["1", "true"]}, ".enum"),
        ({"type": "integer", "enum": ["1"]}, {"type": "integer", "enum": [1]}, ".enum"),
        ({"type": "array", "enum": ["a"]}, {"type": "array", "items": {"enum": ["a"]}}, ".enum"),
        ({"required": "a"}, {"required": ["a"]}, ".required"),
        ({"allOf": STRING}, {"allOf": [STRING]}, ".allOf"),
        (
            {"additionalProperties": "false"},
            {"additionalProperties": False},
            ".additionalProperties",
        ),
        (
            {"properties": {"a": {"required": True}}},
            {"properties": {"a": {}}, "required": ["a"]},
            ".properties.a.required",
        ),
        (ref("Gone"), {}, ".$ref"),
        ({"oneOf": [STRING, ref("Gone")]}, {"anyOf": [STRING, {}]}, ".oneOf[1].$ref"),
        ({"not": ref("Gone")}, {}, ".not.$ref"),
    ],
)
def test_a_mistake_gives_one_located_warning_and_keeps_the_meaning(written, meant, where):
    echo = Echo(written, "3.1.0")
    assert echo.schema == meant
    assert [text.partition(": ")[0] for text in echo.warnings] == ([AT + where] if where else [])


def test_a_mistake_in_a_shared_schema_is_reported_once():
    api = Echo(obj(a=ref("Count"), b=ref("Count")), Count={"type": "int"}).api
    assert api.warnings == ("components.schemas.Count.type: 'int' is not a type; read as integer",)


@pytest.mark.parametrize(
    "name",
    ["$ref", "type", "properties", "required", "enum", "nullable", "example", "readOnly", "$id"],
)
def test_a_property_named_like_a_keyword_is_a_property(name):
    echo = Echo(obj(name, **{name: INTEGER}))
    assert echo.takes({name: 1})
    assert not echo.takes({name: "x"})
    assert not echo.takes({})
    assert echo.warnings == []


def test_a_reference_inside_a_value_is_a_value():
    value = {"$ref": "#/nowhere", "nullable": True}
    echo = Echo({"enum": [value], "default": value, "example": value})
    assert echo.schema == {"enum": [value], "default": value, "examples": [value]}
    assert echo.warnings == []


@pytest.mark.parametrize(
    "schema",
    [
        ref("Name") | {"nullable": True},
        {"allOf": [ref("Name")], "nullable": True},
        {"allOf": [ref("Name"), {"nullable": True, "description": "or nothing"}]},
        {"oneOf": [ref("Name"), {"nullable": True}]},
    ],
)
def test_nullable_around_a_reference(schema):
    takes = Echo(schema, Name=STRING).takes
    assert (takes(None), takes("a"), takes(1)) == (True, True, False)


@pytest.mark.parametrize(("version", "valid"), [("3.0.3", True), ("3.1.0", False)])
def test_keywords_beside_a_reference_count_from_3_1(version, valid):
    assert Echo(ref("Name") | {"maxLength": 1}, version, Name=STRING).takes("ab") is valid


def test_read_only_and_write_only_depend_on_the_direction():
    user = obj("id", "name", "secret", id=ref("Id"), name=STRING, secret={"writeOnly": True})
    team = obj("lead", lead=ref("User"), label=ref("Label"))
    echo = Echo(ref("Team"), Team=team, User=user, Id={"readOnly": True}, Label=STRING)
    assert echo.takes({"lead": {"name": "a", "secret": "b"}})
    assert not echo.takes({"lead": {"name": "a"}})
    assert echo.answers({"lead": {"id": 1, "name": "a"}})
    assert not echo.answers({"lead": {"name": "a", "secret": "b"}})
    assert list(echo.api.defs["User@request"]["properties"]) == ["name", "secret"]
    assert "Label@request" not in echo.api.defs
    assert type_name(echo.schema["$ref"]) == "Team"


@pytest.mark.parametrize(
    ("base", "extra"),
    [
        (obj(id={"readOnly": True}), {"required": ["id"]}),
        (obj("id", id=INTEGER), {"properties": {"id": {"readOnly": True}}}),
    ],
)
def test_the_mark_and_the_requirement_may_stand_in_different_members(base, extra):
    echo = Echo(obj(a={"allOf": [ref("Base"), extra]}, b=ref("Base")), Base=base)
    assert echo.takes({"a": {}})
    assert not echo.answers({"a": {}})
    assert echo.takes({"b": {}}) == (not base["required"])


def test_request_examples_lose_their_read_only_properties():
    row = obj(id={"readOnly": True}, name=STRING) | {"example": {"id": 1, "name": "a"}}
    written = echo_document({"type": "array", "items": ref("Row")}, Row=row)
    media = written["paths"]["/things"]["post"]["requestBody"]["content"]["application/json"]
    media["examples"] = {"two": {"value": [{"id": 1, "name": "a"}, {"id": 2}]}}
    api = load_data(written)
    assert api.operations[0].bodies[0].examples == ([{"name": "a"}, {}],)
    assert api.defs["Row@request"]["examples"] == [{"name": "a"}]


def test_a_discriminator_tells_overlapping_alternatives_apart():
    choice = {"oneOf": [ref("Cat"), ref("Dog")]}
    choice["discriminator"] = {"propertyName": "kind", "mapping": {"puss": "Cat"}}
    takes = Echo(choice, Cat=obj(kind=STRING, lives=INTEGER), Dog=obj(kind=STRING)).takes
    assert takes({"kind": "puss"})
    assert takes({"kind": "Dog", "lives": "x"})
    assert not takes({"kind": "puss", "lives": "x"})
    assert not takes({"kind": "Cat"})
    assert not takes({})


def test_a_discriminator_yields_to_the_values_that_alternatives_declare():
    choice = {"oneOf": [ref("One"), ref("Two")], "discriminator": {"propertyName": "kind"}}
    takes = Echo(
        choice, One=obj(kind=INTEGER | {"enum": [1]}), Two=obj(kind={"enum": ["two"]})
    ).takes
    assert (takes({"kind": 1}), takes({"kind": "two"}), takes({"kind": "One"})) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("listed", [{}, {"oneOf": [ref("Cat"), ref("Dog")]}])
def test_heirs_of_a_discriminated_parent(listed):
    schemas = {
        "Pet": obj("kind", kind=STRING) | {"discriminator": {"propertyName": "kind"}} | listed,
        "Cat": {"allOf": [ref("Pet"), obj("lives")]},
        "Dog": {"allOf": [ref("Pet"), obj("bark")]},
    }
    echo = Echo(obj(pet=ref("Pet"), dog=ref("Dog")), **schemas)
    assert echo.takes({"pet": {"kind": "Cat", "lives": 9}, "dog": {"kind": "Dog", "bark": 1}})
    assert not echo.takes({"pet": {"kind": "Cat", "bark": 1}})
    assert not echo.takes({"dog": {"bark": 1}})
    assert echo.warnings == []


@pytest.mark.parametrize(
    "schemas",
    [
        {"A": ref("A")},
        {"A": ref("B"), "B": {"allOf": [ref("A")]}},
        {"A": {"anyOf": [ref("A"), STRING]}},
    ],
)
def test_a_schema_defined_by_itself_is_cut_with_a_warning(schemas):
    echo = Echo(ref("A"), **schemas)
    assert echo.takes("a")
    assert [text.partition(": ")[2] for text in echo.warnings] == [
        "is defined by itself; that $ref is ignored"
    ]


def test_recursion_through_a_property_is_kept():
    takes = Echo(ref("Tree"), Tree=obj(child=ref("Tree"), size=INTEGER)).takes
    assert takes({"child": {"child": {"size": 1}}})
    assert not takes({"child": {"child": {"size": "x"}}})


def test_names_that_clash_or_cannot_be_in_a_reference_stay_apart():
    schemas = {"Page«User»": STRING, "Page[User]": INTEGER}
    echo = Echo(obj(a=ref("Page%C2%ABUser%C2%BB"), b=ref("Page[User]")), **schemas)
    assert set(echo.api.defs) == {"Page_User", "Page_User@2"}
    assert echo.takes({"a": "x", "b": 1})
    assert not echo.takes({"a": 1})
