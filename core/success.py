"""Whether an answer shows that a request worked. Set-up, fuzzing and the timed phase all ask here.

It did if it got a 2xx, or a redirect that the document declares, and not a page in place of its
data. Servers label their answers carelessly, so a media type alone never fails one: it only says
whether the body must be looked at.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias
from urllib.parse import urlsplit

from .exchange import Exchange, Failure, Outcome
from .operation import DEFS, Operation, Schema
from .stream import framing_of, is_error_event

BodyTest: TypeAlias = Callable[[bytes], bool]

_NOT_MODIFIED = 304
_HTML = frozenset({"text/html", "application/xhtml+xml"})
_ADMITS_HTML = _HTML | {"text/*"}
_ANYTHING = "*/*"
_NO_CONTENT = (202, 204, 205)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*([\[{]|null\s*$)")
# What frameworks send for a write that returns nothing, or a bare ID.
_RECEIPT = re.compile(rb'(?i)\s*"?(ok|created|updated|deleted|success|true|[\w-]*\d[\w-]*)?"?\s*')
_LOGIN = re.compile(r"(?i)\b(log|sign)[-_ ]?(in|on)\b|\bsso\b|(un|not )auth")
_TAG = re.compile(rb"<(!doctype|[a-z][a-z0-9]*)[\s/>]", re.IGNORECASE)
_LONGEST_RECEIPT = 80
_LOOKED_AT = 2048  # bytes
_LONGEST_TARGET = 200
_FAILURES = {
    Failure.TIMEOUT: "timed out",
    Failure.DROPPED: "dropped",
    Failure.GARBLED: "garbled",
    Failure.REFUSED: "could not connect",
    Failure.UNSENT: "unsent",
}


@dataclass(frozen=True)
class Success:
    """What one operation may answer when it works."""

    redirects: frozenset[str] = frozenset()  # declared: "302" or "3XX"
    pages: bool | None = None  # whether it gives HTML; None where the document does not say
    only_data: bool = False  # it is declared to give a JSON object or array, and no more
    is_read: bool = False
    may_refuse: bool = False  # by a redirect that it declares
    from_model: bool = False  # some of their servers send an error with a 200

    @classmethod
    def of(cls, operation: Operation) -> "Success":
        good = {key: it for key, it in operation.responses.items() if key.startswith("2")}
        # Beside an answer with data, a redirect to the login is how the operation refuses.
        may_refuse = bool(good) and not _LOGIN.search(operation.path)
        redirects = frozenset(
            key
            for key, response in operation.responses.items()
            if key.startswith("3") and not (may_refuse and _LOGIN.search(response.description))
        )
        content = [
            (bare_type(media_type), _is_structure(schema, operation.defs))
            for response in good.values()
            for media_type, schema in response.content.items()
        ]
        pages: bool | None
        if any(media_type in _ADMITS_HTML for media_type, _ in content):
            pages = True
        elif any(media_type != _ANYTHING or structure for media_type, structure in content):
            pages = False
        else:
            pages = False if good.keys() == {"204"} else None
        only_data = bool(content) and all(is_json(it) and structure for it, structure in content)
        return cls(redirects, pages, only_data, operation.method == "GET", may_refuse)

    def after(self, first: Exchange) -> "Success":
        """Where the document is silent on pages, the first answer that worked settles it."""
        if self.pages is not None:
            return self
        return replace(self, pages=not replace(self, pages=False).holds(first))

    def test(self, status: int, content_type: str) -> bool | BodyTest:
        """The verdict on all answers of this sort, or the test for each one's body."""
        if not 200 <= status < 300:
            declared = str(status) in self.redirects or "3XX" in self.redirects
            return status == _NOT_MODIFIED or (declared and 300 <= status < 400)
        media_type = bare_type(content_type)
        if framing_of(media_type):
            return True
        if self.from_model:
            return _is_an_answer
        if self.only_data and "json" not in media_type and status not in _NO_CONTENT:
            return _starts_as_json if self.is_read else _is_json_or_receipt
        if self.pages is False and media_type in _HTML:
            return _is_no_page
        return True

    def holds(self, exchange: Exchange) -> bool:
        if self.may_refuse and leads_to_login(redirect_target(exchange)):
            return False
        verdict = self.test(exchange.status, exchange.headers.get("content-type", ""))
        return verdict if isinstance(verdict, bool) else verdict(exchange.body)


def redirect_target(exchange: Exchange) -> str:
    """Where a redirect leads, without the parts that may hold a credential. Else empty."""
    if not 300 <= exchange.status < 400:
        return ""
    try:
        parts = urlsplit(exchange.headers.get("location", ""))
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2]
    origin = f"{parts.scheme}://{host}".removeprefix(":") if host else ""
    target = origin + parts.path.partition(";")[0]
    # Cut short, it could hold half a secret, which no redactor knows.
    return next((text for text in (target, origin) if len(text) <= _LONGEST_TARGET), "")


def leads_to_login(target: str) -> bool:
    return _LOGIN.search(target) is not None


def failure_name(outcome: Outcome, target: str = "") -> str:
    """An outcome that was no success: `429`, `302 redirect to /login`, `timed out`."""
    if isinstance(outcome, Failure):
        return _FAILURES[outcome]
    if 200 <= outcome < 300:
        return f"{outcome} with a page or an error in place of its data"
    if 300 <= outcome < 400:
        return f"{outcome} redirect to {target}" if target else f"{outcome} redirect"
    return str(outcome)


def failures_in_words(failures: Mapping[str, int]) -> str:
    """`12 got 429, 3 timed out`, from counts by `failure_name`."""
    commonest = sorted(failures.items(), key=lambda pair: -pair[1])
    return ", ".join(
        f"{count:,} got {name}" if name[:1].isdigit() else f"{count:,} {name}"
        for name, count in commonest
    )


def bare_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def _starts_as_json(body: bytes) -> bool:
    return _JSON_START.match(body) is not None


def _is_an_answer(body: bytes) -> bool:
    return _is_no_page(body) and not is_error_event(body)


def _is_json_or_receipt(body: bytes) -> bool:
    is_receipt = len(body) < _LONGEST_RECEIPT and _RECEIPT.fullmatch(body) is not None
    return is_receipt or _starts_as_json(body)


def _is_no_page(body: bytes) -> bool:
    """Several frameworks call whatever text they are given HTML."""
    return _starts_as_json(body) or _TAG.search(body, 0, _LOOKED_AT) is None


def _is_structure(schema: Schema, defs: Mapping[str, Schema]) -> bool:
    while isinstance(schema, dict) and "$ref" in schema:
        schema = defs.get(schema["$ref"].removeprefix(DEFS), True)
    if not isinstance(schema, dict):
        return False
    return schema.get("type") == "array" or bool(schema.get("properties"))
