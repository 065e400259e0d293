"""The child of `opinion.linter`: a question on standard input, one JSON line for each answer.

It runs the checks that openapi-core runs on a document, which live in openapi-spec-validator. It
is given every file, and may open no connection and no other file through a reference.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import jsonschema_rs
import openapi_spec_validator
from jsonschema_path import SchemaPath
from openapi_spec_validator import schemas

_DIALECTS: dict[str, tuple[Any, Any]] = {
    "2.0": (openapi_spec_validator.OpenAPIV2SpecValidator, schemas.schema_v2),
    "3.0": (openapi_spec_validator.OpenAPIV30SpecValidator, schemas.schema_v30),
    "3.1": (openapi_spec_validator.OpenAPIV31SpecValidator, schemas.schema_v31),
    "3.2": (openapi_spec_validator.OpenAPIV32SpecValidator, schemas.schema_v32),
}
_LONGEST_MESSAGE = 200


def main() -> None:
    question = json.load(sys.stdin.buffer)
    try:
        for keys, message in _objections(question):
            print(json.dumps({"keys": keys, "message": _shortened(message)}), flush=True)
    except Exception as error:  # it has no one kind of error for a document that it cannot walk
        print(json.dumps({"failure": _shortened(f"{type(error).__name__}: {error}")}), flush=True)
        sys.exit(1)


def open_document(question: dict[str, Any]) -> SchemaPath:
    """From here on, nothing is fetched. So the libraries must have read their own files by now."""
    files = {unquote(uri): data for uri, data in question["files"].items()}
    handlers: Any = dict.fromkeys(("file", "http", "https"), lambda uri: files[unquote(uri)])
    sys.addaudithook(_refuse_retrieval)
    root = question["root"]
    return SchemaPath.from_dict(question["files"][root], base_uri=root, handlers=handlers)


def _refuse_retrieval(event: str, _: object) -> None:
    if event in ("urllib.Request", "socket.connect", "socket.getaddrinfo"):
        raise PermissionError("references are not fetched")


def _objections(question: dict[str, Any]) -> Iterator[tuple[list[Any], str]]:
    validator, structure = _DIALECTS[question["dialect"]]
    checker = jsonschema_rs.validator_for(dict(structure), offline=True, mask="the value")
    path = open_document(question)
    for error in checker.iter_errors(question["files"][question["root"]]):
        yield from ((list(cause.instance_path), cause.message) for cause in _causes(error))
    if question["slow"]:
        checks = {
            name: _locating(name, check) for name, check in validator.keyword_validators.items()
        }
        located = type("Located", (validator,), {"keyword_validators": checks})
        yield from ((error.keys, error.message) for error in located(path).root_validator(path))


def _causes(error: Any) -> list[Any]:
    """Where alternatives all failed, the errors of the one that came closest."""
    branches = [
        [cause for inner in branch for cause in _causes(inner)]
        for branch in getattr(error.kind, "context", ())
    ]
    meant = [causes for causes in branches if not any('"$ref" is' in c.message for c in causes)]
    return max(meant, key=_closeness, default=None) or [error]


def _closeness(causes: list[Any]) -> tuple[int, int, int]:
    of_another_kind = any(list(cause.instance_path)[-1:] in (["in"], ["type"]) for cause in causes)
    depth = max((len(cause.instance_path) for cause in causes), default=0)
    return -len(causes), not of_another_kind, depth


def _locating(name: str, check: Any) -> Any:
    """A check whose errors remember the innermost part of the document that was being checked."""

    def call(self: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        part = next(arg for arg in args if isinstance(arg, SchemaPath))
        for error in check.__call__(self, *args, **kwargs):
            if not hasattr(error, "keys"):
                error.keys = [*part.parts, *(["default"] if name == "default" else error.path)]
            yield error

    return type(check.__name__, (check,), {"__call__": call})


def _shortened(message: str) -> str:
    half = _LONGEST_MESSAGE // 2
    message = " ".join(message.split())
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]} … {message[-half:]}"


if __name__ == "__main__":
    main()
