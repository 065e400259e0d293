"""One file's bytes as JSON values, or a message that says what is wrong and where."""

import json
import re
from collections import Counter

import yaml

from ...core.errors import DocumentError
from ...core.operation import Json
from ...storage.text import as_text
from .limits import MAX_DEPTH, Allowance, too_deep
from .yaml_reader import read_yaml

_HTML = re.compile(r"\s*<(!doctype|!--|\?xml|html|head|body|meta|title|div|h1|script)", re.I)
_JSON = re.compile(r"\s*[{\[]")
_ANY_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.I)
# libyaml refuses these two, which come from converted JSON and from copy and paste.
_ESCAPED_PAIR = re.compile(r"\\u(?<!\\\\u)[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# By what stands on the line of an error, or on the one before it.
_YAML_HINTS = {
    "```": "Remove the ``` lines: they are Markdown's.",
    "\t": "There is a tab there, and YAML is indented with spaces.",
    "\xa0": "There is a no-break space there, as pasting from a page leaves. Make it a space.",
    "": "Check the indentation and the quotes there, and that the file is whole.",
}
_YAML_RETRY_SIZE = 3_000_000  # a larger file that opens like JSON was not written by hand


def parse(data: bytes, name: str, allowance: Allowance, warnings: list[str]) -> Json:
    allowance.spend(len(data), name)
    text = as_text(data, name, DocumentError)
    if not text or text.isspace():
        raise DocumentError(f"{name} is empty.", "Export or download the document again.")
    if _HTML.match(text):
        raise DocumentError(
            f"{name} is an HTML page, not an OpenAPI document.",
            "Give the JSON or YAML file itself, such as /openapi.json.",
        )
    if not _JSON.match(text):
        return _yaml(text, name, allowance, warnings)
    try:
        return _json(text, name, warnings)
    except ValueError as error:
        problem = _json_problem(error, text, name)
    if len(text) > _YAML_RETRY_SIZE:
        raise problem
    try:  # YAML's flow style opens the same way, and covers trailing commas
        return _one(read_yaml(text, name, allowance, warnings), name)
    except yaml.YAMLError:
        raise problem from None


def check_depth(value: Json, name: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for holder in level
            for child in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise too_deep(name)


def _json(text: str, name: str, warnings: list[str]) -> Json:
    def mapping(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        result = dict(pairs)
        if len(result) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            warnings.append(f"{name}: '{key}' is repeated in one object; the last is used")
        return result

    if _ANY_SURROGATE.search(text):  # half a pair can be neither printed nor validated
        text = _SURROGATES.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    try:
        value = json.loads(text, strict=False, object_pairs_hook=mapping)
    except RecursionError:
        raise too_deep(name) from None
    check_depth(value, name)
    return value


def _json_problem(error: ValueError, text: str, name: str) -> DocumentError:
    if not isinstance(error, json.JSONDecodeError):
        return DocumentError(f"{name} holds a number with thousands of digits.", "Shorten it.")
    if error.msg.startswith("Unterminated") or not text.rstrip().endswith(("}", "]")):
        cut = error.msg != "Extra data"
    else:
        cut = not text[error.pos :].strip()
    if cut:
        return DocumentError(
            f"{name}, line {error.lineno}: the JSON is cut off.",
            "Export or download the whole document again.",
        )
    return DocumentError(
        f"{name}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}.",
        "Correct it there, or just before.",
    )


def _yaml(text: str, name: str, allowance: Allowance, warnings: list[str]) -> Json:
    text = _ESCAPED_PAIR.sub(lambda found: json.loads(f'"{found[0]}"'), _UNPRINTABLE.sub(" ", text))
    try:
        return _one(read_yaml(text, name, allowance, warnings), name)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and met its own limit
            raise too_deep(name) from None
        mark, opened = error.problem_mark, error.context_mark
        where = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        context = f" ({error.context}, from line {opened.line + 1})" if opened else ""
        nearby = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        raise DocumentError(
            f"{where}: not valid YAML: {error.problem}{context}.",
            next(hint for sign, hint in _YAML_HINTS.items() if sign in nearby),
        ) from None


def _one(documents: list[Json], name: str) -> Json:
    filled = [document for document in documents if document is not None]
    if not filled:
        raise DocumentError(f"{name} is empty.", "Export or download the document again.")
    if len(filled) > 1:
        raise DocumentError(
            f"{name} holds {len(filled)} YAML documents, divided by ---.",
            "Keep only the OpenAPI document in it.",
        )
    return filled[0]
