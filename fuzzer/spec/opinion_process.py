"""The child process of `opinion.py`: disputes on standard input, one JSON line for each."""

import json
import sys
from collections.abc import Iterator
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import parse_qsl, unquote

from jsonschema_path import SchemaPath
from openapi_core.templating.paths.datatypes import PathOperationServer
from openapi_core.testing import MockRequest, MockResponse
from openapi_core.validation import request as requests
from openapi_core.validation import response as responses
from openapi_core.validation.request.exceptions import MissingRequestBody

from .lint_process import open_document

# It looks for label and matrix parameters under their names in a URI template.
_PATH_NAMES = ("%s", ".%s", ".%s*", ";%s", ";%s*")


class _ByKey:
    """Rubric knows the operation, so openapi-core need not match servers and path templates."""

    def __init__(self, spec: SchemaPath, base_url: str | None = None) -> None:
        self._paths = spec / "paths"

    def find(self, method: str, name: str) -> PathOperationServer:
        return PathOperationServer(
            self._paths / name, self._paths / name / method, None, None, None
        )


def main() -> None:
    question = json.load(sys.stdin.buffer)
    spec, version = open_document(question), question["dialect"].replace(".", "")
    for dispute in question["disputes"]:
        try:
            error = next(_errors(spec, version, dispute), None)
            opinion = [error is None, _reason(error) if error else ""]
        except Exception as crash:  # it has no one kind of error for what it cannot read
            opinion = [None, f"raised {type(crash).__name__}: {str(crash)[:100]}"]
        print(json.dumps(opinion), flush=True)


def _errors(spec: SchemaPath, version: str, dispute: dict[str, Any]) -> Iterator[Exception]:
    headers, body = dispute["headers"], dispute["body"].encode("latin-1")
    values = {form % name: it for name, it in dispute["values"].items() for form in _PATH_NAMES}
    query: Any = parse_qsl(dispute["query"], keep_blank_values=True)  # pairs keep repeats
    cookies = SimpleCookie(headers.get("Cookie", ""))
    request = MockRequest(
        "",
        dispute["method"],
        dispute["path"],
        args=query,
        view_args=values or {"": ""},  # with none, it would ask `_ByKey` for them
        headers=headers,
        cookies={name: unquote(it.value) for name, it in cookies.items()},
        data=body,
        content_type=headers.get("Content-Type", ""),
    )
    options = {
        "path_finder_cls": _ByKey,
        "extra_media_type_deserializers": {"application/json-patch+json": json.loads},
    }
    if dispute["part"] == "response":
        response = MockResponse(body, dispute["status"], content_type=dispute["media_type"])
        validator = getattr(responses, f"V{version}ResponseDataValidator")(spec, **options)
        yield from validator.iter_errors(request, response)
        return
    # Its validator of whole requests also wants credentials, which a stored request never holds.
    for part in ("Parameters", "Body"):
        validator = getattr(requests, f"V{version}Request{part}Validator")(spec, **options)
        for error in validator.iter_errors(request):
            if type(error) is not MissingRequestBody:  # an optional one
                yield error


def _reason(error: Exception) -> str:
    cause = error.__cause__ or error
    detail = next(iter(getattr(cause, "schema_errors", ())), None)
    if detail:
        return f"{type(error).__name__}/{detail.validator}: {detail.message[-100:]}"
    return f"{type(error).__name__}/{type(cause).__name__}: {str(cause)[-100:]}"


if __name__ == "__main__":
    main()
