"""Why openapi-core disputes a label. Each cause was found by reading the disputed cases."""

import re
from urllib.parse import unquote

from rubric.core.case import Case
from rubric.core.exchange import Request
from rubric.core.operation import Operation
from rubric.fuzzer.values import flatten
from rubric.fuzzer.wire.media import kind_of

UNEXPLAINED = "Unexplained"
_STANDARD_METHODS = "GET PUT POST DELETE OPTIONS HEAD PATCH TRACE QUERY".split()
_BY_FAULT = {
    "EmptyQueryParameterValue": "It refuses an empty query value",
    "header parameter: Authorization": "It asks for an Authorization parameter",
    "could not be resolved": "It cannot follow a discriminator's mapping to a schema's name",
    "Unknown JSON Schema dialect": "It raises on a `$schema` that it does not know",
    "is not a 'time'": "Its `time` format takes no offset and no fraction",
}
_BY_BODY = {
    "form": "It misreads a form",
    "multipart": "It misreads a multipart body",
    "xml": "It checks XML elements as if they were JSON",
    "binary": "It holds that bytes are not a string",
}


def cause(operation: Operation, case: Case, request: Request, fault: str) -> str:
    """`fault` is empty where it accepts a case that Rubric calls malformed."""
    for sign, text in _BY_FAULT.items():
        if sign in fault:
            return text
    if operation.method not in _STANDARD_METHODS:
        return "It does not read `additionalOperations`"
    if "path parameter" in fault and re.search(";[^/]*%0A", request.target):
        return "It cannot read a line break in a matrix parameter"
    about_body = "Parameter" not in fault if fault else case.changed[:1] == ("body",)
    kind = kind_of(dict(request.headers).get("Content-Type", "application/json"))
    if about_body and kind in _BY_BODY:
        return _BY_BODY[kind]
    if not fault and re.search(r"range of (uint\d+|int8|int16)$", case.why):
        return "It checks no integer format but int32 and int64"
    if not fault and about_body and any(name.endswith("@base") for name in operation.defs):
        return "It does not check the subtype that a discriminator names"
    if _is_about_a_default(operation, case, request, fault):
        return "It judges the document's default in place of an absent parameter"
    return UNEXPLAINED


def _is_about_a_default(operation: Operation, case: Case, request: Request, fault: str) -> bool:
    defaults = {
        (it.location, it.name): shape["default"]
        for it in operation.parameters
        if "default" in (shape := flatten(it.schema, operation.defs))
    }
    if not fault:
        return case.changed in defaults and case.why.endswith("missing")
    return any(
        f"'{it}'" in fault and str(it) not in unquote(request.target) for it in defaults.values()
    )
