import json
import subprocess
import sys

import pytest
import yaml

from rubric.core.errors import DocumentError
from rubric.fuzzer.spec.document import load_file
from support.cli import COMMAND
from support.documents import echo_document, load_data, ref

WRITTEN = echo_document(ref("Name"), Name={"type": "string", "enum": ["Zoë", "b"]})
HEAD = "openapi: 3.0.3\ninfo: {title: T, version: '1'}\n"
BODY = "paths: {/a: {post: {requestBody: {content: {application/json: {schema: %s}}}}}}\n"


def load(tmp_path, content):
    path = tmp_path / "openapi.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_file(path)


def schema_in(tmp_path, text, before=""):
    return load(tmp_path, HEAD + before + BODY % text).operations[0].bodies[0].schema


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \n"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(WRITTEN, indent="\t", ensure_ascii=False),
        "\n" + json.dumps(WRITTEN, indent=1).replace('"b"', '"b",'),
        "---\n" + yaml.safe_dump(WRITTEN, allow_unicode=True) + "\n---\n",
    ],
    ids=["json", "trailing comma", "yaml"],
)
def test_a_document_as_people_save_it(tmp_path, text, line_end, encoding):
    assert load(tmp_path, text.replace("\n", line_end).encode(encoding)) == load_data(WRITTEN)


def test_yaml_1_2_scalars(tmp_path):
    text = "{enum: [NO, off, '1', 12:30, 2031-03-09, 1e3, 0x1f, 1_000, 01234, ~, True, =, !!str 5]}"
    assert schema_in(tmp_path, text)["enum"] == [
        *("NO", "off", "1", "12:30", "2031-03-09", 1000, 31, "1_000", "01234", None, True, "=", "5")
    ]


def test_a_scalar_is_read_as_its_schema_says(tmp_path):
    assert schema_in(tmp_path, "{type: string, enum: [1.10, 007]}")["enum"] == ["1.10", "007"]
    assert schema_in(tmp_path, "{type: integer, example: 007}")["examples"] == [7]


def test_keys_are_strings(tmp_path):
    schema = schema_in(tmp_path, "{properties: {on: {}, 1: {}, null: {}, 1.50: {}}}")
    assert list(schema["properties"]) == ["on", "1", "null", "1.50"]


def test_merges_yield_to_own_keys_and_to_earlier_merges(tmp_path):
    anchors = "x-a: &a {minimum: 1, maximum: 2}\nx-b: &b {minimum: 0, multipleOf: 1}\n"
    schema = schema_in(tmp_path, "{maximum: 9, <<: [*a, *b]}", anchors)
    assert schema == {"minimum": 1, "maximum": 9, "multipleOf": 1}


def test_characters_that_strict_parsers_refuse(tmp_path):
    assert schema_in(tmp_path, "{title: a\x92b\x1b}") == {"title": "a b"}
    assert schema_in(tmp_path, r'{title: "\ud83d\ude00"}') == {"title": "😀"}
    written = json.dumps(echo_document({"enum": ["\ud800", "\\ud800", "😀"]}))
    schema = load(tmp_path, written).operations[0].bodies[0].schema
    assert schema["enum"] == ["\ufffd", "\\ud800", "😀"]


def test_a_repeated_key_is_reported_with_its_line(tmp_path):
    (warning,) = load(tmp_path, HEAD + "paths:\n  /a: {get: {}}\n  /a: {put: {}}\n").warnings
    assert "line 5: '/a' is repeated" in warning


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("\ufeff \n# nothing\n", "is empty"),
        ("\n<!DOCTYPE html>\n<html>", "is an HTML page"),
        (json.dumps(WRITTEN, indent=1)[:300], r"line \d\d: the JSON is cut off"),
        ('{"openapi": "3.0.0",\n"paths": {"a" "b"}}', "line 2, column 15: not valid JSON"),
        (HEAD + "paths:\n\t/a: {}\n", "line 4, column 1: not valid YAML"),
        (HEAD + "paths: {/a: {get: 'cut", "line 3.*not valid YAML"),
        ("```yaml\n" + HEAD + "```", "line 1.*\n.*Markdown"),
        (HEAD + "paths:\xa0{}\nx-a: 1\n", "line 4.*\n.*no-break space"),
        (
            HEAD + BODY % "{allOf: [%s]}" % ("{$ref: '#/components/schemas/A'}," * 3) + "x-a: cu",
            "line 4: the file is cut off, before its `components`",
        ),
        (HEAD + "paths: *gone", r"line 3.*\*gone has no anchor"),
        (HEAD + "paths: {{a}}", "line 3.*key must be text"),
        (HEAD, "has no `paths`.*\n.*cut off"),
        (HEAD + "paths: {}\n---\na: 1", "2 YAML documents"),
        (HEAD.encode() + b"x-a: caf\xe9", "not UTF-8 text, at line 3"),
        (b"\x1f\x8b\x08\x00\xff", "not UTF-8"),
        ("just words", "not an OpenAPI document"),
        ("[1]", "not an OpenAPI document"),
        ('{"info": {}, "item": []}', "Postman collection"),
        ('{"openapi": "4.0.0", "paths": {}}', "version '4.0.0'"),
        ('{"a": ' + "1" * 5000 + "}", "not an OpenAPI document|thousands of digits"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_names_its_cause_and_a_remedy(tmp_path, content, said):
    with pytest.raises(DocumentError, match=said) as caught:
        load(tmp_path, content)
    assert caught.value.hint


def aliases(levels, unit="{type: string}", holder="{allOf: [%s]}"):
    lines = [f"x-0: &a0 {unit}\n"]
    lines += [
        f"x-{n}: &a{n} {holder % ', '.join([f'*a{n - 1}'] * 10)}\n" for n in range(1, levels + 1)
    ]
    return "".join(lines)


PAST_A_LIMIT = {
    "aliases": (HEAD + aliases(12) + "paths: {}", "100 MB"),
    "merges": (HEAD + aliases(12, holder="{<<: [%s]}") + "paths: {}", "100 MB"),
    "long scalar": (HEAD + aliases(4, "x" * 20_000, "[%s]") + "paths: {}", "100 MB"),
    "alias in itself": (HEAD + "paths: &a {/a: *a}", "500 levels"),
    "stacked aliases": (
        HEAD + "x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(600)),
        "500 levels",
    ),
    "flow": (HEAD + "paths: " + "[" * 200_000, "500 levels"),
    "block": (HEAD + "paths:\n" + "- " * 200_000, "500 levels"),
    "json": ('{"a":' * 200_000 + "1" + "}" * 200_000, "500 levels"),
    "json, just past": ('{"a":' * 501 + "1" + "}" * 501, "500 levels"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_the_refusal_names_it(tmp_path, name):
    content, limit = PAST_A_LIMIT[name]
    with pytest.raises(DocumentError, match=limit):
        load(tmp_path, content)


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "large.json").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(DocumentError, match="100 MB"):
        load_file(tmp_path / "large.json")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize("name", ["aliases", "flow"])
def test_the_command_refuses_under_a_2_gb_cap(tmp_path, name):
    (tmp_path / "a.yaml").write_text(PAST_A_LIMIT[name][0])
    capped = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", *COMMAND, "inspect", "a.yaml"]
    done = subprocess.run(capped, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert PAST_A_LIMIT[name][1] in done.stderr


@pytest.mark.parametrize("key", ["items", "not", "additionalProperties"])
def test_nesting_up_to_the_limit_loads(tmp_path, key):
    levels = 492  # under seven levels of paths and content
    api = load(tmp_path, HEAD + BODY % (f"{{{key}: " * levels + "{type: string}" + "}" * levels))
    assert json.dumps([api.defs, api.operations[0].bodies[0].schema]).count(f'"{key}":') >= levels


def test_aliases_within_the_limit_are_not_expanded(tmp_path):
    api = load(tmp_path, HEAD + aliases(6) + BODY % "{allOf: [*a6], example: *a5}")
    assert len(json.dumps([api.defs, api.operations[0].bodies[0].schema])) < 100_000
