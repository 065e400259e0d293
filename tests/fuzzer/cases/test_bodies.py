"""Bodies on the wire, read back by parsers that Rubric does not use."""

import email
import gzip
import io
import json
import math
import tarfile
import zipfile
from dataclasses import replace
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest

from rubric.core.case import Inputs
from rubric.core.operation import Body, Operation, Parameter
from rubric.fuzzer.cases.odd_values import ANY_TYPE, TEXTS
from rubric.fuzzer.wire import encode, template
from rubric.fuzzer.wire.damage import DAMAGES
from support.documents import ref
from support.generated import body_cases, fields

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
MEDIA_TYPES = ("application/json", FORM, MULTIPART, "application/xml", "text/plain", "image/png")
TEXT, FILE = {"type": "string"}, {"type": "string", "format": "binary"}


def sent(value, *arguments, **options):
    return encode(body_cases(*arguments, **options).operation, Inputs(body=value))


def parts(request):
    head = f"Content-Type: {dict(request.headers)['Content-Type']}\r\n\r\n".encode()
    return [
        (
            it.get_param("name", header="content-disposition"),
            it.get_filename(),
            it["Content-Type"],
            it.get_payload(decode=True),
        )
        for it in email.message_from_bytes(head + request.body).get_payload()
    ]


def test_json_keeps_its_media_type_and_spells_odd_values():
    request = sent(["é\ud800", math.inf, "Infinity", 2**64], {}, "application/vnd.api+json; v=2")
    assert dict(request.headers)["Content-Type"] == "application/vnd.api+json; v=2"
    assert request.body == rb'["\u00e9\ud800",1e999,"Infinity",18446744073709551616]'


def test_form_fields_follow_their_encodings():
    value = {"a": "x y&=+", "many": [1, 2], "csv": [1, 2], "deep": {"k": True}, "doc": {"k": 1}}
    encoding = {"csv": {"explode": False}, "deep": {"style": "deepObject", "explode": True}}
    assert parse_qsl(sent(value, {}, FORM, encoding).body.decode()) == [
        *(("a", "x y&=+"), ("many", "1"), ("many", "2"), ("csv", "1,2")),
        *(("deep[k]", "true"), ("doc", '{"k":1}')),
    ]


def test_multipart_has_files_fields_and_json():
    schema = fields(files={"type": "array", "items": ref("File")}, photo=FILE, note=TEXT)
    value = {"files": ["\xff\x00", "b"], "photo": "p", "note": "é", 'a"b': {"k": 1}, "n": 5}
    request = sent(
        value, schema, MULTIPART, {"photo": {"contentType": "image/*, text/csv"}}, File=FILE
    )
    assert parts(request) == [
        ("files", "upload.txt", "application/octet-stream", b"\xff\x00"),
        ("files", "upload.txt", "application/octet-stream", b"b"),
        ("photo", "upload.png", "image/png", b"p"),
        ("note", None, None, "é".encode()),
        ("a%22b", None, "application/json", b'{"k":1}'),
        ("n", None, None, b"5"),
    ]


def test_a_value_cannot_end_its_part():
    text = "\r\n" + sent({"a": "x"}, {}, MULTIPART).body.decode()
    assert parts(sent({"a": text}, {}, MULTIPART)) == [("a", None, None, text.encode())]


@pytest.mark.parametrize(
    "cases",
    [
        lambda: body_cases(FILE, "image/png"),
        lambda: body_cases(fields(avatar=FILE), MULTIPART),
        lambda: body_cases(fields(file=FILE), MULTIPART, {"file": {"contentType": "image/png"}}),
    ],
)
def test_an_upload_of_a_picture_is_a_picture(cases):
    made = cases()
    assert b"\x89PNG\r\n\x1a\n" in encode(made.operation, made.starts()[0]).body


@pytest.mark.parametrize(
    ("media_type", "read"),
    [
        ("application/zip", lambda file: zipfile.ZipFile(file).read("note.txt")),
        (
            "application/x-tar",
            lambda file: tarfile.TarFile(fileobj=file).extractfile("note.txt").read(),
        ),
        ("application/gzip", lambda file: gzip.decompress(file.read())[512:526]),
    ],
)
def test_an_archive_can_be_opened(media_type, read):
    made = body_cases({}, media_type)
    assert read(io.BytesIO(encode(made.operation, made.starts()[0]).body)) == b"A short note.\n"


def test_content_with_no_encoding_is_a_file():
    made = body_cases(fields(a={"type": "string", "contentEncoding": "binary"}), MULTIPART)
    assert parts(encode(made.operation, made.starts()[0]))[0][:2] == ("a", "upload.txt")


def test_xml_follows_the_xml_keyword():
    pet = fields(
        id={"type": "integer", "xml": {"attribute": True}},
        name={"type": "string", "xml": {"name": "title", "prefix": "p", "namespace": "urn:p"}},
        tags={"type": "array", "items": {"xml": {"name": "tag"}}, "xml": {"wrapped": True}},
        urls={"type": "array", "items": TEXT},
    )
    value = {"id": 7, "name": "a<&\r", "tags": ["x", True], "urls": ["u", "v"]}
    root = ElementTree.fromstring(sent(value, ref("Pet"), "application/xml", Pet=pet).body)
    assert (root.tag, root.attrib) == ("Pet", {"id": "7"})
    assert [(it.tag, it.text) for it in root.iter()][1:] == [
        *(("{urn:p}title", "a<&\r"), ("tags", None), ("tag", "x"), ("tag", "true")),
        *(("urls", "u"), ("urls", "v")),
    ]


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "content"),
    [
        ("text/plain", TEXT, 'é"', 'é"'.encode()),
        ("application/octet-stream", FILE, "\xff\x00", b"\xff\x00"),
        ("application/x-ndjson", {}, [{"a": 1}, 2], b'{"a":1}\n2\n'),
        ("application/json", {}, None, b"null"),
    ],
)
def test_other_bodies(media_type, schema, value, content):
    assert sent(value, schema, media_type).body == content


@pytest.mark.parametrize("media_type", MEDIA_TYPES)
def test_any_value_and_any_damage_can_be_sent(media_type):
    operation = body_cases(fields(a=TEXT), media_type).operation
    for value in (*ANY_TYPE, *TEXTS):
        for body in (value, {"a": value, "\ud800": [value]}):
            assert isinstance(encode(operation, Inputs(body=body)).body, bytes)
    for damage in DAMAGES:
        assert isinstance(encode(operation, Inputs(body={"a": "b"}, damage=damage)).body, bytes)


@pytest.mark.parametrize("damage", ["truncated", "not_json", "trailing"])
@pytest.mark.parametrize("value", [12, -12, 1.5, "", "text", [], {"a": 1}, None, True])
def test_broken_json_is_broken_for_any_value(damage, value):
    request = encode(Operation("POST", "/"), Inputs(body=value, damage=damage))
    with pytest.raises(json.JSONDecodeError):
        json.loads(request.body)


@pytest.mark.parametrize("value", [7, "plain", 'a b&"<é/%'])
@pytest.mark.parametrize("media_type", MEDIA_TYPES[:4])
def test_a_filled_template_is_the_request_with_that_value(media_type, value):
    parameters = (Parameter("f", "query", True, media_type="application/json"),)
    operation = Operation(
        "PUT", "/a/{id}.json", parameters=parameters, bodies=(Body(media_type, True),)
    )
    inputs = Inputs(query={"keep": "RUBRIC0SLOT0X"}, body={"keep": "RUBRIC1SLOT1X"})
    spots = [
        ("path", "id"),
        ("query", "q"),
        ("query", "f", "id"),
        ("body", "a"),
        ("body", "b", "c", 0),
    ]
    made = template(operation, inputs, {spot: f"slot{at}" for at, spot in enumerate(spots)})
    for spot in spots:
        inputs = inputs.with_value(spot, value)
    assert made.fill({f"slot{at}": value for at in range(5)}) == encode(operation, inputs)


def test_slots_in_headers_and_cookies():
    made = template(Operation("GET", "/"), Inputs(), {("header", "A"): "x", ("cookie", "b"): "x"})
    assert made.fill({"x": "c d"}).headers[1:] == (("A", "c d"), ("Cookie", "b=c%20d"))


def test_a_template_without_slots_is_the_request():
    inputs = replace(Inputs(query={"a": 1}), body={"b": None})
    assert template(Operation("POST", "/"), inputs, {}).fill({}) == encode(
        Operation("POST", "/"), inputs
    )
